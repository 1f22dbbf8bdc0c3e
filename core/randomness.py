"""Random numbers from AES-256 in counter mode: unpredictable without the key, repeatable with it."""

import hashlib
import hmac
import math
import secrets

import numpy as np
import torch
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray
from torch import Tensor

_BLOCK = 1 << 16
_ZEROS = memoryview(bytes(12 * _BLOCK))


def derive(secret: bytes, *labels: object) -> bytes:
    """A 32-byte key for the purpose that `labels` name. It tells nothing of `secret` or of other keys."""
    return hmac.digest(secret, "\0".join(map(str, labels)).encode(), hashlib.sha256)


class Stream:
    """A source of random numbers that is the same, to rounding, on every device and torch version."""

    def __init__(self, key: bytes) -> None:
        self._cipher = Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor()

    @classmethod
    def secret(cls) -> Stream:
        """A stream keyed by the operating system, which nobody can repeat."""
        return cls(secrets.token_bytes(32))

    @classmethod
    def public(cls, seed: int, *labels: object) -> Stream:
        """The stream that anyone who knows `seed` gets for these labels."""
        return cls(derive(str(seed).encode(), *labels))

    def _bytes(self, count: int) -> NDArray[np.uint8]:
        out = np.empty(count + 15, np.uint8)
        for start in range(0, count, len(_ZEROS)):
            self._cipher.update_into(_ZEROS[: count - start], out[start:].data)
        return out[:count]

    def integer(self) -> int:
        """A 63-bit integer, to seed another generator."""
        return int(self._bytes(8).view("<u8")[0]) >> 1

    def uniform(self, count: int) -> NDArray[np.float64]:
        """Draws from the open interval (0, 1)."""
        draws: NDArray[np.float64] = (self._bytes(8 * count).view("<u8") >> 12) + 0.5
        return draws * 2.0**-52

    def permutation(self, count: int) -> Tensor:
        """A uniformly random order of `count` things."""
        return torch.from_numpy(np.argsort(self._bytes(8 * count).view("<u8"), kind="stable"))

    def normal(self, *shape: int) -> Tensor:
        """Standard normal float32 draws (Box-Muller). The radius takes 63 bits, so tails reach 9.3σ."""
        count = math.prod(shape)
        out = np.empty(count + count % 2, np.float32)
        for start in range(0, len(out), 2 * _BLOCK):
            block = out[start : start + 2 * _BLOCK].reshape(2, -1)
            pairs = block.shape[1]
            raw = self._bytes(12 * pairs)
            radius = np.abs(raw[: 8 * pairs].view("<i8").astype(np.float32))
            radius += 0.5
            radius *= 2.0**-63
            np.log(radius, out=radius)
            radius *= -2
            np.sqrt(radius, out=radius)
            angle = raw[8 * pairs :].view("<i4").astype(np.float32)
            angle *= math.pi * 2.0**-31
            np.cos(angle, out=block[0])
            np.sin(angle, out=block[1])
            block *= radius
        return torch.from_numpy(out[:count]).view(shape)

    def poisson_sample(self, count: int, rate: float) -> Tensor:
        """The indices below `count` that come up when each is taken independently at `rate`."""
        if rate >= 1:
            return torch.arange(count)
        draws = int(count * rate + 6 * math.sqrt(count * rate)) + 8
        taken = np.array([-1.0])
        while taken[-1] < count:
            gaps = np.floor(np.log(self.uniform(draws)) / math.log1p(-rate)) + 1
            taken = np.concatenate([taken, taken[-1] + gaps.cumsum()])
        return torch.from_numpy(taken[1 : np.searchsorted(taken, count)].astype(np.int64))
