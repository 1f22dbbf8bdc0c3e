"""`hedgerow compose`."""

import os
import re
import shlex
from argparse import Namespace

from ..core.errors import SettingError
from ..runtime.deployment import stack
from ..runtime.deployment.compose import compose_file
from .progress import display


def _overrides() -> list[str]:
    try:
        return shlex.split(os.environ.get("HEDGEROW_OVERRIDES", ""))
    except ValueError as error:
        raise SettingError(f"HEDGEROW_OVERRIDES cannot be split into words: {error}.") from None


def file(options: Namespace) -> None:
    print(compose_file(options.sites, gpu=options.gpu), end="")


def setup(options: Namespace) -> None:
    if not (ids := re.fullmatch(r"(\d+):(\d+)", options.owner)):
        raise SettingError(f"{options.owner} is not a user and a group. Set HEDGEROW_USER=$(id -u):$(id -g).")
    stack.set_up(_overrides(), (int(ids[1]), int(ids[2])))
    print("Keys, certificates and data are in place.")


def coordinate(options: Namespace) -> int:
    with display() as shown:
        folder, findings = stack.coordinate(_overrides(), shown.observer)
    on_host = f"runs/{folder.path.name}"
    print(f"{findings.verdict.upper()}: {findings.failure or f'{findings.replayed} rounds replayed'}")
    print(f"The run is in {on_host}, with report.html. Stop the stack with Ctrl-C. To check the run without it:")
    print(f"  hedgerow verify {on_host}/record.zip --key {on_host}.private/consortium.key")
    return 1 if findings.failure else 0
