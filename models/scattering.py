"""Fixed image features in the style of the scattering transform (Bruna and Mallat, 2013)."""

import math
from functools import cache
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

Pooling = Literal["rings", "grid"]
SIDE = 28
_ANGLES = 4


def _wavelets(width: float, frequency: float, side: int) -> Tensor:
    """Morlet wavelets: the real parts at each angle, then the imaginary parts."""
    axis = torch.arange(side) - side // 2
    y, x = torch.meshgrid(axis, axis, indexing="ij")
    angles = torch.arange(_ANGLES)[:, None, None] * math.pi / _ANGLES
    envelope = torch.exp(-(x * x + y * y) / (2 * width**2))
    waves = envelope * torch.exp(1j * frequency * (x * angles.cos() + y * angles.sin()))
    waves -= envelope * waves.sum((1, 2), keepdim=True) / envelope.sum()
    waves /= waves.abs().sum((1, 2), keepdim=True)
    return torch.cat([waves.real, waves.imag])[:, None]


@cache
def windows(side: int, pooling: Pooling, count: int) -> Tensor:
    """Soft averaging windows over a square image, (pixels, windows): `count` rings, or a square grid."""
    axis = (torch.arange(side) + 0.5) / side * 2 - 1
    if pooling == "rings":
        radius = (axis[:, None] ** 2 + axis**2).sqrt().reshape(-1, 1)
        weights = torch.exp(-0.5 * ((radius - torch.arange(count) / count) * count / 0.55) ** 2)
    else:
        centres = (torch.arange(count) + 0.5) / count * 2 - 1
        line = torch.exp(-0.5 * ((axis[:, None] - centres) * count / 0.8) ** 2)
        weights = torch.kron(line, line)
    return weights / weights.sum(0)


class Scattering(nn.Module):
    """Colour distributions, wavelet energy of first and second order, and outlines of brightness bands.

    `rings` pooling ignores rotation, which suits cells and lesions. `grid` keeps position and orientation.
    Images of any size are resized to 28 pixels, and every feature lies in about [-1, 1].
    """

    colours: Tensor
    wavelets: Tensor
    levels: Tensor

    def __init__(self, channels: int, pooling: Pooling) -> None:
        super().__init__()
        self.pooling = pooling
        opponent = torch.tensor([[1 / 3, 1 / 3, 1 / 3], [2, -2, 0], [-2, 0, 2]])
        self.register_buffer("colours", opponent if channels == 3 else torch.eye(channels), persistent=False)
        self.register_buffer("wavelets", _wavelets(0.8, 2.36, 5), persistent=False)
        self.register_buffer("levels", torch.linspace(-0.75, 0.75, 7)[:, None, None], persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        if images.shape[2:] != (SIDE, SIDE):
            images = functional.interpolate(images, (SIDE, SIDE), mode="bilinear", antialias=True)
        colour = torch.einsum("dc,bchw->bdhw", self.colours, images).contiguous()
        half = _halve(colour)
        oriented = self._pyramid(colour)
        first = [energy.mean(2) for energy in oriented]
        if self.pooling == "grid":
            return self._by_position(half, oriented)
        second = [(first[0], energy) for energy in self._pyramid(_halve(first[0]), 2)]
        second += [(first[1], energy) for energy in self._pyramid(_halve(first[1]), 1)]
        bands = torch.sigmoid((colour[:, :1] - self.levels[1:5] - 0.1) * 12)
        parts = [
            self._pool(half),
            self._pool(torch.sigmoid((colour[:, :, None] - self.levels) * 12).flatten(1, 2)) * 2 - 1,
            *(_log(self._pool(energy)) for energy in first),
            *(_log(self._pool(energy.mean(2))) - _log(self._pool(source)) for source, energy in second),
            *(_log(self._pool(energy.mean(2), 3)) for energy in self._pyramid(bands)),
            self._by_brightness(half, torch.cat([_halve(first[0]), first[1]], 1)),
        ]
        return torch.cat(parts, 1)

    def _pyramid(self, maps: Tensor, scales: int = 3) -> list[Tensor]:
        """Wavelet moduli, (batch, channel, angle, height, width), each scale half the size of the last."""
        energies = []
        for scale in range(scales):
            maps = _halve(maps) if scale else maps
            planes = functional.pad(maps, (2, 2, 2, 2), mode="replicate").flatten(0, 1)[:, None]
            waves = functional.conv2d(planes, self.wavelets).square_()
            energies.append((waves[:, :_ANGLES] + waves[:, _ANGLES:]).sqrt_().unflatten(0, maps.shape[:2]))
        return energies

    def _pool(self, maps: Tensor, count: int = 4) -> Tensor:
        return (maps.flatten(-2) @ windows(maps.shape[-1], self.pooling, count).to(maps.device)).flatten(1)

    def _by_position(self, half: Tensor, oriented: list[Tensor]) -> Tensor:
        edges = [_log(self._pool(energy[:, 0], count)) for energy, count in zip(oriented, (4, 4, 3), strict=True)]
        return torch.cat([self._pool(half), *edges, *(_log(self._pool(e.mean(2), 2)) for e in oriented)], 1)

    def _by_brightness(self, half: Tensor, energy: Tensor) -> Tensor:
        """The mean colour and texture of the dark, the middling and the bright pixels near the centre."""
        centres = torch.linspace(-0.6, 0.8, 5, device=half.device)[:, None, None]
        member = torch.softmax(-(((half[:, :1] - centres) / 0.3) ** 2), 1).flatten(2)
        member = member * windows(half.shape[-1], "rings", 1).to(half.device).T
        values = torch.cat([half[:, 1:], energy * 8], 1).flatten(2)
        return (member @ values.mT / (member.sum(2, keepdim=True) + 0.02)).flatten(1)


def _halve(maps: Tensor) -> Tensor:
    rows = maps[..., ::2, :] + maps[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]) / 4


def _log(energy: Tensor) -> Tensor:
    return ((energy + 0.002).log() + 4) / 2
