"""What a run will cost and guarantee, worked out before it starts. Doing so also checks every setting."""

import math
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import torch

from ..client.budgeting import site_plan
from ..client.training import Lesson
from ..client.workshop import Workshop
from ..conf.schema import Settings, Task
from ..core.catalogue import Catalogue, parameters
from ..core.errors import SettingError
from ..core.layout import encode
from ..core.randomness import Stream
from ..data.augment import with_views
from ..data.records import Records
from ..ledger.manifest import Terms
from ..models.network import Network, pick_device
from ..privacy.account import Account, Policy
from ..privacy.plan import Plan
from ..strategies.rules.trusted import require_root
from ..strategies.transition import Transition
from .consortium import Consortium

_MANIFEST_BYTES_A_SITE = 600


def simulated_policy(task: Task) -> Policy:
    """A simulated site allows exactly the run that it is part of."""
    privacy = task.privacy
    return Policy(
        epsilon=privacy.epsilon,
        delta=privacy.delta,
        unit="none" if privacy.noise == "feddpa" else privacy.name,
    )


@dataclass(frozen=True)
class Forecast:
    terms: Terms
    plans: dict[str, Plan | None]
    asked: int
    f: int
    parameters: int
    disk_bytes: int
    warnings: list[str]

    @classmethod
    def of(cls, transition: Transition) -> Forecast:
        terms, network = transition.terms, transition.network
        task, policy = terms.task, simulated_policy(terms.task)
        if task.privacy.noise == "feddpa" and task.privacy.name != "client":
            raise SettingError(
                f"privacy.noise=feddpa does not go with privacy={task.privacy.name}. Set privacy=client."
            )
        if "root" in transition.aggregator.needs and transition.root is None:
            require_root(task.strategy.name, None)
        with_views(Records(torch.zeros(1, *terms.spec.shape), torch.zeros(1)), task.train.views)
        asked = max(1, round(task.fraction * len(terms.roster)))
        f = transition.aggregator.planned_f(asked)
        if task.privacy.name == "record":
            _ = Workshop(network).clipper
        sizes = {member.units for member in terms.roster}
        by_size = {units: site_plan(terms, units, len(network.stages), policy, Account())[0] for units in sizes}
        plans = {member.name: by_size[member.units] for member in terms.roster}
        model = len(encode(network.state()))
        updates = sum(
            4 * network.layout(min(number, len(network.stages) + 1)).size for number in range(1, task.rounds + 1)
        )
        kept = {"all": model * task.rounds + asked * updates, "models": model * task.rounds, "final": 0}[terms.keep]
        at_sites = (task.privacy.name != "none") + 3 * (task.personalization.mask != "none")
        private = 6 * model + len(terms.roster) * (2 * at_sites * 4 * network.trained.size + model + 20_000)
        manifests = task.rounds * (asked * _MANIFEST_BYTES_A_SITE + 6 * asked**2 + 8192)
        warnings = _noise_warnings(terms, plans, asked, network.trained.size)
        if f == 0:
            remedy = (
                "Choose a robust strategy." if "f" not in transition.aggregator.needs else "Raise strategy.f or sites."
            )
            warnings.append(f"This run tolerates no attacker (f = 0). {remedy}")
        return cls(terms, plans, asked, f, network.trained.size, kept + private + manifests + 2 * model, warnings)

    def require_disk(self, out: Path) -> None:
        free = shutil.disk_usage(next(folder for folder in (out, *out.resolve().parents) if folder.exists())).free
        if self.disk_bytes > free:
            raise SettingError(
                f"ledger.keep={self.terms.keep} needs {self.disk_bytes / 1e9:.2f} GB, and the disk of {out} has "
                f"{free / 1e9:.2f} GB free. Set ledger.keep=models or ledger.keep=final, or free some space."
            )


def _noise_warnings(terms: Terms, plans: dict[str, Plan | None], asked: int, parameters: int) -> list[str]:
    """Compare the noise in the mean of all the run's releases with the largest signal that clipping allows."""
    privacy, variances = terms.task.privacy, []
    for member in terms.roster:
        if (plan := plans[member.name]) is None:
            return []
        deviation = (
            plan.step_noise(member.units) / privacy.clip if privacy.name == "record" else 2 * plan.training.sigma
        )
        variances.append(deviation**2 / plan.releases[1].steps)
    if privacy.noise == "feddpa":
        true = max(plan.epsilon for plan in plans.values() if plan)
        return [f"privacy.noise=feddpa gives a true ε of {true:.0f}, not the nominal {privacy.epsilon:g}."]
    ratio = math.sqrt(parameters * sum(variances) / len(variances) / asked)
    if ratio < 2:
        return []
    remedy = "privacy=record" if privacy.name == "client" else "a smaller model"
    return [
        f"Noise will drown the signal: over the whole run it is {ratio:.0f} times the largest possible update. "
        f"Use {remedy}, more records or a larger privacy.epsilon."
    ]


def check_parts(settings: Settings, catalogue: Catalogue) -> None:
    """The checks on settings that are no part of the terms."""
    pick_device(settings.device)
    catalogue.bind("runtime", settings.runtime.name, settings.runtime.options)
    if settings.stack > 1 and (settings.cuda_graphs or settings.runtime.name != "local"):
        raise SettingError(f"stack={settings.stack} needs runtime=local and cuda_graphs=false. Set those, or stack=1.")
    if settings.attack.name != "none":
        attack = catalogue.bind("attack", settings.attack.name, settings.attack.options)
        if getattr(attack.func, "omniscient", False) and settings.runtime.name != "local":
            raise SettingError(
                f"attack={settings.attack.name} must see honest updates, which runtime={settings.runtime.name} "
                "does not allow. Set runtime=local, or choose another attack."
            )


def attack_options(settings: Settings, catalogue: Catalogue) -> dict[str, object]:
    """The attack's options, defaults included."""
    attack = catalogue.bind("attack", settings.attack.name, settings.attack.options)
    return {name: parameter.default for name, parameter in parameters(attack).items()}


def estimate_seconds(forecast: Forecast, consortium: Consortium, settings: Settings, catalogue: Catalogue) -> float:
    """Time one round on made-up records, and scale it up. No site's data are touched."""
    task, spec = forecast.terms.task, forecast.terms.spec
    workshop = Workshop(Network.build(task, spec, catalogue, pick_device(settings.device)))
    network, total = workshop.network, sum(len(records) for records, _ in consortium.sites.values())
    count = min(-(-total // len(consortium.sites)), 2 * task.train.batch_size)
    like = next(records for records, _ in consortium.sites.values() if len(records))
    made_up = Records(like.inputs.new_ones(count, *spec.shape), like.labels.new_zeros(count, *like.labels.shape[1:]))
    made_up = with_views(made_up, task.train.views)
    short = task.model_copy(update={"train": task.train.model_copy(update={"epochs": 1})})
    plan, _ = site_plan(forecast.terms.model_copy(update={"task": short}), count, 0, simulated_policy(task), Account())
    lesson = Lesson(workshop, short, len(network.stages) + 1, network.state(), plan, count, Stream.secret())
    for _ in range(2):  # The first pass warms up.
        start = time.perf_counter()
        features = Records(network.features(made_up.inputs), made_up.labels, made_up.patients).to(network.device)
        middle = time.perf_counter()
        lesson.release(features, {})
        training = (time.perf_counter() - middle) * task.train.epochs
    overhead = task.rounds * (0.02 + 0.003 * forecast.asked) + forecast.disk_bytes * 2e-9
    return (middle - start + training * task.fraction * task.rounds) * total / count + overhead
