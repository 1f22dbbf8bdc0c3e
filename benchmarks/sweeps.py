"""Run sweeps on all cores, one run on each. Like any sweep, they continue where they stopped."""

import argparse
import multiprocessing
import os
import statistics
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch
from hedgerow.core.errors import UnavailableError
from hedgerow.runtime.sweep import Job, Sweep


def arguments(description: str | None, parts: Iterable[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts), help="the parts to run")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the folder that holds blood.npz")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    return parser.parse_args()


def _finish(job: Job) -> None:
    torch.set_num_threads(1)
    try:
        job.finish()
    except UnavailableError as error:  # An attack can break a weak rule so badly that no quorum is left.
        print(f"{job.name}: {error}")


def swept(sweeps: Sequence[Sequence[str]], folder: Path, processes: int) -> list[list[Job]]:
    """The finished jobs of each sweep."""
    jobs = [Sweep.of([*overrides, f"out='{folder}'"]).jobs for overrides in sweeps]
    waiting = {job.name: job for some in jobs for job in some if not job.folder.summary.exists()}
    if waiting:
        with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
            list(pool.map(_finish, waiting.values()))
    return jobs


def percent(values: Iterable[float]) -> float:
    return 100 * statistics.mean(values)


def markdown(rows: Sequence[Sequence[object]]) -> str:
    lines = [" | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row) for row in rows]
    lines.insert(1, " | ".join(["---"] * len(rows[0])))
    return "\n".join(f"| {line} |" for line in lines) + "\n"
