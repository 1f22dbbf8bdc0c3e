"""What became of each site: totals for all, and a map by round that stays small however large the run."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..core.results import RoundMetrics, SiteMetrics
from .words import number

STATUSES = ("used", "down-weighted", "declined", "silent", "outlier", "refused")
"""From the best to the worst."""
MOST_SITES, MOST_COLUMNS = 40, 60


@dataclass
class Standing:
    name: str
    statuses: Counter[str] = field(default_factory=Counter)
    epsilon: float | None = None
    reason: str = ""

    @property
    def left_out(self) -> int:
        return self.statuses.total() - self.statuses["used"] - self.statuses["down-weighted"]


@dataclass(frozen=True)
class Cell:
    column: int
    status: str
    height: float
    """The score, from 0 for the round's lowest to 1 for its highest."""
    text: str


@dataclass(frozen=True)
class VerdictMap:
    rows: dict[str, list[Cell]]
    columns: int
    rounds_each: int


def standings(rounds: Sequence[RoundMetrics]) -> list[Standing]:
    found: dict[str, Standing] = {}
    for row in rounds:
        for name, site in row.sites.items():
            standing = found.get(name) or found.setdefault(name, Standing(name))
            standing.statuses[site.status] += 1
            standing.epsilon = standing.epsilon if site.epsilon is None else site.epsilon
            standing.reason = site.reason or standing.reason
    return [found[name] for name in sorted(found)]


def verdict_map(rounds: Sequence[RoundMetrics], sites: Sequence[Standing]) -> VerdictMap:
    """The sites most often left out. Where a column spans several rounds, it shows the worst of them."""
    names = sorted(site.name for site in sorted(sites, key=lambda site: -site.left_out)[:MOST_SITES])
    each = max(1, math.ceil(len(rounds) / MOST_COLUMNS))
    ranges = [_range(row) for row in rounds]
    rows = {}
    for name in names:
        columns = defaultdict(list)
        for index, row in enumerate(rounds):
            if site := row.sites.get(name):
                columns[index // each].append((_severity(site), index))
        worst = {column: max(found)[1] for column, found in columns.items()}
        rows[name] = [_cell(column, rounds[index], name, ranges[index]) for column, index in worst.items()]
    return VerdictMap(rows, math.ceil(len(rounds) / each), each)


def _severity(site: SiteMetrics) -> int:
    return STATUSES.index(site.status) if site.status in STATUSES else len(STATUSES)


def _range(row: RoundMetrics) -> tuple[float, float]:
    scores = [math.asinh(site.score) for site in row.sites.values() if site.score is not None]
    return min(scores, default=0), max(scores, default=0)


def _cell(column: int, row: RoundMetrics, name: str, scores: tuple[float, float]) -> Cell:
    site, (low, high) = row.sites[name], scores
    text = f"Round {row.round}{' (calibration)' * row.calibration}: {site.status}"
    text += "" if site.score is None else f", score {number(site.score)}"
    height = 0.0 if site.score is None or low == high else (math.asinh(site.score) - low) / (high - low)
    return Cell(column, site.status, round(height, 2), f"{text}. {site.reason}".strip())
