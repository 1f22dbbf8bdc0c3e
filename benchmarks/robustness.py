"""Rules against attacks: `python -m benchmarks.robustness`.

A loss is the points of test accuracy below the plain mean of the honest sites alone, over three seeds.
"""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hedgerow.core.results import read_metrics, read_summary
from hedgerow.runtime.sweep import Job

from .sweeps import arguments, markdown, percent, swept

COMMON = "personalization=none data.holdout=0 partition=class_mix"
SMALL_CNN = "model=cnn model.widths=[8,16] privacy=none rounds=30 train.average=0.2 train.lr=0.1"
BLOOD = "data=medmnist data.path={data}/blood.npz"
SETTINGS = {
    "blood": f"{BLOOD} data.size=14 {SMALL_CNN} train.batch_size=64",
    "private": BLOOD,
    "digits": f"data=digits {SMALL_CNN} train.batch_size=16 partition.smallest=80 partition.largest=160",
}
AIMS = [f"adaptive attack.aim={aim}" for aim in ("stall", "drift", "skew", "unlearn")]
ATTACKS = [
    *("untargeted", "targeted", "label_flip", "sign_flip", "gaussian", "alie", "ipm", "min_max", "mimic"),
    *("fang", "backdoor", "head_flip", "feature_inflation", "buffer_poison", "malformed", "free_rider"),
    *AIMS,
]
RULES = [
    *("fedavg", "dummy_contrastive", "krum", "multi_krum", "distance_trimmed_mean", "trimmed_mean", "median", "fang"),
    *("bulyan", "geometric_median", "centered_clipping", "caf", "fltrust", "flame"),
    *(f"{rule} strategy.before=[arc,nnm]" for rule in ("trimmed_mean", "geometric_median")),
]
RIVAL_ATTACKS = ["ipm", "alie", AIMS[0], "sign_flip", AIMS[2]]
PARTS = {
    "skewed": ("blood", 0.5),
    "even": ("blood", 10),
    "private": ("private", 10),
    "digits-skewed": ("digits", 0.5),
    "digits-even": ("digits", 10),
}
BASELINE, UNBOOSTED = ("fedavg", "silent"), "backdoor attack.boost=1"
NO_ATTACK = "backdoor attack.probability=0"
"""All sites are honest, and the run still reports how often the trigger works."""


@dataclass(frozen=True)
class Cell:
    accuracy: float
    success: float | None
    excluded: float
    """How often an honest site had no weight."""

    @classmethod
    def of(cls, jobs: Sequence[Job]) -> Cell:
        summaries = [read_summary(job.folder.summary) for job in jobs]
        excluded = (
            site.weight == 0
            for job, summary in zip(jobs, summaries, strict=True)
            for row in read_metrics(job.folder.metrics)
            for name, site in row.sites.items()
            if name not in summary.attackers
        )
        successes = [summary.attack_success for summary in summaries]
        success = None if None in successes else percent(successes)
        return cls(percent(summary.accuracy for summary in summaries), success, percent(excluded))


class Table:
    """The cells of one setting, each run when it is first asked for."""

    def __init__(self, part: str, data: Path, out: Path, processes: int) -> None:
        name, alpha = PARTS[part]
        self._fixed = [*COMMON.split(), *SETTINGS[name].format(data=data).split(), f"partition.alpha={alpha}"]
        self._folder, self._processes = out / part, processes
        self.baseline = self.cells([BASELINE])[0].accuracy

    def cells(self, pairs: Sequence[tuple[str, str]]) -> list[Cell]:
        sweeps = [[_once(word) for word in f"strategy={rule} attack={attack}".split()] for rule, attack in pairs]
        jobs = swept([[*self._fixed, *sweep, "seed=0,1,2"] for sweep in sweeps], self._folder, self._processes)
        return [Cell.of(some) for some in jobs]

    def guarded(self) -> tuple[str, float]:
        """Every attack on the default rule, and its worst loss."""
        pairs = [("guarded", attack) for attack in (NO_ATTACK, *ATTACKS, UNBOOSTED)]
        pairs += [("fedavg", "none"), ("fedavg", "backdoor")]
        cells = self.cells(pairs)
        rows = [
            (
                *pair,
                cell.accuracy,
                self.baseline - cell.accuracy,
                "" if cell.success is None else cell.success,
                cell.excluded,
            )
            for pair, cell in zip(pairs, cells, strict=True)
        ]
        header = "Rule", "Attack", "Accuracy %", "Loss", "Success %", "Honest excluded %"
        return markdown([header, *rows]), max(self.baseline - cell.accuracy for cell in cells[:-2])

    def rivals(self, enough: float) -> str:
        """Each other rule meets further attacks until one costs it `enough`, so its worst loss is a lower bound."""
        found: dict[str, dict[str, Cell]] = {rule: {} for rule in RULES}

        def worst(rule: str) -> float:
            return max((self.baseline - cell.accuracy for cell in found[rule].values()), default=-100)

        for attack in RIVAL_ATTACKS:
            standing = [rule for rule in RULES if worst(rule) < enough]
            for rule, cell in zip(standing, self.cells([(rule, attack) for rule in standing]), strict=True):
                found[rule][attack] = cell
        rows = [
            (
                rule,
                *(self.baseline - cells[attack].accuracy if attack in cells else "" for attack in RIVAL_ATTACKS),
                worst(rule),
                statistics.mean(cell.excluded for cell in cells.values()),
            )
            for rule, cells in found.items()
        ]
        return markdown([("Rule", *RIVAL_ATTACKS, "Worst, at least", "Honest excluded %"), *rows])


def _once(override: str) -> str:
    """A sweep over one value, so that the run's folder is named after it."""
    key, _, value = override.partition("=")
    return f"{key}=choice({value})"


def main() -> None:
    options = arguments(__doc__, PARTS)
    for part in options.only:
        table = Table(part, options.data, options.out, options.processes)
        text, worst = table.guarded()
        print(f"## {part}\n\nThe honest sites alone: {table.baseline:.1f} %\n\n{text}", flush=True)
        if part.endswith("skewed"):
            print(table.rivals(2 * worst), flush=True)


if __name__ == "__main__":
    main()
