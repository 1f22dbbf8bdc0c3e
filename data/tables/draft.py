"""A first schema from one file. Its ranges and values come from the data, so a person must review it."""

import math
import re
from collections.abc import Mapping
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from ...core.catalogue import suggest
from ...core.errors import DataError, SettingError
from .dates import try_dates
from .grid import Dialect, read_grid
from .layout import Table, body, first_row
from .numbers import try_numbers
from .schema import FORMAT, parsed
from .words import MISSING, fold, fold_name, is_numeral

REVIEW = (
    "The ranges and values in this draft were read from private data, and no privacy guarantee covers them.\n"
    "A schema is public. Before you share it, replace each range with limits that you would have chosen without\n"
    "seeing the data, and check every listed value."
)
_MOST_CODES, _MOST_WORDS, _MOST_CLASSES, _MOST_MARKS = 6, 30, 1000, 3
_IDENTIFIER = re.compile(r"(^|.* )(id|mrn|name|surname)$")
_PATIENT = re.compile(r"(patient|subject|participant|person) ?(id|no|number)?|mrn")
_LABEL = re.compile(r"label|target|class|outcome|diagnosis")


def draft(file: Path, roles: Mapping[str, str | None], dialect: Dialect, *, header: bool | None = None) -> str:
    """YAML. `roles` may name the label, patient, site and time columns. The label defaults to the last column."""
    table = _table(file, dialect, header)
    names = {fold_name(name): name for name in table.cells}
    chosen = {"label": next((names[key] for key in names if _LABEL.fullmatch(key)), list(names.values())[-1])}
    if patient := next((names[key] for key in names if _PATIENT.fullmatch(key)), None):
        chosen["patient"] = patient
    for role, name in roles.items():
        if name is not None:
            if fold_name(name) not in names:
                raise SettingError(f"--{role} {name} is not a column of {file}. {suggest(name, table.cells)}")
            chosen[role] = names[fold_name(name)]
    columns = {
        name: _column(table, name, name == chosen["label"])
        if name == chosen["label"] or name not in chosen.values()
        else {"type": "text"}
        for name in table.cells
    }
    head: dict[str, Any] = {"format": FORMAT, **chosen}
    if "time" in chosen:
        head["window"] = {"seconds": 4, "step": 2}
    lines = [f"# {line}" for line in REVIEW.splitlines()] + [_line(*pair) for pair in head.items()]
    text = (
        "\n".join(
            [
                *lines,
                "columns: # Those of type text are not inputs.",
                *(f"  {_line(*pair)}" for pair in columns.items()),
            ]
        )
        + "\n"
    )
    try:
        parsed(text.encode(), file)
    except DataError as error:
        raise DataError(f"{error} If that is not the label, choose it with --label COLUMN.") from None
    return text


def _line(key: str, value: object) -> str:
    return yaml.safe_dump({key: value}, default_flow_style=True, sort_keys=False, allow_unicode=True, width=2**30)[1:-2]


def _table(file: Path, dialect: Dialect, header: bool | None) -> Table:
    grid = read_grid(file, dialect)
    top = first_row(grid)
    first = grid.cells.row(top)
    if header is None:
        header = not any(map(is_numeral, first))
    data, cells = body(grid, top, headed=header), {}
    for number, (name, column) in enumerate(zip(first, data.cells, strict=True), 1):
        name = name if header else None
        if name in cells:
            raise DataError(f"{file}, row {grid.rows[top]}: the header has two columns named {name}. Rename one.")
        if name or column.count() or (not header and number < data.widths[0]):
            cells[name or f"column{number}"] = column
    return Table(data, cells, dialect)


def _column(table: Table, name: str, label: bool) -> dict[str, Any]:
    text, marks = table.cells[name], set(MISSING)
    present = text.filter(~text.str.to_lowercase().is_in(marks))
    if present.is_empty() or (_IDENTIFIER.match(fold_name(name)) and not label):
        return {"type": "text"}
    numbers, wrong = try_numbers(table, name, marks)
    strays = text.filter(wrong).unique().sort()
    if numbers.count() > wrong.sum() * (1 if len(strays) <= _MOST_MARKS else 20):
        # A stray with a digit, such as "<5", holds a value: training will name it, not take it for missing.
        missing = strays.filter(~strays.str.contains(r"\d")).head(_MOST_MARKS).to_list()
        return _numeric(numbers.drop_nulls(), label) | ({"missing": missing} if missing else {})
    seconds, wrong = try_dates(table, name, marks)
    if not wrong.any():
        low, high = (date(1970, 1, 1) + timedelta(seconds=end) for end in seconds.drop_nulls().sort()[[0, -1]])
        return {"type": "date", "range": [date(low.year, 1, 1), date(min(high.year + 1, 9999), 1, 1)]}
    words = {fold(word): word for word in present.unique().sort().head(_MOST_CLASSES + 1).str.normalize()}
    if len(words) <= (_MOST_CLASSES if label else min(_MOST_WORDS, max(2, len(present) // 2))):
        return {"type": "category", "values": [words[key] for key in sorted(words)]}
    return {"type": "text"}


def _numeric(numbers: pl.Series, label: bool) -> dict[str, Any]:
    distinct = numbers.unique().sort()
    most = min(10 if label else _MOST_CODES, max(2, len(numbers) // 2))
    if len(distinct) <= most and (distinct == distinct.round()).all():
        return {"type": "category", "values": [int(value) for value in distinct]}
    low, high = distinct[0], distinct[-1]
    digits = -math.floor(math.log10((high - low or abs(high) or 1) / 2))
    unit = 10.0**-digits
    ends = (math.floor(low / unit) * unit, (math.floor(high / unit) + 1) * unit)
    return {"type": "number", "range": [round(end, digits) if digits > 0 else round(end) for end in ends]}
