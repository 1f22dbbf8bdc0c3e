"""`hedgerow schema`."""

import sys
from argparse import Namespace
from pathlib import Path

from ..core.files import write_atomically
from ..data.places import require_new
from ..data.tables.draft import REVIEW, draft
from ..data.tables.grid import Dialect


def dialect_of(options: Namespace) -> Dialect:
    return Dialect(options.encoding, options.sheet, options.decimal, options.dates)


def emit(content: bytes, out: Path | None, what: str) -> None:
    """To a file that only its owner can read, or else to standard output."""
    if out:
        write_atomically(out, content, private=True)
        print(f"Wrote {what} to {out}")
    else:
        sys.stdout.buffer.write(content)


def schema(options: Namespace) -> None:
    roles = {role: getattr(options, role) for role in ("label", "patient", "site", "time")}
    require_new(options.out)
    emit(draft(options.file, roles, dialect_of(options), header=options.header).encode(), options.out, "a draft")
    if options.out or not sys.stdout.isatty():
        print(REVIEW, file=sys.stderr)
