"""Numbers and tables as text."""

from collections.abc import Iterable, Sequence
from itertools import groupby


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def size(count: float) -> str:
    return f"{count / 1e6:.1f} MB" if count < 1e9 else f"{count / 1e9:.1f} GB"


def spans(numbers: Iterable[int]) -> str:
    """As in `1-3, 7`."""
    runs = [
        [number for _, number in run] for _, run in groupby(enumerate(sorted(set(numbers))), lambda at: at[1] - at[0])
    ]
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def table(rows: Sequence[Sequence[object]]) -> str:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    lines = ("  ".join(str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)) for row in rows)
    return "\n".join(line.rstrip() for line in lines)


def printable(text: str) -> str:
    """Text from a record, without anything that a terminal would act on."""
    return "".join(character if character.isprintable() else "?" for character in text)
