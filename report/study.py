"""Several runs side by side: by round, rule against attack, and error against a setting."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from .charts import Chart, Line, chart
from .factors import ATTACK, COUNT, EPSILON, NO_ATTACK, RULE, Group, Mean, factors, grouped, order, varied
from .runs import Result
from .words import Kind

MOST_LINES = 8
LOGARITHMIC = ("partition.alpha", EPSILON, "privacy.delta", "train.lr")


@dataclass(frozen=True)
class Panel:
    title: str
    charts: list[Chart | None]


@dataclass(frozen=True)
class RuleRow:
    rule: str
    cells: list[Group | None]
    """One for each attack. None where no run finished."""
    worst: Mean | None
    excluded: Mean | None
    """How often honest sites were left out, over all the row's runs."""


@dataclass(frozen=True)
class Matrix:
    title: str
    attacks: list[str]
    rows: list[RuleRow]


class Study:
    """Unfinished runs are listed, and take no part in any mean."""

    def __init__(self, results: Sequence[Result]) -> None:
        self.results = results
        self.unfinished = [result for result in results if result.summary is None]
        self.factors = [factors(result) for result in results]
        finished = [pair for pair in zip(self.factors, results, strict=True) if pair[1].summary]
        self.keys = varied([values for values, _ in finished])
        if all(result.settings.attack.count is None for result in results):  # It then follows from the sites.
            self.keys = [key for key in self.keys if key != COUNT]
        same = grouped(finished, lambda pair: tuple(order(pair[0].get(key)) for key in self.keys))
        self.groups = [Group(same[key][0][0], [run for _, run in same[key]]) for key in sorted(same)]
        scored = any(result.summary and result.summary.accuracy is not None for result in results)
        self.figure = "accuracy" if scored else "loss"
        self.kind: Kind = "share" if scored else "number"

    def by_round(self) -> list[Panel]:
        """One panel if the lines are few. Otherwise the rule, or the first varied key, gives each panel's lines."""
        inner = self.keys if len(self.groups) <= MOST_LINES else self.keys[:1]
        outer = [key for key in self.keys if key not in inner]
        styles = _styles(group.label(inner) for group in self.groups)

        def lines(groups: list[Group], figure: str) -> list[Line]:
            return [
                Line(group.label(inner, true_epsilon=True), group.by_round(figure), styles[group.label(inner)])
                for group in groups
            ]

        return [
            Panel(title, [chart("Accuracy", lines(found, "accuracy"), share=True), chart("Loss", lines(found, "loss"))])
            for title, found in grouped(self.groups, lambda group: group.label(outer)).items()
        ]

    @cached_property
    def matrices(self) -> list[Matrix]:
        """A table for each value of the other varied keys. Runs without an attack serve every number of attackers."""
        others = [key for key in self.keys if key not in (RULE, ATTACK)]
        attacked = [group for group in self.groups if group.values[ATTACK] != NO_ATTACK]
        found = []
        for title, groups in grouped(attacked, lambda group: group.label(others)).items():
            cells = {(str(one.values[RULE]), str(one.values[ATTACK])): one for one in self._clean(groups[0]) + groups}
            attacks = sorted({attack for _, attack in cells}, key=order)
            if len(attacks) > 1:
                rules = sorted({rule for rule, _ in cells})
                rows = [self._row(rule, [cells.get((rule, attack)) for attack in attacks]) for rule in rules]
                found.append(Matrix(title, attacks, rows))
        return found

    def against_settings(self) -> dict[str, list[Panel]]:
        """For each numeric key that varies: final and lowest error against it, with a line for each rule."""
        numeric = [key for key in self.keys if not any(isinstance(one.values.get(key), str) for one in self.groups)]
        return {key: panels for key in numeric if (panels := self._against(key))}

    def _clean(self, like: Group) -> list[Group]:
        """The groups that have no attack and any rule, and are otherwise like this one."""
        keys = [key for key in self.keys if key not in (RULE, ATTACK, COUNT)]
        return [one for one in self.groups if one.values[ATTACK] == NO_ATTACK and one.label(keys) == like.label(keys)]

    def _row(self, rule: str, cells: list[Group | None]) -> RuleRow:
        groups = [cell for cell in cells if cell]
        means = [mean for group in groups if (mean := group.mean(self.figure))]
        pick = min if self.figure == "accuracy" else max
        worst = pick(means, key=lambda mean: mean.value) if len(means) == len(groups) else None
        return RuleRow(rule, cells, worst, Mean.of(run.honest_excluded for group in groups for run in group.runs))

    def _against(self, key: str) -> list[Panel]:
        others = [other for other in self.keys if other not in (RULE, key)]
        styles = _styles(str(group.values[RULE]) for group in self.groups)
        applying = [group for group in self.groups if key in group.values]
        name, panels = "error" if self.figure == "accuracy" else "loss", []
        for title, groups in grouped(applying, lambda group: group.label(others)).items():
            if len({group.values[key] for group in groups}) < 2:
                continue
            if key == COUNT and all(group.values[key] for group in groups):
                groups += [replace(one, values=one.values | {key: 0}) for one in self._clean(groups[0])]
            rules = grouped(sorted(groups, key=lambda one: order(one.values[key])), lambda one: str(one.values[RULE]))
            charts, split = [], groups[0].values["data.split"]
            for heading, lowest in ((f"Final {split} {name}", False), (f"Minimum {split} {name}", True)):
                lines = [
                    Line(rule, [(float(one.values[key] or 0), self._error(one, lowest)) for one in found], styles[rule])
                    for rule, found in sorted(rules.items())
                ]
                charts.append(chart(heading, lines, share=name == "error", setting=key, log=key in LOGARITHMIC))
            panels.append(Panel(title, charts))
        return panels

    def _error(self, group: Group, lowest: bool) -> float | None:
        if self.figure == "accuracy":
            mean = group.mean("best_accuracy" if lowest else "accuracy")
            return 1 - mean.value if mean else None
        least = (min((row.loss for row in run.rounds if row.loss is not None), default=None) for run in group.runs)
        mean = Mean.of(least) if lowest else group.mean("loss")
        return mean.value if mean else None


def _styles(labels: Iterable[str]) -> dict[str, int]:
    """A line keeps its look from panel to panel."""
    return {label: index for index, label in enumerate(dict.fromkeys(labels))}
