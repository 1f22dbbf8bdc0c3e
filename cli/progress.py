"""A run's progress: a live bar on a terminal, and plain lines elsewhere."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rich.progress import BarColumn, Progress, TextColumn

from ..conf.schema import Settings
from ..core.folders import RunFolder
from ..core.results import RoundMetrics
from ..runtime.lifecycle import Observer
from .text import duration


class Display:
    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._bar: Progress | None = None
        self._paces: list[float] = []
        self.folder: RunFolder | None = None

    def begun(self, settings: Settings, folder: RunFolder, warnings: list[str]) -> None:
        self._rounds, self._last, self.folder = settings.rounds, time.monotonic(), folder
        parts = ("data", "model", "strategy", "attack", "privacy", "ledger")
        print(
            " ".join(f"{part}={getattr(settings, part).name}" for part in parts),
            f"out={folder.path}",
            flush=True,
        )
        for warning in warnings:
            print(f"Warning: {warning}", file=sys.stderr)
        if sys.stdout.isatty():
            self._bar = self._stack.enter_context(
                Progress(BarColumn(12), TextColumn("{task.description}", markup=False))
            )
            self._task = self._bar.add_task("starting", total=settings.rounds)

    def round(self, metrics: RoundMetrics) -> None:
        now = time.monotonic()
        self._paces, self._last = [*self._paces[-4:], now - self._last], now
        left = sorted(self._paces)[(len(self._paces) - 1) // 2] * (self._rounds - metrics.round)
        parts = [f"round {metrics.round}/{self._rounds}"]
        if metrics.calibration:
            parts.append("calibrating")
        elif metrics.accuracy is not None:
            parts.append(f"accuracy {metrics.accuracy:.1%}")
        elif metrics.loss is not None:
            parts.append(f"loss {metrics.loss:.4g}")
        if metrics.epsilon is not None:
            parts.append(f"ε {metrics.epsilon:.2f}")
        line = "  ".join([*parts, f"rejected {metrics.rejected}/{len(metrics.sites)}", f"{duration(left)} left"])
        if self._bar:
            self._bar.update(self._task, completed=metrics.round, description=line)
        else:
            print(line, flush=True)

    @property
    def observer(self) -> Observer:
        return Observer(self.begun, self.round)


@contextmanager
def display() -> Iterator[Display]:
    with ExitStack() as stack:
        yield Display(stack)
