"""`experiment=byzantine_paper` at sizes that suit a CPU: `python -m benchmarks.byzantine_paper`.

Each cell is the lowest test error of any round, as the paper plots it, and then the final error.
"""

from collections import defaultdict
from itertools import chain

from hedgerow.core.results import read_summary
from hedgerow.runtime.run import Run

from .sweeps import arguments, markdown, swept

SIZES = {
    "cnn": "model=cnn model.widths=[8,16] data.size=14 rounds=15 train.epochs=1 train.lr=0.05 "
    "partition.smallest=200 partition.largest=400",
    "resnet18": "rounds=6 train.epochs=1 train.lr=0.01 partition.smallest=100 partition.largest=200 "
    "attack=targeted,untargeted attack.count=3 strategy.f=3 partition.alpha=10",
}


def main() -> None:
    options = arguments(__doc__, SIZES)
    for size in options.only:
        overrides = ["experiment=byzantine_paper", f"data.path='{options.data / 'blood.npz'}'", *SIZES[size].split()]
        table: dict[tuple[object, ...], dict[str, str]] = defaultdict(dict)
        sweeps = [overrides, [*overrides, "strategy=dummy_contrastive", "strategy.variant=choice(code)"]]
        for job in chain(*swept(sweeps, options.out / f"byzantine-{size}", options.processes)):
            settings, summary = Run.saved(job.folder).settings, read_summary(job.folder.summary)
            setting = settings.attack.name, len(summary.attackers), f"{settings.partition.options['alpha']:g}"
            errors = (f"{100 * (1 - accuracy):.0f}" for accuracy in (summary.best_accuracy, summary.accuracy))
            rule = f"{settings.strategy.name} {settings.strategy.options.get('variant', '')}".strip()
            table[setting][rule] = " / ".join(errors)
        rules = list(dict.fromkeys(rule for row in table.values() for rule in row))
        rows = [(*setting, *(row.get(rule, "") for rule in rules)) for setting, row in table.items()]
        print(f"## {size}\n\n{markdown([('Attack', 'Attackers', 'α', *rules), *rows])}", flush=True)


if __name__ == "__main__":
    main()
