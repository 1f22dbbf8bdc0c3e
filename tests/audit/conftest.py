import shutil
from pathlib import Path

import pytest
from hedgerow.client import site
from hedgerow.client.scrutiny import scrutinise
from support import train


@pytest.fixture(scope="session")
def honest(tmp_path_factory):
    """A finished run, and the arguments of each check that its sites made, by site and last round."""
    path, checks = tmp_path_factory.mktemp("honest") / "run", {}

    def overheard(request, name, trust, known):
        checks[name, request.links.last] = request, name, trust, known
        return scrutinise(request, name, trust, known)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(site, "scrutinise", overheard)
        train("rounds=4", "sites=7", "strategy=multi_krum", "train.average=0", "personalization=none", out=path)
    return path, checks


@pytest.fixture
def original(honest):
    """The folder of that run. Tests leave it as it is."""
    return honest[0]


@pytest.fixture
def run(original):
    """A copy of it without the private folder, as an auditor gets it."""
    return Path(shutil.copytree(original, "run"))
