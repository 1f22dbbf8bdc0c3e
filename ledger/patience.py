"""Waiting for a service that is down, and naming it without its credentials."""

import time
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import urlsplit

from ..core.errors import UnavailableError

T = TypeVar("T")


def patiently(action: Callable[[], T], seconds: float) -> T:
    """Repeat `action`, with growing pauses, while it is unavailable and `seconds` have not passed."""
    deadline, pause = time.monotonic() + seconds, 0.1
    while True:
        try:
            return action()
        except UnavailableError:
            if time.monotonic() + pause > deadline:
                raise
        time.sleep(pause)
        pause = min(2 * pause, 10)


def public_url(url: str) -> str:
    """`url` without its user, password, path or query, any of which may be a secret."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
