"""A site's readings: each stored once, and on disk before its receipt leaves."""

import json
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import polars as pl

from ...core.errors import DataError, StateError
from ..places import require_new
from .wire import Reading

FORMAT = 1
_TABLE = """CREATE TABLE IF NOT EXISTS readings (
    device TEXT, recording TEXT, number INTEGER, reading TEXT NOT NULL, PRIMARY KEY (device, recording, number)
) WITHOUT ROWID"""


@dataclass(frozen=True)
class Store:
    database: sqlite3.Connection

    def add(self, device: str, recording: str, first: int, readings: Sequence[Reading]) -> None:
        """Store all or none. A reading that is here already is passed over; one that contradicts it is refused."""
        texts = {number: json.dumps(reading, sort_keys=True) for number, reading in enumerate(readings, first)}
        with self.database:
            known = self.database.execute(
                "SELECT number, reading FROM readings WHERE device = ? AND recording = ? AND number BETWEEN ? AND ?",
                (device, recording, first, max(texts)),
            )
            for number, text in known.fetchall():
                if texts.pop(number) != text:
                    raise DataError(
                        f"The site already has another reading {number + 1} of the recording {recording}. "
                        "Give the new recording a name of its own."
                    )
            rows = ((device, recording, number, text) for number, text in texts.items())
            self.database.executemany("INSERT INTO readings VALUES (?, ?, ?, ?)", rows)

    def count(self) -> int:
        return int(self.database.execute("SELECT count(*) FROM readings").fetchone()[0])

    def snapshot(self, folder: Path, columns: Sequence[str]) -> tuple[int, int]:
        """The readings of one instant, as a Parquet file for each recording. Gives the counts of both."""
        require_new(folder)
        if not self.count():
            raise DataError("The site has no readings yet. Let `hedgerow gateway collect` receive some.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        staged, counts = Path(tempfile.mkdtemp(dir=folder.parent, prefix=".")), []
        try:
            rows = self.database.execute("SELECT device, recording, reading FROM readings ORDER BY 1, 2, number")
            for (device, recording), group in groupby(rows, lambda row: row[:2]):
                texts = pl.Series([row[2] for row in group])
                frame = texts.str.json_decode(pl.Struct(dict.fromkeys(columns, pl.String))).struct.unnest()
                frame.write_parquet(staged / f"device {device} {recording}.parquet")
                counts.append(len(frame))
            staged.rename(folder)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
        return len(counts), sum(counts)


@contextmanager
def open_store(file: Path) -> Iterator[Store]:
    file.touch(mode=0o600)
    try:
        with closing(sqlite3.connect(file, timeout=60)) as database:
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) not in (0, FORMAT):
                raise StateError(f"{file} has format {version}, and this Hedgerow reads {FORMAT}. Upgrade Hedgerow.")
            database.execute("PRAGMA synchronous = FULL")
            if not version:
                database.executescript(f"PRAGMA journal_mode = WAL; {_TABLE}; PRAGMA user_version = {FORMAT}")
            yield Store(database)
    except sqlite3.Error as error:
        raise StateError(
            f"{file} cannot be used: {error}. Free some disk space, or restore it from a backup."
        ) from None
