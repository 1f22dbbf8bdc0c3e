"""Each command, and how a run grows with its sites, rounds and weights: `python -m benchmarks.commands`."""

import contextlib
import tempfile
from pathlib import Path

from hedgerow.core.results import read_metrics

from .sweeps import markdown
from .timing import HEDGEROW, duration, watched

COMMANDS = [
    "--help",
    "list",
    "plan experiment=demo",
    "run experiment=demo out=demo",
    "resume demo",
    "verify demo",
    "report demo",
    "ledger show demo",
    "run -m strategy=guarded,median seed=0,1 out=sweep",
]
BASE = "data=digits model=mlp privacy=none personalization=none ledger.keep=final rounds=20"
GROWTH = ["", "rounds=200", "sites=100", "model.hidden=[640]", "model.hidden=[6400]"]


def commands() -> str:
    rows = [(f"`hedgerow {text}`", duration([watched([HEDGEROW, *text.split()]).seconds])) for text in COMMANDS]
    return markdown([("Command", "Time"), *rows])


def growth() -> str:
    rows: list[tuple[object, ...]] = [("Change", "Whole run", "One round", "Peak MB")]
    for number, change in enumerate(GROWTH):
        usage = watched([HEDGEROW, "run", *BASE.split(), *change.split(), f"out={number}"], memory=True)
        rounds = [row.seconds for row in read_metrics(Path(str(number), "metrics.jsonl"))]
        label = f"`{change}`" if change else "None"
        rows.append((label, duration([usage.seconds]), duration(rounds), round(usage.peak_bytes / 1e6)))
    return markdown(rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        print(commands(), flush=True)
        print(growth())


if __name__ == "__main__":
    main()
