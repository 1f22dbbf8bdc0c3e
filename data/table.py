"""`data=table`: one row a record, in CSV, TSV, Excel or Parquet files."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from ..conf.schema import Spec
from ..core.errors import DataError
from .places import Paths, Word, as_sites, entries, expand, files_under, site_names
from .records import Dataset, Records, joined, patient_ids
from .tables.encoding import Floats, identifiers, inputs_of, labels_of
from .tables.grid import SUFFIXES, DateOrder, Decimal, Dialect
from .tables.layout import read_table
from .tables.schema import Category, Schema, read_schema

Unlabelled = Literal["refuse", "skip"]
Reader = Callable[[Path, bool], dict[str, Records]]
"""The records of one file: by site if asked, or else under the one key ""."""


def table(
    *,
    path: Paths | None = None,
    schema: str | None = None,
    test: Paths | None = None,
    val: Paths | None = None,
    pool: bool = False,
    local_ids: bool = False,
    unlabelled: Unlabelled = "refuse",
    encoding: str = Dialect.encoding,
    sheet: Word | None = None,
    decimal: Decimal | None = None,
    dates: DateOrder | None = None,
) -> Dataset:
    """Sites come from the schema's site column, or else each file or folder is one.

    A single file, or anything with `pool`, is one pool. `test` and `val` are the coordinator's own files.
    With `local_ids`, one identifier at two sites, or in those files, stands for two people.
    """
    found = entries(path, SUFFIXES)
    agreed, dialect = read_schema(schema), Dialect(encoding, sheet, decimal, dates)

    def read(file: Path, by_site: bool) -> dict[str, Records]:
        site = agreed.site if by_site else None
        cells = read_table(file, agreed, agreed.needed(agreed.label, agreed.patient, site), dialect)
        inputs = inputs_of(cells, agreed)
        labels, known = labels_of(cells, agreed, skip=unlabelled == "skip")
        patients, sites = (identifiers(cells, agreed, name) if name else None for name in (agreed.patient, site))
        return records_of(inputs, labels, known, patients, sites)

    spec = spec_of(agreed, "table", agreed.width, "patient" if agreed.patient else "record")
    dataset = gather(spec, read, found, agreed.site is not None, pool, val, test)
    return dataset if local_ids else dataset.apart()


def records_of(
    inputs: Floats, labels: NDArray[Any], known: NDArray[np.bool_], patients: pl.Series | None, sites: pl.Series | None
) -> dict[str, Records]:
    """The rows with a `known` label, as a `Reader` gives them."""
    ids = None
    if patients is not None:
        distinct = patients.unique()
        ids = patients.replace_strict(distinct, pl.Series(patient_ids(distinct.to_list()).numpy())).to_torch()
    records = Records(torch.from_numpy(inputs), torch.from_numpy(labels), ids)
    if sites is None:
        return {"": records if known.all() else records[torch.from_numpy(known)]}
    groups = sites.to_frame("site").with_row_index().filter(known).group_by("site").agg("index")
    return {site: records[torch.tensor(rows)] for site, rows in groups.iter_rows()}


def spec_of(schema: Schema, reader: str, width: int, unit: Literal["record", "patient", "recording"]) -> Spec:
    target = schema.target
    return Spec(
        shape=(width,),
        outputs=tuple(value.name for value in target.values) if isinstance(target, Category) else (target.name,),
        target="class" if isinstance(target, Category) else "number",
        unit=unit,
        preprocessing={"reader": reader, "schema": schema.public()},
    )


def gather(
    spec: Spec,
    read: Reader,
    found: Sequence[Path],
    site_column: bool,
    pool: bool,
    val: Paths | None,
    test: Paths | None,
) -> Dataset:
    """Read every file. Refuses one that is both trained on and evaluated on."""
    kept = {name: files_under(expand(paths), SUFFIXES) for name, paths in (("val", val), ("test", test)) if paths}
    reserved = {file.resolve() for files in kept.values() for file in files}

    def training(paths: Sequence[Path]) -> list[Path]:
        files = files_under(paths, SUFFIXES)
        if both := [file for file in files if file.resolve() in reserved]:
            raise DataError(f"{both[0]} is under data.path and is also to evaluate on. Keep it apart.")
        return files

    def pooled(files: Sequence[Path]) -> Records:
        return joined([read(file, False)[""] for file in files])

    train: Records | Mapping[str, Records]
    if site_column and not pool:
        parts = [read(file, True) for file in training(found)]
        sites = sorted({site for part in parts for site in part})
        shares = (joined([part[site] for part in parts if site in part]) for site in sites)
        train = dict(zip(site_names(sites), shares, strict=True))
    elif pool or len(found) == 1:
        train = pooled(training(found))
    else:
        train = {name: pooled(training([place])) for name, place in as_sites(found).items()}
    splits = {name: pooled(files) for name, files in kept.items()}
    return Dataset(spec, train, splits.get("val"), splits.get("test"))
