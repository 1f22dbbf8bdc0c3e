"""Dummy contrastive aggregation (Lee, Park and Kang)."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from ...core.errors import SettingError
from ...core.randomness import Stream
from ...models.probe import Probe
from .base import Aggregate, Settle, as_measured, lowest, needs_sites
from .geometry import combine

Dummies = Annotated[int, Field(ge=2, le=4096)]
BEHAVIOUR = 10
"""A network's outputs differ between machines about this much more than an inner product does."""


@needs_sites(2, 1)
def dummy_contrastive(
    updates: Tensor,
    *,
    f: int,
    variant: Literal["paper", "code"] = "paper",
    dummies: Dummies = 20,
    probe: Probe | None = None,
    stream: Stream | None = None,
    settle: Settle = as_measured,
) -> Aggregate:
    """Drop the f models whose features on random inputs are furthest from the last global model's.

    `paper` follows equations 10 to 13. `code` follows the authors' program: uniform inputs, the two arguments
    of the cross-entropy reversed, and batch statistics. Needs n ≥ 2f + 1, and bounds nothing: the score never
    sees the last layer, and inflated features can lower it.
    """
    if probe is None:
        raise SettingError("dummy_contrastive runs the models, so it needs one. Pass model= and input_shape=.")
    stream, shape = stream or Stream.secret(), (dummies, *probe.shape)
    if variant == "paper":
        inputs = stream.normal(*shape)
    else:
        inputs = torch.from_numpy(stream.uniform(torch.Size(shape).numel())).float().view(shape)
    responses = probe(updates, inputs, batch_statistics=variant == "code")
    seen = (responses.logits if responses.features is None else responses.features).double().flatten(1)
    logits, targets = (seen[:1], seen[1:]) if variant == "paper" else (seen[1:], seen[:1])
    # Equation 11 adds a sum over all sites that is the same for each, so it cannot change the order.
    measured = (functional.softplus(logits) - logits * targets).mean(1)
    sizes = (functional.softplus(logits) + (logits * targets).abs()).mean(1)
    scores = settle(measured.nan_to_num(1e300, 1e300, 1e300), BEHAVIOUR * sizes.nan_to_num(0, 0, 0))
    weights = lowest(scores, len(updates) - f)
    recorded = f"{variant}, on logits" if responses.features is None else variant
    return Aggregate(combine(weights, updates), weights, scores, variant=recorded)
