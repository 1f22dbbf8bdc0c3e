"""Hedgerow's default rule.

Rules that always drop f sites lose much on unlike hospitals, and rules that trust the centre can be stalled from
it. This one keeps every site until there is evidence against it. An attack that does harm has to go on pulling
against the sites that repair the harm, and that shows, over rounds, in the angles between updates.
"""

import math

import torch
from torch import Tensor

from ...core.randomness import Stream
from ...models.probe import Probe
from .base import Aggregate, Settle, as_measured, lowest, needs_sites
from .contrastive import BEHAVIOUR
from .geometry import combine, cosines, gram, shrink_to

_DUMMIES = 32
_MEMORY = 0.8
"""The part of the evidence that is kept from one round to the next."""
_DISSENT = 2.0, 4.0
"""In units of the majority's own spread: a site starts to lose weight at the first, and has none at the second."""
_SPREAD = 0.15, 0.3
"""The limits of that unit, times the size of the majority: few sites say little about what is normal."""
_LENGTH = math.log(1.7), math.log(2.2)
_EFFECT = math.log(3), math.log(6)
_MOST_STRETCH = 2.0
_GRUDGE = 0.98
"""The part of a site's worst score for size that is kept from one round to the next."""


@needs_sites(2, 1)
def guarded(
    updates: Tensor,
    *,
    f: int,
    allowance: Tensor | None = None,
    evidence: Tensor | None = None,
    probe: Probe | None = None,
    stream: Stream | None = None,
    settle: Settle = as_measured,
) -> Aggregate:
    """A clipped mean in which near copies share one vote, and at most f suspects lose theirs.

    A site is suspect for opposing the majority, or for an update far longer than the median, in the weights or
    in its effect on secret random inputs. The result is never longer than the longest honest update.
    Needs n ≥ 2f + 1, and no data at the coordinator. A score of 0 starts to cost weight, and 1 costs it all.
    """
    count, products = len(updates), gram(updates, settle)
    lengths, angles = products.diagonal().sqrt(), cosines(products)
    if f == 0:
        equal = torch.full_like(lengths, 1 / count)
        return Aggregate(combine(equal, updates), equal)
    effects = lengths if probe is None else _effects(updates, probe, stream or Stream.secret(), settle)
    leeway = torch.zeros_like(lengths) if allowance is None else allowance.double().log()
    excess = torch.stack([_excess(lengths), _excess(effects)], 1) - leeway[:, None]
    present = torch.cat([torch.ones_like(lengths)[:, None], _dissent(angles, f)[:, None], excess.clamp(-1, 3)], 1)
    past = torch.zeros(count, 5, dtype=torch.float64) if evidence is None else evidence
    sums = present + _MEMORY * past[:, :4]
    dissent, *means = (sums[:, 1:] / sums[:, :1]).T
    # One round alone counts against a site only if it is well beyond the limit for an average.
    length, effect = torch.maximum(torch.stack(means), excess.T - 0.7)
    size = torch.maximum(_ramp(length, *_LENGTH), _ramp(effect, *_EFFECT))
    grudge = torch.maximum(size.clamp(max=2), _GRUDGE * past[:, 4])
    size = torch.where(grudge > 0, grudge.maximum(size), size)
    scores = torch.maximum(_ramp(_standardised(dissent, f), *_DISSENT), size)
    # Honest sites dissent more often than they send long updates, so length decides first who the f suspects are.
    cleared = lowest(10 * grudge + scores.clamp(max=1) + 1e-6 * scores, count - f) > 0
    trust = torch.where(cleared, 1.0, (1 - scores).clamp(0, 1))
    votes = trust / (_likeness(angles) @ trust).clamp(min=1)
    votes = votes * shrink_to(effects, 2 * effects.sort().values[count - f - 1])
    weights = _weights(products, votes, lowest(dissent, count - f), f)
    return Aggregate(combine(weights, updates), weights, scores, evidence=torch.cat([sums, grudge[:, None]], 1))


def _weights(products: Tensor, votes: Tensor, majority: Tensor, f: int) -> Tensor:
    """The direction comes from the `votes`, and the length from the mean of the `majority`.

    Updates are cut to a length that most sites reach, so a long one pulls no harder and a short one holds nothing
    back. Dissent that is too mild to prove would still shorten the step, so its length is then restored.
    """
    lengths, count = products.diagonal().sqrt(), len(products)
    ranked = lengths.sort().values
    usual, longest = ranked[max(f, (count - f - 1) // 2)], ranked[count - f - 1]
    presence = shrink_to(usual.expand(count), lengths)

    def mean(shares: Tensor, radius: Tensor) -> Tensor:
        return shares * shrink_to(lengths, radius) / (shares @ presence).clamp(min=1e-200)

    weights, target = mean(votes, usual), mean(majority, longest)
    shortfall = (target @ products @ target) / (weights @ products @ weights).clamp(min=1e-200)
    return weights * shortfall.clamp(1, _MOST_STRETCH**2).sqrt()


def _effects(updates: Tensor, probe: Probe, stream: Stream, settle: Settle) -> Tensor:
    """How far each update moves the features or the logits, whichever is more, in units of the median."""
    responses, ratios = probe(updates, stream.normal(_DUMMIES, *probe.shape)), []
    for seen in (responses.features, responses.logits):
        if seen is not None:
            rows = seen.double().flatten(1)
            moved = (rows[1:] - rows[0]).norm(dim=1).nan_to_num(1e100, 1e100)
            moved = settle(moved, BEHAVIOUR * (moved + rows[0].norm().nan_to_num(0, 0)))
            ratios.append(moved / moved.median().clamp(min=1e-100))
    return torch.stack(ratios).amax(0)


def _excess(values: Tensor) -> Tensor:
    """The logarithm of each value over the upper median."""
    values = values.clamp(min=1e-100)
    return (values / values.sort().values[len(values) // 2]).log()


def _dissent(angles: Tensor, f: int) -> Tensor:
    """How much lower than usual each site's mean cosine is with the n - f sites that agree best."""
    count = len(angles)
    others = ~torch.eye(count, dtype=torch.bool)
    typical = angles[others].view(count, -1).median(1).values
    core = others * (typical >= typical.sort().values[f])
    agreement = (angles * core).sum(1) / core.sum(1)
    return agreement.median() - agreement


def _standardised(dissent: Tensor, f: int) -> Tensor:
    offsets = dissent - dissent.median()
    return offsets / offsets.abs().median().clamp(*(limit / (len(dissent) - f) for limit in _SPREAD))


def _likeness(angles: Tensor) -> Tensor:
    """1 for two updates in the same direction, falling to 0 at the usual distance between nearest neighbours."""
    apart = (1 - angles).clone().fill_diagonal_(torch.inf)
    usual = apart.amin(1).sort().values[len(angles) * 2 // 3].clamp(min=1e-5)
    return (1 - apart / usual).clamp(min=0).fill_diagonal_(1)


def _ramp(values: Tensor, start: float, end: float) -> Tensor:
    return (values - start) / (end - start)
