"""A site's personal model, made from the final global one. Nothing here leaves the site or feeds back."""

import json
from dataclasses import asdict
from pathlib import Path

import torch

from ..core.files import write_atomically
from ..core.layout import State, encode, within_limits
from ..data.records import Records
from ..models.evaluation import confusion, score
from ..models.network import OFFSETS
from .personal import personal_mask, prior_offsets
from .training import Lesson

FORMAT = 1
PERSONAL = "personal.safetensors"


def personal_model(lesson: Lesson, features: Records, personal: State) -> State:
    """The personal weights under the mask, then local fine-tuning, then the site's class priors."""
    network, bench, settings = lesson.workshop.network, lesson.workshop.bench, lesson.task.personalization
    bench.load(lesson.parent)
    if "information" in personal:
        mask = personal_mask(personal["information"], bench.sizes, settings).to(network.device)
        bench.vector.copy_(torch.where(mask, personal["weights"].to(network.device), bench.vector))
    change = bench.update(lesson.parent)
    if settings.finetune_epochs and within_limits(
        tuned := lesson.noiseless(features, settings.finetune_epochs, change)
    ):
        change = tuned
    model = network.trained.add(lesson.parent, change)
    if settings.prior and network.spec.target == "class" and len(features):
        network.load(model)
        model[OFFSETS] = prior_offsets(network.outputs(features.inputs), features.labels).cpu()
    return model


def write_results(folder: Path, lesson: Lesson, features: Records, held_out: Records, personal: State) -> None:
    """Save the personal model, and how it and the global one do on the site's held-out records."""
    network, models = lesson.workshop.network, {"global": lesson.parent}
    if lesson.task.personalization.name != "none":
        models["personal"] = personal_model(lesson, features, personal)
        write_atomically(folder / PERSONAL, encode(models["personal"]), private=True)
    if len(held_out):
        scores: dict[str, object] = {"format": FORMAT, "held_out": len(held_out)}
        inputs = network.features(held_out.inputs)
        for name, model in models.items():
            network.load(model)
            measured = network.outputs(inputs), held_out.labels, network.spec
            scores[name] = asdict(score(*measured)) | {"confusion": confusion(*measured)}
        write_atomically(folder / "scores.json", json.dumps(scores, indent=1).encode(), private=True)
