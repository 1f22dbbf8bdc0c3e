"""Side-by-side timing. Contenders take turns, so that a slow moment of the machine falls on all of them."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

HEDGEROW = Path(sys.executable).with_name("hedgerow")


def in_turn(contenders: Mapping[str, Callable[[], object]], repeats: int, calls: int = 1) -> dict[str, list[float]]:
    """Each contender's seconds for a call, in each repeat."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, work in contenders.items():
            start = time.perf_counter()
            for _ in range(calls):
                work()
            seconds[name].append((time.perf_counter() - start) / calls)
    return seconds


def fastest(seconds: Mapping[str, Sequence[float]]) -> str:
    return min(seconds, key=lambda name: statistics.median(seconds[name]))


def ratio(above: Sequence[float], below: Sequence[float]) -> str:
    """The median of the pairs' ratios, with the lowest and the highest."""
    ratios = [top / bottom for top, bottom in zip(above, below, strict=True)]
    spread = f" ({min(ratios):.1f}–{max(ratios):.1f})" if len(ratios) > 1 else ""
    return f"{statistics.median(ratios):.1f}×{spread}"


def duration(seconds: Sequence[float]) -> str:
    middle = statistics.median(seconds)
    return f"{middle:.1f} s" if middle >= 1 else f"{middle * 1000:.3g} ms"


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_bytes: int
    """Of the command and all its children, with shared pages counted once."""


def watched(command: Sequence[object], env: Mapping[str, str] | None = None, *, memory: bool = False) -> Usage:
    start, peak = time.perf_counter(), 0
    with psutil.Popen([*map(str, command)], env=env, stdout=subprocess.DEVNULL) as process:
        while memory and process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            time.sleep(0.5)
        if code := process.wait():
            raise subprocess.CalledProcessError(code, process.args)
    return Usage(time.perf_counter() - start, peak)
