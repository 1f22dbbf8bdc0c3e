"""Helpers for tests."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent
SHARED = ROOT.parent / "shared" / "data"


def shared(name):
    """The path of a real data set; skips the test where there is none."""
    if not (SHARED / name).exists():
        pytest.skip(f"../shared/data/{name} is not here")
    return SHARED / name


def train(*overrides, out="run"):
    """A quick run in this process. Gives its summary."""
    from hedgerow.runtime.lifecycle import run

    return run(["rounds=3", "sites=4", *overrides, f"out={out}"])


def hedgerow(capsys, *arguments):
    """The command line, in this process. Gives the exit code and everything printed."""
    from hedgerow.cli.main import main

    capsys.readouterr()
    code = main([str(argument) for argument in arguments])
    return code, "".join(capsys.readouterr())
