"""Run folders written by hand, a reader of HTML, and the commands of a page of the manual."""

import json
import os
import re
import shlex
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

from hedgerow.core.catalogue import Catalogue
from hedgerow.core.results import RoundMetrics, SiteMetrics, Summary
from hedgerow.runtime.configure import configure
from hedgerow.runtime.run import public_config

from . import ROOT, hedgerow


def write_run(path, *overrides, accuracies=(0.5, 0.9), sites=None, finished=True, **figures):
    """A run's public files, with these figures in place of training."""
    path, sites = Path(path), sites or {"a": SiteMetrics(status="used", weight=1)}
    path.mkdir(parents=True)
    (path / "config.yaml").write_bytes(public_config(configure(overrides, Catalogue())))
    shared = {"attack_success": None, "epsilon": None, "loss": 0.5} | figures
    costs = {"rejected": 0, "seconds": 1, "ledger_seconds": 0.1, "gas": 30_000, "artifact_bytes": 2000}
    rows = [
        RoundMetrics(round=number, calibration=number == 1, accuracy=accuracy, sites=sites, **costs, **shared)
        for number, accuracy in enumerate(accuracies, 1)
    ]
    (path / "metrics.jsonl").write_text("".join(row.model_dump_json() + "\n" for row in rows))
    if finished:
        best = max((value for value in accuracies if value is not None), default=None)
        record = {"model_cid": "bafk", "head": "ab", "chain_id": 1, "contract": "0x0", "delta": None}
        summary = Summary(rounds=len(rows), accuracy=accuracies[-1], best_accuracy=best, **record, **shared)
        (path / "summary.json").write_text(summary.model_dump_json())
    return path


def edit_json(path, change):
    path.write_text(json.dumps(change(json.loads(path.read_text()))))


class Page(HTMLParser):
    """The text and the tags of an HTML file."""

    def __init__(self, path):
        super().__init__()
        self.tags, self._words = [], []
        self.feed(Path(path).read_text())
        self.text = " ".join(self._words)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.lasttag != "style":
            self._words += data.split()

    def count(self, tag, kind=None):
        return sum(name == tag and kind in (None, attributes.get("class")) for name, attributes in self.tags)


def follow(capsys, name):
    """Run each command of docs/`name`, which must succeed. Gives all that they print."""
    printed = []
    for block in re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / name).read_text(), re.DOTALL):
        for program, *arguments in map(shlex.split, block.splitlines()):
            if program == "cd":
                os.chdir(*arguments)
                continue
            if program == "python":
                done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)
                code, text = done.returncode, done.stdout + done.stderr
            else:
                code, text = hedgerow(capsys, *arguments)
            assert code == 0, (arguments, text)
            printed.append(text)
    return "\n".join(printed)
