"""Seconds from a file to a model's inputs, beside the plainest fast code that gives the same inputs from a clean file.

The plain code is told each file's separator and types, and checks nothing.

    python -m benchmarks.reading [LARGE_ROWS]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from hedgerow.data.images import images
from hedgerow.data.medmnist import medmnist
from hedgerow.data.sensor import sensor
from hedgerow.data.table import table
from hedgerow.runtime.lifecycle import run
from hedgerow.runtime.predict import Predictor, as_csv
from PIL import Image

from .real_data import write_folders

NUMBERS, WARDS = [f"x{at}" for at in range(8)], ["a", "b", "c"]
COLUMNS = "".join(f"  {name}: {{type: number, range: [0, 100]}}\n" for name in NUMBERS)
COLUMNS = f"label: y\ncolumns:\n  y: {{type: category, values: [0, 1]}}\n{COLUMNS}"
TABLE = COLUMNS + "  ward: {type: category, values: [a, b, c]}\n  day: {type: date, range: [1970-01-01, 2030-01-01]}\n"
SENSOR = "time: time\nwindow: {seconds: 2, step: 1}\n" + COLUMNS + "  time: text\n"
DAYS = (date(2030, 1, 1) - date(1970, 1, 1)).days
EUROPEAN: dict[str, Any] = {"separator": ";", "decimal_comma": True}
READ_CSV = partial(pl.read_csv, try_parse_dates=True)
FORMATS: dict[str, tuple[Callable[..., Any], Callable[..., pl.DataFrame]]] = {
    "plain.csv": (pl.DataFrame.write_csv, READ_CSV),
    "quoted.csv": (partial(pl.DataFrame.write_csv, quote_style="non_numeric"), READ_CSV),
    "european.csv": (
        partial(pl.DataFrame.write_csv, date_format="%d.%m.%Y", **EUROPEAN),
        lambda file: pl.read_csv(file, **EUROPEAN).with_columns(pl.col.day.str.to_date("%d.%m.%Y")),
    ),
    "plain.tsv": (partial(pl.DataFrame.write_csv, separator="\t"), partial(READ_CSV, separator="\t")),
    "table.parquet": (pl.DataFrame.write_parquet, pl.read_parquet),
    "book.xlsx": (pl.DataFrame.write_excel, pl.read_excel),
}


def rows(count: int) -> pl.DataFrame:
    chance = np.random.default_rng(0)
    numbers = {name: chance.uniform(0, 100, count).round(2) for name in NUMBERS}
    days = pl.Series(chance.integers(15_000, 19_000, count)).cast(pl.Date)
    return pl.DataFrame(
        {"y": chance.integers(0, 2, count), **numbers, "ward": chance.choice(WARDS, count), "day": days}
    )


def plain_inputs(frame: pl.DataFrame) -> torch.Tensor:
    def ranged(value: pl.Expr) -> list[pl.Expr]:
        return [(value.clip(0, 1) * 2 - 1).fill_null(0), value.is_null()]

    parts = [part for name in NUMBERS for part in ranged(pl.col(name) / 100)]
    parts += [*(pl.col.ward == ward for ward in WARDS), *ranged(pl.col.day.cast(pl.Int32) / DAYS)]
    columns = (part.cast(pl.Float32).alias(str(at)) for at, part in enumerate(parts))
    return torch.from_numpy(frame.select(columns).to_numpy(order="c", writable=True))


def plain_windows(file: str) -> torch.Tensor:
    scaled = [pl.col(name) / 50 - 1 for name in NUMBERS]
    parts = [part for x in scaled for part in (x.mean(), x.std(ddof=0), x.min(), x.max(), x.is_null().mean())]
    frame = pl.read_csv(file).with_columns((pl.col.time * 1000).round().cast(pl.Int64))
    windows = frame.group_by_dynamic("time", every="1000i", period="2000i")
    return windows.agg(part.alias(str(at)) for at, part in enumerate(parts)).drop("time").to_torch(dtype=pl.Float32)


def plain_images(folder: str) -> torch.Tensor:
    files = sorted(Path(folder).glob("train/*/*"), key=lambda file: int(file.stem))
    return torch.from_numpy(np.stack([np.asarray(Image.open(file)) for file in files])).permute(0, 3, 1, 2).contiguous()


def plain_arrays(file: str) -> torch.Tensor:
    with np.load(file) as arrays:
        return torch.from_numpy(arrays["train_images"]).permute(0, 3, 1, 2).contiguous()


def plain_predictions(predictor: Predictor, file: str) -> bytes:
    with torch.no_grad():
        chances = predictor.network.module(plain_inputs(READ_CSV(file)).to(predictor.network.device)).softmax(1).cpu()
    frame = pl.DataFrame(chances.double().numpy().round(4), ["p(0)", "p(1)"])
    return frame.with_columns(prediction=chances.argmax(1).numpy()).write_csv().encode()


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """The best of up to five goes within two seconds, and the result."""
    seconds: list[float] = []
    while len(seconds) < 5 and sum(seconds) < 2:
        start, result = time.perf_counter(), work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def compare(
    name: str, count: int, peer: str, ours: Callable[[], Any], theirs: Callable[[], Any], view: Callable[..., Any]
) -> None:
    """Fails unless our result, seen through `view`, is the peer's."""
    (mine, found), (plain, expected) = timed(ours), timed(theirs)
    torch.testing.assert_close(view(found), view(expected), atol=2e-4, rtol=0)
    print(f"| {name} | {count:,} | {mine:.3f} | {plain:.3f} ({peer}) | {mine / plain:.1f} |", flush=True)


