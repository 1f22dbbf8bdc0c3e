"""From time-stamped readings to the features of windows. A window depends on its own recording alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...core.errors import DataError
from .dates import read_times
from .encoding import Floats, identifiers, inputs_of, require_room
from .grid import log
from .layout import Table
from .schema import Category, Schema, Window

Indices = NDArray[np.int64]
_SUMMARIES = 5
_TICKS = 1_000_000
_FEW = 20
_SERIAL_DAYS = 30_000, 60_000
"""The years 1982 to 2064, as a spreadsheet counts them."""


def timing(schema: Schema) -> tuple[str, Window]:
    """The time column and the window, which readings cannot do without."""
    if schema.time is None or schema.window is None:
        raise DataError("A schema for readings needs `time: COLUMN` and `window: {seconds: 4, step: 2}`. Add them.")
    return schema.time, schema.window


def window_width(schema: Schema) -> int:
    return sum(column.width if isinstance(column, Category) else _SUMMARIES for column in schema.inputs)


def _require_seconds(table: Table, name: str, times: pl.Series, window: Window) -> None:
    """Read as seconds, a spreadsheet's days would squeeze a whole recording into a moment."""
    if (serial := times.is_between(*_SERIAL_DAYS)).all():
        span, gaps = np.ptp(times.to_numpy()), times.n_unique() - 1
        if 0 < span < max(window.seconds, gaps / 1000):
            remedy = "Save the column as dates with times, or count its seconds from 0."
            table.refuse(name, serial, f"may be seconds, or a spreadsheet's count of days. {remedy}")


@dataclass(frozen=True)
class Windows:
    """The windows that hold a reading. Time is counted from each recording's first reading."""

    table: Table
    schema: Schema
    members: Indices
    """The table's rows, window after window."""
    edges: Indices
    """Where each window begins in `members`."""
    seconds: NDArray[np.float64]
    """When each window begins."""

    @classmethod
    def cut(cls, table: Table, schema: Schema, *roles: str | None) -> Windows:
        """Rows that differ in a column of `roles` belong to different recordings."""
        time, window = timing(schema)
        length, step = round(window.seconds * _TICKS), round(window.step * _TICKS)
        overlap = -(-length // step)
        require_room(table, len(table) * overlap * schema.width)
        used = [table.cells[name] for name in schema.needed(schema.label, time, *roles) if name in table.cells]
        repeated = ~pl.DataFrame(used).select(pl.struct(pl.all()).is_first_distinct()).to_series()
        if repeated.any():
            log.warning(f"{table.place(time, repeated)} repeats an earlier reading, and counts once.")
        keys = [identifiers(table, schema, name) for name in roles if name]
        times = read_times(table, time, schema.marks(time))
        _require_seconds(table, time, times, window)
        ticks = (times * _TICKS).round().cast(pl.Int64)
        frame = (
            pl.select(recording=pl.struct(keys).rank("dense") if keys else 0, ticks=ticks)
            .with_row_index("row")
            .filter(~repeated)
            .with_columns(pl.col.ticks - pl.col.ticks.min().over("recording"))
            .join(pl.select(back=pl.int_range(overlap)), how="cross")
            .with_columns(start=(pl.col.ticks // step - pl.col.back) * step)
            .filter(pl.col.start >= 0, pl.col.ticks < pl.col.start + length)
            .sort("recording", "start", "ticks", "row")
        )
        edges = frame.select(pl.struct("recording", "start").is_first_distinct().arg_true()).to_numpy()[:, 0]
        members, starts = frame["row"].cast(pl.Int64).to_numpy(), frame["start"].to_numpy()
        if len(members) == len(edges) > _FEW:
            log.warning(f"{table.grid.file}: no window holds two readings. Check that {time} is in seconds.")
        return cls(table, schema, members, edges.astype(np.int64), starts[edges] / _TICKS)

    @property
    def firsts(self) -> Indices:
        """The row of each window's first reading."""
        return self.members[self.edges]

    def inputs(self) -> Floats:
        """For a category, each value's share. For a number: mean, spread, lowest, highest and the share missing."""
        readings, features, at = inputs_of(self.table, self.schema)[self.members], [], 0
        for column in self.schema.inputs:
            part, at = readings[:, at : at + column.width], at + column.width
            if isinstance(column, Category):
                features += list(self._mean(part).T)
                continue
            values = np.where(part[:, 1], np.nan, part[:, 0].astype(np.float64))
            mean = self._mean(values)
            spread = np.sqrt((self._mean(values**2) - mean**2).clip(0))
            lowest, highest = (extreme.reduceat(values, self.edges) for extreme in (np.fmin, np.fmax))
            features += [mean, spread, lowest, highest, self._mean(part[:, 1])]
        return np.nan_to_num(np.stack(features, 1, dtype=np.float32), copy=False)

    def labels(self, labels: NDArray[Any], known: NDArray[np.bool_]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """The commonest class of each window, or its mean number; and which windows have a labelled reading."""
        labelled = np.logical_or.reduceat(known[self.members], self.edges)
        if isinstance(target := self.schema.target, Category):
            return self._mean(labels[self.members, None] == np.arange(target.width)).argmax(1), labelled
        return self._mean(labels[self.members]).astype(np.float32), labelled

    def _mean(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Of the values that are not NaN."""
        totals = np.add.reduceat(np.nan_to_num(values), self.edges, dtype=np.float64)
        counts = np.add.reduceat(~np.isnan(values), self.edges, dtype=np.float64)
        means: NDArray[np.float64] = totals / np.where(counts, counts, np.nan)
        return means
