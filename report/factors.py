"""The settings in which runs differ, and the groups of runs that differ only in their seed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import yaml

from ..conf.schema import Part
from ..core.catalogue import Catalogue
from . import words
from .runs import Result

Value = str | float | None
"""None where a key does not apply to a run."""
RULE, ATTACK, COUNT, EPSILON = "strategy", "attack", "attack.count", "privacy.epsilon"
NO_ATTACK = "none"
_GROUPS = ("data", "model", "privacy", "personalization", "partition", "train")


def grouped[T, K: Hashable](items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


@cache
def _defaults(folder: Path, group: str, name: str) -> dict[str, Any]:
    """What the part's YAML file says, if it is here. Nothing is imported."""
    file = Catalogue(folder).files(group).get(name)
    content = yaml.safe_load(file.read_bytes()) if file else None
    section = content.get(group, content) if isinstance(content, dict) else None
    return section if isinstance(section, dict) else {}


def label(group: str, part: Part) -> str:
    """As in `nnm + krum (f=2)`: the steps in front, the name, and the options that are not its defaults."""
    defaults = _defaults(Path.cwd(), group, part.name)
    chosen = part.model_dump(mode="json", exclude={"name", "count"}, exclude_defaults=True)
    name = " + ".join([*chosen.pop("before", ()), part.name])
    options = {key: value for key, value in sorted(chosen.items()) if key not in defaults or defaults[key] != value}
    return f"{name} ({words.settings(options)})" if options else name


def factors(result: Result) -> dict[str, Value]:
    """Every setting that may change a run's outcome, except the seed."""
    settings = result.settings
    plain = settings.model_dump(mode="json")
    found: dict[str, Any] = {RULE: label(RULE, settings.strategy), ATTACK: label(ATTACK, settings.attack)}
    if settings.attack.name == NO_ATTACK:
        found[ATTACK] = NO_ATTACK
    else:
        found[COUNT] = len(result.summary.attackers) if result.summary else settings.attack.count
    if settings.privacy.name == "none":
        plain["privacy"] = {"name": "none"}
    for group in _GROUPS:
        found |= {group if key == "name" else f"{group}.{key}": value for key, value in plain[group].items()}
    found |= {key: plain[key] for key in ("sites", "rounds", "fraction")}
    found |= {group: plain[group]["name"] for group in ("ledger", "runtime")}
    return {key: value if type(value) in (int, float) else words.setting(value) for key, value in found.items()}


def differing(runs: Sequence[dict[str, Value]]) -> list[str]:
    """The keys that have more than one value among the runs to which they apply."""
    keys = dict.fromkeys(key for run in runs for key in run)
    return [key for key in keys if len({run[key] for run in runs if key in run}) > 1]


def varied(runs: Sequence[dict[str, Value]]) -> list[str]:
    """The differing keys, less those that merely follow from the choice of a part, as a model's recipe does."""

    def follows(key: str) -> bool:
        group, dot, _ = key.partition(".")
        causes = ("model", "privacy") if group == "train" or key == "privacy.clip" else (group,)
        if not dot or key in (COUNT, EPSILON):
            return False
        families = grouped(runs, lambda run: tuple(run[cause] for cause in causes))
        return all(len({run.get(key) for run in family}) == 1 for family in families.values())

    return [key for key in differing(runs) if not follows(key)]


def order(value: Value) -> tuple[bool, bool, float | str]:
    """What does not apply or is `none`, then numbers, then names."""
    return value not in (None, "none"), isinstance(value, str), value or 0 if not isinstance(value, str) else value


@dataclass(frozen=True)
class Mean:
    value: float
    deviation: float | None

    @classmethod
    def of(cls, values: Iterable[float | None]) -> Mean | None:
        """Undefined if any value is: leaving out a run that diverged would flatter the rest."""
        given = list(values)
        known = [value for value in given if value is not None]
        if not known or len(known) < len(given):
            return None
        return cls(fmean(known), stdev(known) if len(known) > 1 else None)


@dataclass(frozen=True)
class Group:
    """Finished runs with the same settings."""

    values: dict[str, Value]
    runs: list[Result]

    def mean(self, figure: str) -> Mean | None:
        """Over the runs, of a field of their summaries."""
        return Mean.of(getattr(run.summary, figure) for run in self.runs)

    def by_round(self, figure: str) -> list[tuple[float, float | None]]:
        rounds = zip(*(run.rounds for run in self.runs), strict=False)
        means = ((rows[0].round, Mean.of(getattr(row, figure) for row in rows)) for rows in rounds)
        return [(number, mean.value if mean else None) for number, mean in means]

    def label(self, keys: Iterable[str], *, true_epsilon: bool = False) -> str:
        """The group's values of `keys`; on request with the ε that it spent, where that is not the one asked for."""
        parts = []
        for key in keys:
            if (value := self.values.get(key)) is not None:
                parts.append(str(value) if key == RULE else f"{'ε' if key == EPSILON else key}={words.setting(value)}")
        text, nominal = ", ".join(parts), self.values.get(EPSILON)
        spent = max((run.summary.epsilon or 0 for run in self.runs if run.summary), default=0)
        if true_epsilon and spent and isinstance(nominal, float) and abs(spent / nominal - 1) > 0.02:
            return f"{text} (true ε={words.number(spent)})".strip()
        return text
