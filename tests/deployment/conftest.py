import pytest
from hedgerow.audit.verify import verify
from hedgerow.ledger.sources import Source
from hedgerow.runtime.lifecycle import run
from safetensors.torch import load_file
from torch.testing import assert_close


class Reference:
    """A run without DP on the local runtime. It has personal state, and samples its sites."""

    overrides = ["data=digits", "personalization=fisher", "attack=none", "privacy=none", "fraction=0.75", "rounds=4"]

    def __init__(self, folder):
        run([*self.overrides, "sites=4", f"out={folder}"])
        self.folder = folder

    def check(self, folder, source=None):
        assert_close(load_file(folder / "model.safetensors"), load_file(self.folder / "model.safetensors"))
        for findings in (verify(source or Source(folder)), verify(Source(self.folder))):
            assert (findings.verdict, findings.replayed) == ("verified", 4)


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    return Reference(tmp_path_factory.mktemp("reference") / "run")
