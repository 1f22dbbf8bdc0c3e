import json
import subprocess

from hedgerow.contracts.build import ARTIFACT, SOURCE, compiled
from support import ROOT
from support.services import npm_program


def test_the_shipped_artifact_is_a_fresh_compile():
    npm_program("solcjs")
    assert compiled(ROOT / "tools" / "solc") == json.loads(ARTIFACT.read_bytes())


def test_solhint_has_no_complaint():
    command = [npm_program("solhint"), "--disc", "--noPoster", "--max-warnings=0", SOURCE.name]
    done = subprocess.run(command, cwd=SOURCE.parent, capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip()) == (0, ""), done.stderr
