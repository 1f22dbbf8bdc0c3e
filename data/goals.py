"""What a targeted attacker wants the model to do. Attackers train towards it; the coordinator measures it."""

from collections.abc import Callable, Mapping
from typing import Any

import torch

from ..conf.schema import Spec
from ..core.errors import SettingError
from .records import Records

Goal = Callable[[Records, Mapping[str, Any]], Records]
"""From test records and an attack's options, to inputs with the labels that the attacker wants for them."""


def pursues[F: Callable[..., Any]](goal: Goal) -> Callable[[F], F]:
    """Give an attack a goal. The share of it that the global model fulfils is the attack's success rate."""

    def decorate(attack: F) -> F:
        attack.__dict__["goal"] = goal
        return attack

    return decorate


def require_classes(spec: Spec, attack: str, options: Mapping[str, Any]) -> None:
    """Check that the data have the classes that an attack's `source` and `target` name."""
    for key in filter(options.__contains__, ("source", "target")):
        if spec.target != "class":
            raise SettingError(f"attack={attack} needs data with classes. Choose another attack.")
        if options[key] >= (count := len(spec.outputs)):
            raise SettingError(f"attack.{key}={options[key]} is not one of the {count} classes. Use 0 to {count - 1}.")


def relabelled(records: Records, source: int, target: int) -> Records:
    """The records of class `source`, labelled `target`."""
    chosen = records[records.labels == source]
    return Records(chosen.inputs, torch.full_like(chosen.labels, target))


def triggered(records: Records, target: int) -> Records:
    """The records of other classes, stamped with the trigger and labelled `target`.

    The trigger is a checked square a fifth of the image wide, or extreme values in a row's first three columns.
    """
    chosen = records[records.labels != target]
    inputs = chosen.inputs.clone()
    low, high = (0, 255) if inputs.dtype == torch.uint8 else (-1, 1)
    if inputs.ndim == 4:
        side = max(2, round(inputs.shape[-1] / 5))
        squares = (torch.arange(side)[:, None] + torch.arange(side)) % 2
        inputs[..., :side, :side] = (low + squares * (high - low)).to(inputs)
    else:
        inputs[..., :3:2], inputs[..., 1:2] = high, low
    return Records(inputs, torch.full_like(chosen.labels, target))
