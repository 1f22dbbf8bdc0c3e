"""From `data.path` to files, and from files or values to the names of sites."""

import glob
import logging
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from hashlib import blake2b
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ..core.errors import DataError, SettingError

Word = Annotated[str, Field(coerce_numbers_to_str=True)]
"""A name that Hydra may have taken for a number, such as that of the folder 2024."""
Paths = Word | list[Word]
"""A file, a folder or a pattern, or a list of those."""
_CLUTTER = re.compile(r"(\.|~\$|__macosx$|thumbs\.db$|desktop\.ini$|(readme|licen[cs]e)\b|.*\.(ya?ml|md)$)", re.I)
log = logging.getLogger("hedgerow")


def expand(paths: Paths | None) -> list[Path]:
    """Everything that `paths` names, once each."""
    if not paths:
        raise SettingError("data.path is not set. Add data.path=FILE or data.path=FOLDER.")
    found: dict[Path, Path] = {}
    for text in [paths] if isinstance(paths, str) else paths:
        path = Path(text).expanduser()
        matches = [path] if path.exists() else [Path(match) for match in sorted(glob.glob(str(path)))]  # noqa: PTH207
        if not matches:
            raise DataError(f"{text} does not exist. Give a file, a folder or a pattern such as 'data/*.csv'.")
        found |= {match.resolve(): match for match in matches}
    return list(found.values())


def require_new(path: Path | None) -> None:
    if path and path.exists():
        raise SettingError(f"{path} exists already, and is never overwritten. Choose another name.")


def children(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The folders and the files with these suffixes. Notes and system files are passed over, others with a warning."""
    visible = [path for path in sorted(folder.iterdir()) if not _CLUTTER.match(path.name)]
    kept = [path for path in visible if path.suffix.lower() in suffixes or path.is_dir()]
    if others := sorted(set(visible).difference(kept)):
        more = f", nor are {len(others) - 1} more there" if len(others) > 1 else ""
        log.warning(f"{others[0]} is not read{more}: not a known kind of data file.")
    return kept


def files_under(paths: Iterable[Path], suffixes: Collection[str]) -> list[Path]:
    """The files among `paths`, and those at any depth in the folders among them."""
    files = []
    for path in paths:
        if not (found := files_under(children(path, suffixes), suffixes) if path.is_dir() else [path]):
            raise DataError(f"{path} holds no data file ({' '.join(filter(None, suffixes))}). Fill or remove it.")
        files += found
    return files


def entries(paths: Paths | None, suffixes: Collection[str]) -> list[Path]:
    """What `paths` names; for one folder, what is in it."""
    found = expand(paths)
    return (children(found[0], suffixes) or found) if len(found) == 1 and found[0].is_dir() else found


def site_names(texts: Sequence[str], kind: str = "site") -> list[str]:
    """A distinct name for each text, fit for the ledger. Names are public."""
    names: dict[str, str] = {}
    for text in texts:
        plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
        name = re.sub(r"[^A-Za-z0-9_.]+", "-", plain).strip("-_.")[:64]
        name = name or f"{kind}-{blake2b(text.encode(errors='replace'), digest_size=3).hexdigest()}"
        if name in names:
            raise DataError(f"{names[name]!r} and {text!r} would both be the {kind} {name}. Rename one.")
        names[name] = text
    return list(names)


def as_sites(paths: Sequence[Path]) -> dict[str, Path]:
    """Each file or folder under its own name, or under that of its folder if all are named alike."""
    texts = [path.resolve().name if path.is_dir() else path.stem for path in paths]
    if len(paths) > len(set(texts)) == 1:
        texts = [path.resolve().parent.name for path in paths]
    return dict(zip(site_names(texts), paths, strict=True))
