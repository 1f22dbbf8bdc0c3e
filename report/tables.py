"""A study as tables of text, for the page and the terminal, and as CSV."""

import csv
import io
from collections.abc import Callable
from dataclasses import dataclass

from . import words
from .factors import EPSILON, Group, Mean, differing
from .study import Matrix, Study

MISSING = "–"
_FIGURES = ("accuracy", "best_accuracy", "loss", "attack_success", "epsilon", "delta", "model_cid")


@dataclass(frozen=True)
class Cell:
    text: str
    harm: float = 0.0
    """From 0 to 1: how dark the heat map draws it."""


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[Cell]]
    labels: int = 1
    """How many of the first columns name the row."""

    @property
    def text(self) -> list[list[str]]:
        return [self.header, *([cell.text for cell in row] for row in self.rows)]


def _mean(mean: Mean | None, kind: words.Kind) -> str:
    if mean is None or mean.deviation is None:
        return words.number(mean.value if mean else None, kind)
    deviation = f"{100 * mean.deviation:.1f}" if kind == "share" else f"{mean.deviation:.2g}"
    return f"{words.number(mean.value, kind)} ± {deviation}"


def _excluded(group: Group) -> Mean | None:
    return Mean.of(run.honest_excluded for run in group.runs)


def _most_spent(group: Group) -> Mean | None:
    spent = [run.summary.epsilon for run in group.runs if run.summary and run.summary.epsilon is not None]
    return Mean(max(spent), None) if spent else None


def overview(study: Study) -> Table:
    """A row for each group, with the figures that any group has."""
    columns: list[tuple[str, words.Kind, list[Mean | None]]] = [
        ("Accuracy", "share", [group.mean("accuracy") for group in study.groups]),
        ("Loss", "number", [group.mean("loss") for group in study.groups]),
        ("True ε", "number", [_most_spent(group) for group in study.groups]),
        ("Attack success", "share", [group.mean("attack_success") for group in study.groups]),
        ("Honest excluded", "share", [_excluded(group) for group in study.groups]),
    ]
    columns = [column for column in columns if any(column[2])]
    rows = []
    for index, group in enumerate(study.groups):
        names = [words.setting(group.values.get(key, MISSING)) for key in study.keys]
        figures = [_mean(means[index], kind) if means[index] else MISSING for _, kind, means in columns]
        rows.append([Cell(text) for text in (*names, str(len(group.runs)), *figures)])
    keys = ["Nominal ε" if key == EPSILON else key for key in study.keys]
    return Table("Results", [*keys, "Runs", *(name for name, _, _ in columns)], rows, len(keys))


def heat_maps(study: Study, matrix: Matrix) -> list[Table]:
    """The main figure with its worst case; attack success, where an attack has a goal; honest sites excluded."""
    suffix = f": {matrix.title}" if matrix.title else ""
    values = [mean.value for row in matrix.rows for cell in row.cells if cell and (mean := cell.mean(study.figure))]

    def main(mean: Mean | None) -> Cell:
        if mean is None:
            return Cell(words.UNDEFINED, 1.0 if values else 0.0)
        behind = max(values) - mean.value if study.kind == "share" else 1 - min(values) / (mean.value or 1)
        return Cell(_mean(mean, study.kind), min(1, 2 * behind) ** 0.7 if mean.value else float(bool(behind)))

    def rates(title: str, rate: Callable[[Group], Mean | None]) -> list[Table]:
        means = [[rate(cell) if cell else None for cell in row.cells] for row in matrix.rows]
        kept = [index for index, column in enumerate(zip(*means, strict=True)) if any(column)]
        rows = [
            [Cell(row.rule), *(_rate(found[index]) for index in kept)]
            for row, found in zip(matrix.rows, means, strict=True)
        ]
        return [Table(title + suffix, ["Rule", *(matrix.attacks[index] for index in kept)], rows)] if kept else []

    rows = []
    for row in matrix.rows:
        worst = main(row.worst)
        worst = worst if all(row.cells) else Cell(f"{worst.text} (incomplete)", worst.harm)
        cells = [main(cell.mean(study.figure)) if cell else Cell(MISSING) for cell in row.cells]
        rows.append([Cell(row.rule), worst, *cells, _rate(row.excluded and Mean(row.excluded.value, None))])
    return [
        Table(study.figure.capitalize() + suffix, ["Rule", "Worst case", *matrix.attacks, "Honest excluded"], rows),
        *rates("Attack success", lambda group: group.mean("attack_success")),
        *rates("Honest sites excluded", _excluded),
    ]


def _rate(mean: Mean | None) -> Cell:
    return Cell(_mean(mean, "share"), mean.value) if mean else Cell(MISSING)


def as_csv(study: Study) -> bytes:
    """A row for each run. The byte-order mark makes Excel read it as UTF-8."""
    keys = list(dict.fromkeys(["strategy", "attack", *differing(study.factors)]))
    rows: list[list[object]] = [["run", *keys, "seed", "finished", "rounds_done", *_FIGURES, "honest_excluded"]]
    for result, values in zip(study.results, study.factors, strict=True):
        figures = [result.summary and getattr(result.summary, name) for name in _FIGURES]
        progress = [result.settings.seed, result.summary is not None, len(result.rounds)]
        rows.append([result.name, *map(values.get, keys), *progress, *figures, result.honest_excluded])
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([[_inert(cell) for cell in row] for row in rows])
    return text.getvalue().encode("utf-8-sig", errors="replace")


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    risky = isinstance(cell, str) and (cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")))
    return f"'{cell}" if risky else cell
