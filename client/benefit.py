"""Did joining help? A site trains by itself and compares, on its held-out records. Nothing here leaves the site."""

import torch

from ..conf.schema import Privacy, Strategy, Task, Train
from ..core.assessment import Benefit
from ..core.errors import DataError
from ..core.layout import State
from ..core.randomness import Stream
from ..data.augment import with_views
from ..data.records import Records
from ..ledger.manifest import Member, Terms
from ..models.assessment import assess, gain
from ..privacy.plan import make_plan
from ..strategies.rules.base import as_measured
from ..strategies.transition import Transition
from .site import Site
from .training import Lesson


def train_alone(site: Site, task: Task) -> State:
    """The model of a run with this site as its only member. It is never released, so no account is charged."""
    task = task.model_copy(update={"strategy": Strategy(name="fedavg")})
    units, workshop = max(1, site.records.units), site.workshops.get(task, site.spec)
    roster = (Member(name=site.name, address=site.signer.address, units=units),)
    transition = Transition(Terms(task=task, spec=site.spec, roster=roster, keep="final"), site.workshops.catalogue)
    network, views = workshop.network, with_views(site.records, task.train.views)
    features = Records(network.features(views.inputs), views.labels, views.patients).to(network.device)
    plan = None if task.privacy.name == "none" else make_plan(task, units, len(network.stages))
    model, carried, personal = transition.network.state(), State(), State()
    for number in range(1, task.rounds + 1):
        stream = Stream.public(task.seed, site.name, number) if plan is None else site.noise()
        update, personal = Lesson(workshop, task, number, model, plan, units, stream).release(features, personal)
        step = transition(number, model, carried, [site.name], update[None], 0, bytes(32), as_measured)
        model, carried = step.model, step.carried
    return model


def measure_benefit(site: Site, task: Task, plain: Train, joined: dict[str, State]) -> Benefit:
    """Compare the `joined` models with training alone: by the `plain` recipe without noise, and at the run's ε."""
    if not len(site.held_out):
        raise DataError(f"{site.name} held no records out, so there is nothing to compare on. Raise data.holdout.")

    def outputs(model: State, trained_for: Task) -> torch.Tensor:
        network = site.workshops.get(trained_for, site.spec).network
        network.load(model)
        return network.outputs(network.features(site.held_out.inputs))

    unmasked = task.personalization.model_copy(update={"mask": "none"})
    own = task.model_copy(update={"personalization": unmasked, "fraction": 1.0})
    baselines = {"alone": own.model_copy(update={"privacy": Privacy(name="none"), "train": plain})}
    if task.privacy.name == "record" and task.privacy.noise == "accounted":
        baselines["alone_private"] = own
    found = {name: outputs(train_alone(site, terms), terms) for name, terms in baselines.items()}
    found |= {name: outputs(model, task) for name, model in joined.items()}
    return Benefit(
        site=site.name,
        trained_on=len(site.records),
        models={name: assess(values, site.held_out, site.spec) for name, values in found.items()},
        gains={name: gain(found[name], found["alone"], site.held_out, site.spec) for name in found if name != "alone"},
    )
