"""`hedgerow run` and `hedgerow resume`."""

import shlex
import sys
from argparse import Namespace

from ..core.errors import HedgerowError
from ..core.folders import RunFolder
from ..core.results import Summary
from ..report.runs import Result
from ..runtime import lifecycle
from ..runtime.consortium import pooled_scores
from ..runtime.sweep import Sweep
from .progress import display
from .text import table


def run(options: Namespace) -> int:
    if options.multirun:
        return _sweep(Sweep.of(options.overrides))
    with display() as shown:
        summary = lifecycle.run(options.overrides, shown.observer)
    if shown.folder:
        print_summary(summary, shown.folder)
    return 0


def resume(options: Namespace) -> None:
    with display() as shown:
        summary = lifecycle.resume(options.path, shown.observer)
    print_summary(summary, RunFolder(options.path))


def _figures(summary: Summary) -> list[tuple[str, str]]:
    rows = []
    if summary.accuracy is not None:
        rows.append(("Accuracy", f"{summary.accuracy:.1%}"))
    elif summary.loss is not None:
        rows.append(("Loss", f"{summary.loss:.4g}"))
    if summary.attack_success is not None:
        rows.append(("Attack success", f"{summary.attack_success:.1%}"))
    return [
        *rows,
        (
            "Privacy",
            "none" if summary.epsilon is None else f"ε = {summary.epsilon:.2f}, δ = {summary.delta:g}",
        ),
    ]


def _held_out(folder: RunFolder) -> list[tuple[str, str]]:
    """Shown here and written nowhere, since no ε covers them."""
    rows = []
    for model, scores in pooled_scores(folder).items():
        if scores.error is not None:
            figures = f"root mean square error {scores.error:.4g}"
        elif scores.accuracy is None:
            figures = "loss undefined" if scores.loss is None else f"loss {scores.loss:.4g}"
        else:
            balanced = "undefined" if scores.balanced_accuracy is None else f"{scores.balanced_accuracy:.1%}"
            figures = f"accuracy {scores.accuracy:.1%}, balanced {balanced}"
        rows.append((f"Held out, {model}", f"{figures} ({scores.records:,} records of the sites; private)"))
    return rows


def print_summary(summary: Summary, folder: RunFolder) -> None:
    rows = [
        *_figures(summary),
        *_held_out(folder),
        ("Model", str(folder.model)),
        ("Model CID", summary.model_cid),
        ("Head", summary.head),
    ]
    rows.append(("Private state", f"{folder.private} (keys and personal models: do not share)"))
    print(f"\nFinished {summary.rounds} rounds.\n{table(rows)}")
    key = " --key KEY_FILE" if Result.read(folder, summary).settings.ledger.key else ""
    print(f"\nNext:\n  hedgerow verify {shlex.quote(str(folder.path))}{key}")


def _sweep(sweep: Sweep) -> int:
    """One impossible combination does not stop the others."""
    failures = 0
    for number, job in enumerate(sweep.jobs, 1):
        print(f"[{number}/{len(sweep.jobs)}] {job.name}", end="  ", flush=True)
        try:
            print("  ".join(f"{name.lower()} {value}" for name, value in _figures(job.finish())), flush=True)
        except HedgerowError as error:
            failures += 1
            print(flush=True)
            print(f"hedgerow: {error}", file=sys.stderr)
    done = len(sweep.jobs) - failures
    print(f"\n{done} of {len(sweep.jobs)} runs finished.\n\nNext:\n  hedgerow report {shlex.quote(str(sweep.folder))}")
    return 1 if failures else 0
