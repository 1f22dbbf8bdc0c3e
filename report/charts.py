"""The geometry of line charts, in percent of the plot. Templates turn it into SVG that fits any width."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .words import number

MOST_POINTS = 500
Point = tuple[float, float | None]


@dataclass(frozen=True)
class Line:
    label: str
    points: Sequence[Point]
    """A y of None is a gap."""
    style: int = 0


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    marks: Sequence[float]
    log: bool = False
    share: bool = False

    def at(self, value: float) -> float:
        scale = math.log if self.log else float
        low, high = scale(self.low), scale(self.high)
        return 50.0 if low == high else round(100 * (scale(value) - low) / (high - low), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(self.at(mark), f"{100 * mark:.4g}%" if self.share else f"{mark:.5g}") for mark in self.marks]

    @classmethod
    def rounded(cls, low: float, high: float, *, share: bool = False, least: float = 0) -> Axis:
        """From one round number to another, in about four steps of at least `least`."""
        rough = max(least, (high - low) / 5) or 0.2
        power = 10 ** math.floor(math.log10(rough))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough * 0.999)
        first = math.floor(low / step + 1e-9)
        marks = [index * step for index in range(first, max(first + 1, math.ceil(high / step - 1e-9)) + 1)]
        return cls(marks[0], marks[-1], marks, share=share)

    @classmethod
    def of_rounds(cls, values: Sequence[float]) -> Axis:
        low, high = min(values), max(values)
        marks = [mark for mark in cls.rounded(low, high, least=1).marks if low <= mark <= high]
        return cls(low, high, marks)

    @classmethod
    def of_settings(cls, values: Sequence[float], *, log: bool) -> Axis:
        """A mark at each value, as far as there is room."""
        ordered = sorted(set(values))
        bare, marks = cls(ordered[0], ordered[-1], [], log and ordered[0] > 0), ordered[:1]
        for value in ordered[1:]:
            if bare.at(value) - bare.at(marks[-1]) >= 9:
                marks.append(value)
        return cls(bare.low, bare.high, marks, bare.log)

    @classmethod
    def of_measurements(cls, values: Sequence[float], *, share: bool) -> Axis:
        """From zero; or logarithmic where a run that diverged would flatten all the rest."""
        low, high = min(values), max(values)
        if share or low < 1e-100 or high < 200 * low:
            return cls.rounded(min(0, low), high, share=share)
        marks = [10.0**power for power in cls.rounded(math.log10(low), math.log10(high), least=1).marks]
        return cls(marks[0], marks[-1], marks, log=True)


@dataclass(frozen=True)
class Stroke:
    label: str
    style: int
    path: str
    dots: list[tuple[float, float, str]]


@dataclass(frozen=True)
class Chart:
    title: str
    across: str
    x: Axis
    y: Axis
    strokes: list[Stroke]


def chart(
    title: str, lines: Iterable[Line], *, share: bool = False, setting: str | None = None, log: bool = False
) -> Chart | None:
    """Lines by round, or against a `setting`. None if no line has a point."""
    drawn = [line for line in lines if any(_known(y) for _, y in line.points)]
    if not drawn:
        return None
    xs = [x for line in drawn for x, _ in line.points]
    x = Axis.of_settings(xs, log=log) if setting else Axis.of_rounds(xs)
    y = Axis.of_measurements([y for line in drawn for _, y in line.points if y is not None and _known(y)], share=share)
    return Chart(title, setting or "round", x, y, [_stroke(line, x, y, dotted=bool(setting)) for line in drawn])


def _known(value: float | None) -> bool:
    return value is not None and abs(value) < 1e100


def _stroke(line: Line, x: Axis, y: Axis, *, dotted: bool) -> Stroke:
    points = line.points[:: -max(1, math.ceil(len(line.points) / MOST_POINTS))][::-1]
    steps, dots = list[str](), []
    for index, (across, value) in enumerate(points):
        if value is None or not _known(value):
            continue
        joined = index > 0 and _known(points[index - 1][1])
        left, top = x.at(across), round(100 - y.at(value), 2)
        steps.append(f"{'L' if joined else 'M'}{left} {top}")
        if dotted or index == len(points) - 1 or not _known(points[index + 1][1]):
            dots.append((left, top, f"{across:g}: {number(value, 'share' if y.share else 'number')}"))
    return Stroke(line.label, line.style, "".join(steps), dots)
