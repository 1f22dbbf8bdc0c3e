import runpy
import shutil

import pytest
from hedgerow.data.devices.gateway import find_mosquitto
from support import ROOT


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """The made-up files of the manual. Tests only read them."""
    folder = tmp_path_factory.mktemp("samples")
    runpy.run_path(str(ROOT / "examples" / "sample_files.py"))["main"](folder)
    return folder


@pytest.fixture
def examples(tmp_path):
    return shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("runs"))


@pytest.fixture(scope="session")
def mosquitto():
    if not find_mosquitto():
        pytest.skip("Mosquitto is missing. Install it with `apt-get install mosquitto`.")
