"""How far a replay may differ from the record: by rounding, and no more."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..core.errors import RecordError
from ..core.layout import Layout, State
from ..ledger.manifest import unpack_measurement

ROUNDING = 1e-5
"""Of a measurement's scale, or of an update's size."""


class Replayed:
    """A `Settle` that checks each measurement against the record, then hands the rule the recorded one."""

    def __init__(self, recorded: Sequence[str]) -> None:
        self._recorded = iter(recorded)

    def __call__(self, values: Tensor, scale: Tensor) -> Tensor:
        recorded = unpack_measurement(next(self._recorded, ""))
        if len(recorded) != values.numel():
            raise RecordError("the recorded measurements are not those that the rule takes")
        recorded = recorded.view(values.shape)
        if not ((recorded - values.double()).abs() <= ROUNDING * scale.double() + 1e-30).all():
            raise RecordError("the recorded measurements do not follow from the signed updates")
        return recorded


def close(recorded: float | None, replayed: float | None) -> bool:
    if recorded is None or replayed is None:
        return recorded is replayed
    return abs(recorded - replayed) <= ROUNDING * abs(replayed) + 1e-9


def tensors_of(state: State) -> dict[str, tuple[torch.Size, torch.dtype]]:
    return {name: (value.shape, value.dtype) for name, value in state.items()}


def require_same_model(recorded: State, replayed: State, parent: State, layout: Layout, typical: float) -> None:
    """`typical` is the usual size of one value of an update. Tensors outside `layout` must be identical."""
    for name, value in replayed.items():
        if torch.equal(recorded[name], value):
            continue
        if name in layout.shapes:
            change = (value - parent[name]).abs()
            room = 2 * torch.finfo(value.dtype).eps * value.abs() + ROUNDING * (change + change.mean() + typical)
            if ((recorded[name] - value).abs() <= room).all():
                continue
        raise RecordError(f"the recorded model is not what the rule makes of the signed updates ({name} differs)")
