"""Whole runs, each from its own command line, beside Flower's simulation: `python -m benchmarks.runs`.

With `--gpu`, the peer trains its sites in turn on the GPU instead, and Hedgerow runs plain, stacked and with graphs.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import torch
from hedgerow.core.catalogue import Catalogue
from hedgerow.core.folders import RunFolder
from hedgerow.core.results import read_metrics, read_summary
from hedgerow.models.network import Network
from hedgerow.runtime.configure import configure
from hedgerow.runtime.lifecycle import foresee

from .peer import Contest
from .plain import without_in_place
from .steps import best_style, peers
from .sweeps import markdown
from .timing import HEDGEROW, Usage, duration, ratio, watched

COMMON = "data=medmnist data.holdout=0 personalization=none train.average=0"
WORK = {
    "private": "model=cnn rounds=10 train.epochs=1 train.lr=0.5 train.noise_limit=null",
    "resnet18": "model=resnet18 privacy=none partition=class_mix rounds=2 train.epochs=5 train.batch_size=20 "
    "train.lr=0.001",
    "sites": "model=cnn model.widths=[8,16] privacy=none sites=1000 fraction=0.1 rounds=10",
}
GPU_VARIANTS = ["stack=1", "stack=10", "cuda_graphs=true"]


@dataclass(frozen=True)
class Outcome:
    usage: Usage
    rounds: list[float]
    accuracy: float

    @property
    def round(self) -> float:
        """The first round warms up."""
        return statistics.median(self.rounds[1:])


def contest_of(overrides: list[str], device: str) -> Contest:
    catalogue = Catalogue(Path.cwd())
    settings = configure(overrides, catalogue)
    consortium, forecast = foresee(settings, catalogue)
    network = Network.build(settings.task, consortium.dataset.spec, catalogue, torch.device(device))
    sites = [
        (records.inputs, records.labels, plan.training.sigma if (plan := forecast.plans[name]) else 0.0)
        for name, (records, _) in consortium.sites.items()
    ]
    train, test, private = settings.train, consortium.dataset.test, settings.privacy.name == "record"
    inputs, labels = test.inputs[: train.batch_size].float().to(device), test.labels[: train.batch_size].to(device)
    style = best_style(peers(network, inputs / 255, labels, private=private), 5)
    model = network.module.cpu()
    steps = settings.rounds, settings.fraction, train.epochs, train.batch_size, train.lr, settings.privacy.clip
    return Contest(
        without_in_place(model) if private else model, sites, (test.inputs, test.labels), *steps, style, device
    )


def ours(overrides: list[str], scratch: Path, *, memory: bool) -> Outcome:
    folder = RunFolder(scratch / "run")
    usage = watched([HEDGEROW, "run", *overrides, f"out='{folder.path}'"], memory=memory)
    rounds = [row.seconds for row in read_metrics(folder.metrics)]
    outcome = Outcome(usage, rounds, read_summary(folder.summary).accuracy)
    for path in (folder.path, folder.private):
        shutil.rmtree(path)
    return outcome


def theirs(file: Path, *, memory: bool, in_turn: bool) -> Outcome:
    """Ray runs with loopback only, and with a cluster file in its home, so that it looks for no cloud."""
    (file.parent / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    quiet = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0", "FLWR_TELEMETRY_ENABLED": "0"}
    quiet |= {"FLWR_DISABLE_UPDATE_CHECK": "1", "FLWR_LOG_LEVEL": "ERROR", "HOME": str(file.parent)}
    command = [sys.executable, "-m", "benchmarks.peer", file]
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    usage = watched([*command, "--in-turn"] if in_turn else [*isolated, *command], os.environ | quiet, memory=memory)
    return Outcome(usage, **json.loads(file.with_suffix(".json").read_text()))


def compare(name: str, data: Path, repeats: int, variants: list[str], *, device: str, in_turn: bool) -> str:
    """The last variant is also run once with everything kept."""
    overrides = [*COMMON.split(), *WORK[name].split(), f"data.path='{data / 'blood.npz'}'", f"device={device}"]
    overrides += ["rounds=4"] * (device == "cuda" and name == "resnet18")
    contest, memory = contest_of(overrides, device), name == "sites"
    peer = f"{'Sites in turn' if in_turn else 'Flower'} ({contest.style})"
    contenders = [*(f"{variant} ledger.keep=final" for variant in variants), f"{variants[-1]} ledger.keep=all"]
    outcomes: dict[str, list[Outcome]] = {label: [] for label in (*contenders, peer)}
    with tempfile.TemporaryDirectory() as scratch:
        torch.save(contest, file := Path(scratch) / "contest.pt")
        for repeat in range(repeats):
            for label in contenders[:-1] if repeat else contenders:
                outcomes[label].append(ours([*overrides, *label.split()], Path(scratch), memory=memory))
            outcomes[peer].append(theirs(file, memory=memory, in_turn=in_turn))
    rows: list[tuple[object, ...]] = [(name, "Whole run", "Ratio", "One round", "Ratio", "Accuracy %", "Peak MB")]
    for label, runs in outcomes.items():
        row: list[object] = [label]
        for figure in (lambda run: run.usage.seconds, lambda run: run.round):
            mine, others = [*map(figure, runs)], [*map(figure, outcomes[peer])]
            row += [duration(mine), "" if label == peer else ratio(others[: len(mine)], mine)]
        peak = round(max(run.usage.peak_bytes for run in runs) / 1e6)
        rows.append((*row, 100 * statistics.mean(run.accuracy for run in runs), peak or ""))
    return markdown(rows)


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(WORK), default=list(WORK))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the folder that holds blood.npz")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--in-turn", action="store_true", help="use the GPU rows' peer on the CPU")
    parser.add_argument("--variants", nargs="+", metavar="OVERRIDES", help="Hedgerow's contenders, such as stack=5")
    options = parser.parse_args(words)
    device, in_turn = "cuda" if options.gpu else "cpu", options.gpu or options.in_turn
    variants = options.variants or (GPU_VARIANTS if options.gpu else ["stack=1"])
    for name in options.only:
        if not (in_turn and name == "sites"):
            print(compare(name, options.data, options.repeats, variants, device=device, in_turn=in_turn), flush=True)


if __name__ == "__main__":
    main()
