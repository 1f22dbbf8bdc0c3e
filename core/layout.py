"""Named tensors as one flat vector, and as safetensors bytes."""

import io
import json
import math
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from .errors import RecordError, RefusedError

State = dict[str, Tensor]

LARGEST_VALUE = 1e9
"""No update may hold a larger number. Far above real use, and its square still fits a float32."""


def encode(state: Mapping[str, Tensor]) -> bytes:
    """The safetensors bytes of `state`. Equal tensors give equal bytes."""
    return safetensors.torch.save({name: value.detach().cpu().contiguous() for name, value in state.items()})


def decode(data: bytes) -> State:
    """The tensors in safetensors bytes."""
    try:
        return safetensors.torch.load(data)
    except (safetensors.SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise RecordError(f"the bytes are not a safetensors file ({error})") from None


def within_limits(vector: Tensor) -> bool:
    """Whether every value is finite and at most `LARGEST_VALUE` in size."""
    low, high = torch.aminmax(vector)
    return bool(low >= -LARGEST_VALUE and high <= LARGEST_VALUE)


@dataclass(frozen=True)
class Layout:
    """The names and shapes of the tensors that an update changes, in the order of the flat vector."""

    shapes: Mapping[str, tuple[int, ...]]

    @classmethod
    def of(cls, state: Mapping[str, Tensor]) -> Layout:
        """Every floating-point tensor. Integer buffers, such as step counters, are never updated."""
        return cls({name: tuple(value.shape) for name, value in state.items() if value.is_floating_point()})

    @cached_property
    def sizes(self) -> list[int]:
        return [math.prod(shape) for shape in self.shapes.values()]

    @cached_property
    def size(self) -> int:
        return sum(self.sizes)

    def flatten(self, state: Mapping[str, Tensor]) -> Tensor:
        return torch.cat([state[name].detach().reshape(-1).float() for name in self.shapes])

    def views(self, vector: Tensor) -> State:
        """The named tensors of `vector`, sharing its memory."""
        parts = zip(self.shapes.items(), vector.split(self.sizes), strict=True)
        return {name: part.view(shape) for (name, shape), part in parts}

    def add(self, state: Mapping[str, Tensor], update: Tensor) -> State:
        """`state` moved by `update`. Dtypes are kept, and running variances never go negative."""
        moved = dict(state)
        for name, change in self.views(update).items():
            moved[name] = (state[name] + change.to(state[name].device)).to(state[name].dtype)
            if name.endswith("running_var"):
                moved[name].clamp_(min=0)
        return moved

    @cached_property
    def header(self) -> bytes:
        """The one safetensors header that an update in this layout has."""
        entries, offset = {}, 0
        for (name, shape), size in zip(self.shapes.items(), self.sizes, strict=True):
            entries[name] = {"dtype": "F32", "shape": shape, "data_offsets": [offset, offset + 4 * size]}
            offset += 4 * size
        text = json.dumps(entries, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 8)
        return struct.pack("<Q", len(text)) + text

    def pack(self, update: Tensor) -> bytes:
        """An update as a safetensors file whose body is the flat vector itself."""
        file = io.BytesIO(bytes(len(self.header) + 4 * update.numel()))
        file.write(self.header)
        # Unlike joining bytes, NumPy's copy lets the other sites' threads run.
        np.frombuffer(file.getbuffer(), "<f4", offset=len(self.header))[:] = update.detach().float().cpu().ravel()
        return file.getvalue()

    def unpack(self, data: bytes, out: Tensor) -> None:
        """Read an untrusted update into the CPU vector `out`, without parsing anything that its sender wrote."""
        expected = len(self.header) + 4 * self.size
        if len(data) != expected:
            raise RefusedError(f"the update has {len(data)} bytes where the model needs {expected}")
        if not data.startswith(self.header):
            raise RefusedError("the update's names, shapes, dtypes or their order are not the model's")
        out.numpy()[:] = np.frombuffer(data, "<f4", offset=len(self.header))
        require_limits(out)


def require_limits(update: Tensor) -> None:
    """Refuse an update that is not `within_limits`."""
    if not within_limits(update):
        raise RefusedError(f"the update holds NaN, infinity or a value beyond ±{LARGEST_VALUE:g}")
