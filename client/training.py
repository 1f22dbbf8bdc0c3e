"""A site's work in one round."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import starmap

import torch
from torch import Tensor

from ..conf.schema import Task, Train
from ..core.layout import State, within_limits
from ..core.randomness import Stream
from ..data.records import Records
from ..models.bench import Gradient, batches
from ..privacy.mechanisms import Units, add_noise, noisy_gradients, noisy_vector
from ..privacy.plan import Plan
from .personal import emphasis, personal_mask, pull
from .workshop import Workshop


@dataclass(frozen=True)
class Lesson:
    """One site, one round: everything that training needs but the records."""

    workshop: Workshop
    task: Task
    round: int
    parent: State
    plan: Plan | None
    declared: int
    """The site's public size."""
    stream: Stream
    """Secret whenever there is a plan."""

    @property
    def recipe(self) -> Train:
        return self.task.train if self.plan is None else self.plan.recipe(self.task.train, self.declared)

    def release(self, features: Records, personal: State) -> tuple[Tensor, State]:
        """The update that may leave the site, and the personal state to keep. `features` are the network's."""
        units = Units(len(features), features.patients, self.declared)
        if self.workshop.network.calibrating(self.round):
            update = self._private_statistic(features, units)
        else:
            update, personal = self._train(features, units, personal)
        # A model that has diverged gives no usable gradient. Saying nothing new keeps the site in the run.
        return update if within_limits(update) else torch.zeros_like(update), personal

    def noiseless(self, features: Records, epochs: int | None = None, start: Tensor | None = None) -> Tensor:
        """An update with no privacy at all: an attacker's, or one that stays at the site."""
        if self.workshop.network.calibrating(self.round):
            return self._statistic(features, Units(len(features), None)).cpu() / max(1, len(features))
        bench, recipe = (
            self.workshop.bench,
            self.recipe.model_copy(update={"epochs": epochs or self.recipe.epochs}),
        )
        bench.load(self.parent, start)
        gradients: Iterable[Gradient] = bench.gradients(self._inputs(features), features.labels, recipe, self.stream)
        if self.task.privacy.name == "record":  # The learning rate was chosen for clipped gradients.
            flats = (bench.flat(gradient) for gradient in gradients)
            gradients = ([flat * (self.task.privacy.clip / flat.norm()).clamp(max=1)] for flat in flats)
        bench.descend(gradients, recipe, self.stream)
        return bench.update(self.parent)

    def _inputs(self, features: Records, stages: int | None = None) -> Tensor:
        network = self.workshop.network
        if network.stages:
            network.load(self.parent)
        return network.calibrated(features.inputs, stages) if network.stages else features.inputs

    def _statistic(self, features: Records, units: Units) -> Tensor:
        stage, inputs = self.workshop.network.stages[self.round - 1], self._inputs(features, self.round - 1)
        return stage.total(inputs, units.weights.to(inputs.device)).flatten()

    def _private_statistic(self, features: Records, units: Units) -> Tensor:
        total = self._statistic(features, units)
        if self.plan is None:
            return total.cpu() / max(1, units.count)
        if self.plan.privacy.name == "client":
            return noisy_vector(total / units.declared, 1.0, self.plan.statistics, self.stream).cpu()
        return add_noise(total, self.plan.statistics.sigma, self.stream).cpu() / units.declared

    def _train(self, features: Records, units: Units, personal: State) -> tuple[Tensor, State]:
        bench, settings, plan = self.workshop.bench, self.task.personalization, self.plan
        inputs, labels, recipe = self._inputs(features), features.labels, self.recipe
        bench.load(self.parent)
        mask = torch.zeros(len(bench.vector) * (settings.mask != "none"), dtype=torch.bool, device=bench.vector.device)
        if "information" in personal:
            mask = personal_mask(personal["information"].to(mask.device), bench.sizes, settings)
        gradients: Iterable[Gradient]
        if plan is not None and plan.privacy.name == "record":
            # The mask comes from gradients that were already noised, so it may steer the noise for free.
            weights = emphasis(mask, settings) if len(mask) else None
            noisy = noisy_gradients(self.workshop.clipper, (inputs, labels), units, plan, self.stream, weights)
            gradients = ([gradient] for gradient in noisy)
        else:
            gradients = starmap(self.workshop.gradient, batches(inputs, labels, recipe, self.stream))
        if len(mask):
            personal = personal | self._descend_personally(gradients, mask, personal)
        else:
            bench.descend(gradients, recipe, self.stream)
        update = bench.update(self.parent)
        if plan is not None and plan.privacy.name == "client":
            return self._hide_site(update, plan, personal)
        return update, personal

    def _descend_personally(self, gradients: Iterable[Gradient], mask: Tensor, personal: State) -> State:
        """Train from the personal weights under `mask`, and leave on the bench the global model plus the change."""
        bench, settings = self.workshop.bench, self.task.personalization
        shared = bench.vector.clone()
        start = torch.where(mask, personal.get("weights", shared).to(shared), shared)
        information = torch.zeros_like(shared)

        def regularised() -> Iterator[Gradient]:
            for gradient in gradients:
                flat = bench.flat(gradient)
                information.addcmul_(flat, flat)
                if settings.personal_pull or settings.shared_pull:
                    flat = flat + pull(bench.vector - shared, bench.sizes, mask, self.task.privacy.clip, settings)
                yield [flat]

        bench.vector.copy_(start)
        bench.descend(regularised(), self.recipe, self.stream)
        kept = {"weights": bench.vector.to("cpu", copy=True), "information": information.cpu()}
        bench.vector.sub_(start).add_(shared)
        return kept if within_limits(kept["weights"]) else {}

    def _hide_site(self, update: Tensor, plan: Plan, personal: State) -> tuple[Tensor, State]:
        """Here the training mask comes from raw data, so the noise levels follow earlier releases instead."""
        settings, weights = self.task.personalization, None
        if "released" in personal:
            weights = emphasis(
                personal_mask(personal["released"], self.workshop.network.trained.sizes, settings), settings
            )
        released = noisy_vector(update, plan.privacy.clip, plan.training, self.stream, weights)
        if settings.mask == "none" or settings.noise_ratio == 1:
            return released, personal
        return released, personal | {"released": personal.get("released", 0) + released.square()}