def inputs(result: Any) -> torch.Tensor:
    return result if isinstance(result, torch.Tensor) else result.train.inputs


def chances(text: bytes) -> torch.Tensor:
    return pl.read_csv(text)["p(1)"].to_torch()


def tables(count: int, predictor: Predictor) -> None:
    frame = rows(count)
    for file, (write, read) in FORMATS.items():
        write(part := frame.head(max(1000, count // 20)) if file.endswith(".xlsx") else frame, file)
        ours = partial(table, path=file, schema="table.yaml")
        compare(file, len(part), "polars", ours, lambda read=read, file=file: plain_inputs(read(file)), inputs)
    frame.drop("ward", "day").with_columns(time=pl.int_range(count) / 20).write_csv("readings.csv")
    ours = partial(sensor, path="readings.csv", schema="sensor.yaml")
    compare("readings.csv", count, "polars", ours, partial(plain_windows, "readings.csv"), inputs)
    plain = partial(plain_predictions, predictor, "plain.csv")
    compare("predict", count, "polars, torch", lambda: as_csv(predictor([Path("plain.csv")])), plain, chances)


def pictures(count: int) -> None:
    chance, arrays, file, folder = np.random.default_rng(0), {}, f"{count}.npz", str(count)
    for split, size in (("train", count), ("val", 2), ("test", 2)):
        arrays[f"{split}_images"] = chance.integers(0, 256, (size, 28, 28, 3), np.uint8)
        arrays[f"{split}_labels"] = np.arange(size) % 2
    np.savez_compressed(file, **arrays)
    write_folders(Path(file), Path(folder))
    compare("images.npz", count, "numpy", partial(medmnist, path=file), partial(plain_arrays, file), inputs)
    compare("PNG folders", count, "Pillow", partial(images, path=folder), partial(plain_images, folder), inputs)


def main(large: int = 1_000_000) -> None:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        Path("table.yaml").write_text(TABLE)
        Path("sensor.yaml").write_text(SENSOR)
        rows(400).write_csv("train.csv")
        run(["data=table", "data.path=train.csv", "data.schema=table.yaml", "rounds=2", "sites=4", "out=run"])
        print("| Input | Rows or images | Hedgerow, s | Plain code, s | Ratio |\n|---|---|---|---|---|")
        for count in (1000, large):
            tables(count, Predictor.load(Path("run")))
        for count in (100, max(200, large // 100)):
            pictures(count)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
