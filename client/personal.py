"""Fisher masks and FedDPA's regularisers (Yang, Huang and Ye, 2023)."""

import torch
from torch import Tensor

from ..conf.schema import Personalization


def personal_mask(information: Tensor, sizes: list[int], settings: Personalization) -> Tensor:
    """Which coordinates stay personal, from the diagonal Fisher information of tensors of these `sizes`.

    `element` scales each tensor to [0, 1] and thresholds each value. `layer` thresholds each tensor's share.
    """
    parts = information.split(sizes)
    if settings.mask == "layer":
        total = information.sum()
        return torch.cat([(part.sum() > settings.threshold * total).expand(len(part)) for part in parts])
    return torch.cat([part - part.min() > settings.threshold * (part.max() - part.min()) for part in parts])


def emphasis(mask: Tensor, settings: Personalization) -> Tensor | None:
    """The weights under which personal coordinates get `noise_ratio` times the noise, and weigh more in the clip."""
    return None if settings.noise_ratio == 1 else torch.where(mask, 1 / settings.noise_ratio, 1.0)


def pull(drift: Tensor, sizes: list[int], mask: Tensor, clip: float, settings: Personalization) -> Tensor:
    """The gradient of (λ1/2)·D on personal coordinates and of (λ2/2)·|D - C| on shared ones.

    D sums each tensor's norm of `drift`, the distance from the global model. It reads no data, so it is free.
    """
    norms = [part.norm() for part in drift.split(sizes)]
    direction = torch.cat([part / norm.clamp(min=1e-12) for part, norm in zip(drift.split(sizes), norms, strict=True)])
    shared = settings.shared_pull * torch.sign(torch.stack(norms).sum() - clip)
    return direction.mul_(torch.where(mask, settings.personal_pull, shared) / 2)


def prior_offsets(logits: Tensor, labels: Tensor) -> Tensor:
    """The shift of each class's logit that makes a model expect the site's own class counts."""
    counts = labels.bincount(minlength=logits.shape[1]) + 0.5
    offsets = torch.zeros_like(logits[0])
    for _ in range(50):
        offsets += (counts / ((logits + offsets).softmax(1).sum(0) + 0.5)).log()
    return offsets.nan_to_num(0, 0, 0)
