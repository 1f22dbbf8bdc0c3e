"""Waiting for a service that is down, and naming it without its credentials."""

import time
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from ..core.errors import SettingError, UnavailableError


def patiently[T](action: Callable[[], T], seconds: float) -> T:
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


def split_url(url: str, setting: str, usual_port: int) -> SplitResult:
    """The parts of an HTTP URL that the user gave for `setting`."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts
    shown = url.rpartition("@")[2]
    raise SettingError(f"{setting}={shown} is not a URL. Write it like http://127.0.0.1:{usual_port}.")


def public_url(url: str) -> str:
    """`url` without its user, password, path or query, any of which may be a secret."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
