"""From run folders to files. This is the Python API behind `hedgerow report`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import SettingError
from ..core.files import write_atomically
from .render import render
from .runs import Result, find_runs
from .single import run_page
from .study import Study
from .tables import Table, as_csv, heat_maps, overview

MOST_PANELS = 40


@dataclass(frozen=True)
class Published:
    files: list[Path]
    tables: list[Table]
    unfinished: list[str]


def page_path(path: Path) -> Path:
    """A page replaces whatever is at its path, so only a name that is plainly a page's will do."""
    if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
        raise SettingError(f"{path} is not the name of an HTML file. Give one such as report.html.")
    return path


def publish(paths: Sequence[Path], out: Path | None = None) -> Published:
    """The page of one run; for several runs or a sweep folder, a comparison with a CSV file beside it."""
    results = [Result.read(folder) for folder in find_runs(paths)]
    study = Study(results)
    unfinished = [str(result.folder.path) for result in study.unfinished]
    summary = [overview(study)] if study.groups else []
    if len(results) == 1 and results[0].folder.path in paths:
        write_atomically(page := page_path(out or results[0].folder.report), run_page(results[0]))
        return Published([page], summary, unfinished)
    page = page_path(out or (paths[0] / "report.html" if len(paths) == 1 else Path("comparison.html")))
    maps = [table for matrix in study.matrices for table in heat_maps(study, matrix)]
    write_atomically(page, render("study", study=study, summary=summary, maps=maps, most=MOST_PANELS))
    write_atomically(sheet := page.with_suffix(".csv"), as_csv(study))
    return Published([page, sheet], summary + maps, unfinished)
