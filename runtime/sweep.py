"""Sweeps. Each run has a folder named after its overrides, so running the same sweep again continues it."""

import hashlib
import itertools
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.catalogue import Catalogue
from ..core.errors import SettingError
from ..core.folders import RunFolder
from ..core.results import Summary
from .configure import composed, configure, parse
from .lifecycle import UNOBSERVED, Observer, resume, run
from .run import Run

MOST_RUNS = 100_000


@dataclass(frozen=True)
class Job:
    name: str
    overrides: list[str]
    folder: RunFolder

    def finish(self, observer: Observer = UNOBSERVED) -> Summary:
        """Run the job, or as much of it as is left."""
        if (self.folder.coordinator / "settings.json").exists() and self.folder.ledger.exists():
            wanted, saved = configure(self.overrides, Catalogue(Path.cwd())), Run.saved(self.folder).settings
            if wanted.model_dump(mode="json", exclude={"out"}) != saved.model_dump(mode="json", exclude={"out"}):
                raise SettingError(f"{self.folder.path} holds a run with other settings. Give this sweep another out.")
            return resume(self.folder.path, observer)
        if self.folder.ledger.is_dir() and list(self.folder.path.rglob("*")) == [self.folder.ledger]:
            shutil.rmtree(self.folder.path)  # It was stopped before it had written anything.
        return run(self.overrides, observer)


@dataclass(frozen=True)
class Sweep:
    folder: Path
    jobs: list[Job]

    @classmethod
    def of(cls, overrides: Sequence[str]) -> Sweep:
        """Every combination of the values given. An experiment's `sweep` lists further sets of overrides."""
        outs = [str(item.value()) for item in parse(overrides) if item.key_or_group == "out"]
        given = [item for item in parse(overrides) if item.key_or_group != "out"]
        texts = [str(item.input_line) for item in given]
        folder = Path(outs[-1] if outs else f"runs/sweep-{_digest(sorted(texts))}").expanduser()
        fixed = [str(item.input_line) for item in given if not item.is_sweep_override()]
        keys = {item.key_or_group for item in given}
        jobs = {}
        for panel in composed(fixed, Catalogue(Path.cwd())).get("sweep") or [[]]:
            own = [str(item.input_line) for item in parse(panel) if item.key_or_group not in keys]
            varied = [*own, *(text for text in texts if text not in fixed)]
            for combination in itertools.islice(_combinations(varied), MOST_RUNS + 1):
                name = _name(combination)
                out = str(folder / name).replace("'", "\\'")
                jobs[name] = Job(
                    name,
                    ["ledger.keep=final", *fixed, *combination, f"out='{out}'"],
                    RunFolder(folder / name),
                )
        if len(jobs) > MOST_RUNS:
            raise SettingError(f"The sweep has more than {MOST_RUNS:,} runs. Give fewer values.")
        return cls(folder, list(jobs.values()))


def _combinations(overrides: Sequence[str]) -> Iterator[tuple[str, ...]]:
    axes = []
    for item in parse(overrides):
        if not item.is_sweep_override():
            axes.append([str(item.input_line)])
        elif item.is_discrete_sweep():
            values = itertools.islice(item.sweep_string_iterator(), MOST_RUNS + 1)
            axes.append([f"{item.get_key_element()}={value}" for value in values])
        else:
            raise SettingError(f"{item.input_line} is not a list of values. Write a=1,2,3 or a=range(1,4).")
    return itertools.product(*axes)


def _digest(texts: Sequence[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:8]


def _name(overrides: Sequence[str]) -> str:
    """Readable where that is safe, and distinct always."""
    text = ",".join(overrides) or "run"
    safe = re.sub(r"[^\w.,=-]", "_", text)[:150]
    return safe if safe == text else f"{safe}-{_digest(overrides)}"
