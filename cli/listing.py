"""`hedgerow list`."""

from argparse import Namespace
from pathlib import Path

from ..core.catalogue import GROUPS, Catalogue
from .text import table


def _description(file: Path) -> str:
    """A part describes itself in the first comment of its YAML file."""
    comments = (
        line[1:].strip() for line in file.read_text("utf-8-sig", "replace").splitlines() if line.startswith("#")
    )
    return next((comment for comment in comments if not comment.startswith("@package")), "")


def parts(options: Namespace) -> None:
    catalogue = Catalogue(Path.cwd())
    for group in GROUPS:
        rows = [(f"  {name}", _description(file)) for name, file in sorted(catalogue.files(group).items())]
        print(f"{group}=\n{table(rows)}")
