"""The device's end: replay files or pass on a stream, a parcel at a time, each until the site has it."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from queue import Queue
from threading import Thread

import polars as pl
from pydantic import ValidationError

from ...core.errors import DataError, UnavailableError
from ..places import site_names
from ..tables.grid import Dialect
from ..tables.layout import read_table
from ..tables.schema import Schema
from ..tables.windows import timing
from ..tables.words import fold_name
from .link import Credential, Link
from .wire import (
    MOST_CELLS,
    Parcel,
    Reading,
    Receipt,
    as_table,
    canonical,
    digest,
    readings_topic,
    receipts_topic,
    sent_columns,
)

_REPEAT_SECONDS = 1.0
_MOST_WAITING = 100_000


def deliver(credential: Credential, parcels: Iterable[Parcel], patience: float, host: str | None = None) -> int:
    """Gives the number of readings, all of which are then on the site's disk."""
    name, count = credential.address.name, 0
    with closing(Link(credential, receipts_topic(name), host)) as link:
        for parcel in _accounted(parcels):
            receipt = _exchange(link, readings_topic(name), parcel.model_dump_json().encode(), patience)
            if receipt is None:
                cause = "its collector is silent" if link.ready else link.trouble or "no connection"
                raise UnavailableError(
                    f"The site at {link} took nothing for {patience:g} s ({cause}). It has the {count:,} readings so "
                    "far. Start its broker and collector, and send again: nothing is stored twice."
                )
            if receipt.refusal is not None:
                raise DataError(f"The site refused readings of {parcel.recording}. {receipt.refusal}")
            count += len(parcel.readings)
    return count


def _accounted(parcels: Iterable[Parcel]) -> Iterator[Parcel]:
    """Adds to a fault in the input how far the delivery got."""
    count = 0
    try:
        for parcel in parcels:
            yield parcel
            count += len(parcel.readings)
    except DataError as error:
        raise DataError(f"{error} The site has the first {count:,} readings, and none after them.") from None


def _exchange(link: Link, topic: str, payload: bytes, patience: float) -> Receipt | None:
    due, wait, expected = time.monotonic(), _REPEAT_SECONDS, digest(payload)
    deadline = due + patience
    while (now := time.monotonic()) < deadline:
        if link.ready and now >= due:
            link.send(topic, payload)
            due, wait = now + wait, min(2 * wait, 16 * _REPEAT_SECONDS)
        for message in link.poll():
            try:
                receipt = Receipt.model_validate_json(message.payload)
            except ValidationError:
                raise DataError("The site's receipt is not in format 1. Upgrade Hedgerow on this device.") from None
            if receipt.digest == expected:
                return receipt
    return None


def replay(files: Sequence[Path], schema: Schema, dialect: Dialect, speed: float | None = None) -> Iterator[Parcel]:
    """Each file is a recording of its own name. With a `speed`, readings are paced by their times."""
    clock, _ = timing(schema)
    for recording, file in zip(site_names([file.stem for file in files], "recording"), files, strict=True):
        readings = canonical(
            read_table(file, schema, schema.needed(clock, schema.patient, schema.site), dialect), schema
        )
        times = readings[clock].cast(pl.Float64).cum_max()
        due, first = time.monotonic() + (times - times[0]) / (speed or float("inf")), 0
        while first < len(readings):
            time.sleep(max(0, due[first] - time.monotonic()))
            last = min(first + _parcel_size(schema), max(first + 1, due.search_sorted(time.monotonic(), "right")))
            yield _parcel(recording, first, readings[first:last])
            first = last


def stream(lines: Iterable[bytes], recording: str, schema: Schema, dialect: Dialect) -> Iterator[Parcel]:
    """One JSON object a line. What has come while a parcel was on its way makes the next one."""
    waiting: Queue[bytes | None] = Queue(_MOST_WAITING)

    def listen() -> None:
        try:
            for line in lines:
                if line.strip():
                    waiting.put(line)
        finally:
            waiting.put(None)

    Thread(target=listen, daemon=True).start()
    first, names = 0, {fold_name(name): name for name in sent_columns(schema)}
    while (line := waiting.get()) is not None:
        batch = [line]
        while len(batch) < _parcel_size(schema) and not waiting.empty():
            if (line := waiting.get()) is None:
                waiting.put(None)
                break
            batch.append(line)
        readings = [_reading(line, number, names, schema) for number, line in enumerate(batch, first + 1)]
        yield _parcel(recording, first, canonical(as_table("the stream", first, readings, schema, dialect), schema))
        first += len(batch)


def _reading(line: bytes, number: int, names: dict[str, str], schema: Schema) -> Reading:
    try:
        values = {fold_name(key): value for key, value in json.loads(line).items()}
    except ValueError, AttributeError, RecursionError:
        raise DataError(f"the stream, row {number} is not a JSON object. Send one object on each line.") from None
    if absent := [name for key, name in names.items() if key not in values and name != schema.label]:
        raise DataError(f"the stream, row {number} has no {absent[0]}. Send null for a value that is missing.")
    return {name: None if values.get(key) is None else str(values[key]) for key, name in names.items()}


def _parcel_size(schema: Schema) -> int:
    return max(1, MOST_CELLS // len(sent_columns(schema)))


def _parcel(recording: str, first: int, readings: pl.DataFrame) -> Parcel:
    try:
        return Parcel(recording=recording, first=first, readings=readings.to_dicts())
    except ValidationError as error:
        problem = error.errors()[0]
        raise DataError(
            f"The recording {recording!r} cannot be sent. Its {problem['loc'][0]}: {problem['msg']}."
        ) from None
