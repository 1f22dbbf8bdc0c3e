"""When two spellings mean the same."""

import re
import unicodedata

MISSING = ("?", "na", "n/a", "#n/a", "nan", "null")
"""Marks that mean "no value" in every table, beside an empty cell."""
_DECIMAL = re.compile(r"(-?\d+)[.,](\d*?)0*")


def fold(text: str) -> str:
    """`text` without what differs between typists: letter case, spacing, Unicode form, and the 0 of `1.0`."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    if number := _DECIMAL.fullmatch(text):
        return f"{number[1]}.{number[2]}".rstrip(".")
    return text


def fold_name(name: str) -> str:
    """As `fold`, for a column's name, in which `_` is a space."""
    return fold(name.replace("_", " "))


def is_numeral(text: str | None) -> bool:
    return bool(re.fullmatch(r"[-+]?[.,]?\d[\d.,]*", text or ""))


def shown(text: object) -> str:
    """A cell for a message: quoted, short, and without anything that a terminal would act on."""
    whole = "" if text is None else str(text)
    return repr(whole if len(whole) <= 40 else f"{whole[:37]}...")
