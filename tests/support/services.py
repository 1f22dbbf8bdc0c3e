"""Ganache and Kubo for tests, on free loopback ports. Each has `.url`, `.stop(signal)` and `.start()`."""

import runpy

import pytest

from . import ROOT

_SERVICES = runpy.run_path(str(ROOT / "tools" / "services.py"))
Ganache, Kubo, free_port = _SERVICES["Ganache"], _SERVICES["Kubo"], _SERVICES["free_port"]


def installed(kind, folder):
    """A service of the test's own, to use in a `with`. Skips the test where its program is missing."""
    try:
        return kind(folder)
    except _SERVICES["ServiceError"] as error:
        pytest.skip(str(error))


def npm_program(name):
    """The path of a program that `make tools` gets from npm. Skips the test where it is missing."""
    if not (path := Ganache.program.with_name(name)).exists():
        pytest.skip(f"{name} is missing. Install {Ganache.installer}, then run `make tools`.")
    return path


@pytest.fixture(scope="session")
def ganache(tmp_path_factory):
    with installed(Ganache, tmp_path_factory.mktemp("ganache")) as service:
        yield service


@pytest.fixture(scope="session")
def kubo(tmp_path_factory):
    with installed(Kubo, tmp_path_factory.mktemp("kubo")) as service:
        yield service


@pytest.fixture(scope="session")
def on_services(ganache, kubo):
    """The overrides that put a run's record on them."""
    return ["ledger=ganache", f"ledger.rpc={ganache.url}", f"ledger.ipfs={kubo.url}"]
