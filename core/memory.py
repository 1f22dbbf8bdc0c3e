"""Fewer page faults, which cost more than most arithmetic on large tensors."""

import ctypes
import math
import platform

import numpy as np
import torch
from torch import Tensor

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_ALIGNMENT = 64


def allocate(*shape: int, like: Tensor | None = None) -> Tensor:
    """An uninitialised tensor. Unlike torch, NumPy asks Linux for huge pages."""
    like = torch.empty(0) if like is None else like
    size = math.prod(shape) * like.element_size()
    if like.device.type != "cpu" or size < 1 << 22:
        return like.new_empty(shape)
    raw = np.empty(size + _ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % _ALIGNMENT  # Rounding in some kernels depends on the alignment.
    return torch.from_numpy(raw[start : start + size]).view(like.dtype).view(shape)


def keep_freed_memory() -> None:
    """Have glibc keep up to 256 MB of freed memory for reuse.

    Otherwise each training step hands its activations back to the kernel, and a fifth of the next step goes on
    page faults.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, megabytes in ((_TRIM_THRESHOLD, 256), (_TOP_PAD, 64), (_MMAP_THRESHOLD, 32)):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)
