"""The commands of docs/own-data.md and docs/devices.md."""

import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import polars as pl
from hedgerow.core.folders import RunFolder
from hedgerow.data.table import table
from hedgerow.runtime.consortium import pooled_scores
from support import ROOT, hedgerow
from support.pages import follow

from benchmarks.real_data import free_port


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / name).read_text(), re.DOTALL)


def test_own_data(capsys, examples):
    printed = follow(capsys, "own-data.md")
    assert "ε = 8.00" in printed
    assert "file,row,input patient,prediction,p(admitted),p(home)" in printed
    scores = pooled_scores(RunFolder(Path("runs/clinics")))["global"]
    assert scores.accuracy > 0.75
    assert f"accuracy {scores.accuracy:.1%}" in printed
    assert not any(str(scores.accuracy) in file.read_text() for file in Path("runs/clinics").glob("*.json*"))
    Path("shown.yaml").write_text(*blocks("own-data.md", "yaml"))
    assert table(path="samples/clinics", schema="shown.yaml").spec.outputs == ("home", "admitted")


def test_devices(capsys, examples, mosquitto):
    script = "".join(blocks("devices.md", "sh")).replace("8883", str(free_port()))
    with ExitStack() as stack:
        for program, *arguments in map(shlex.split, script.splitlines()):
            if program == "python":
                subprocess.run([sys.executable, *arguments], check=True)
            elif arguments[-1] == "&":
                command = [sys.executable, "-m", "hedgerow.cli.main", *arguments[:-1]]
                stack.callback(stack.enter_context(subprocess.Popen(command)).terminate)
            else:
                code, printed = hedgerow(capsys, *arguments)
                assert code == 0, printed
    assert len(pl.read_parquet("sites/east/*")) == 960
    assert pl.read_csv("windows.csv")["prediction"].n_unique() == 4
