"""What the record costs: gas, pinning a large model, time in each round, and verifying a long run.

    python -m benchmarks.ledger

It starts its own Ganache and Kubo (`make tools`), and exits with 1 if a figure misses its target.
"""

import argparse
import multiprocessing
import os
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from hedgerow.audit.verify import verify
from hedgerow.conf.schema import Ledger as LedgerSettings
from hedgerow.core.results import RoundMetrics
from hedgerow.ledger.manifest import FOREIGN_DIGEST, Manifest
from hedgerow.ledger.signing import Signer
from hedgerow.ledger.sources import Source
from hedgerow.ledger.writer import Checkpoint, Ledger
from hedgerow.runtime.lifecycle import Observer, run

from tools.services import Ganache, Kubo, ServiceError

PLAIN = ["data=digits", "privacy=none", "personalization=none", "model=mlp", "device=cpu"]
PLAIN += ["train.epochs=1", "train.batch_size=1000"]
MODEL_BYTES = 196_000_000


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str
    most: float | None = None

    @property
    def missed(self) -> bool:
        return self.most is not None and not self.value <= self.most

    def __str__(self) -> str:
        digits = {"s": 2, "×": 2}.get(self.unit, 0)
        target = "" if self.most is None else f"≤ {self.most:,.{digits}f}: {'MISSED' if self.missed else 'met'}"
        return f"| {self.what} | {self.value:,.{digits}f} {self.unit} | {target} |"


def _train(folder: Path, overrides: Sequence[str]) -> list[RoundMetrics]:
    """The training rounds of a real run."""
    rounds: list[RoundMetrics] = []
    run([*PLAIN, *overrides, f"out={folder}"], Observer(round=rounds.append))
    return [row for row in rounds if not row.calibration]


def _overrides(ledger: LedgerSettings) -> list[str]:
    return [f"ledger={ledger.name}", f"ledger.rpc={ledger.rpc}", f"ledger.ipfs={ledger.ipfs}"]


def gas(folder: Path, services: LedgerSettings) -> Iterator[Figure]:
    for sites in (10, 100):
        rounds = _train(folder / f"gas-{sites}", [*_overrides(services), f"sites={sites}", "rounds=3"])
        yield Figure(f"Gas a round on Ganache, {sites} sites", max(row.gas for row in rounds), "gas", 35_000)


def pinning(folder: Path, services: LedgerSettings) -> Iterator[Figure]:
    """New bytes each time, since Kubo stores nothing twice."""
    ledger = Ledger(services, folder / "pinned", folder / "journal", Signer(os.urandom(32)), FOREIGN_DIGEST, rounds=0)
    times = []
    for number in range(3):
        model, start = os.urandom(MODEL_BYTES), time.perf_counter()
        previous = ledger.history.heads[-1].hex()
        manifest = Manifest(round=number, previous=previous, parent=None, model=ledger.describe(model))
        ledger.commit(Checkpoint(manifest, model))
        times.append(time.perf_counter() - start)
    what = f"A {MODEL_BYTES / 1e6:.0f} MB model hashed, journalled, pinned and confirmed"
    yield Figure(what, statistics.median(times), "s", 1.5)


def rounds(folder: Path, services: LedgerSettings) -> Iterator[Figure]:
    """The runs' own `ledger_seconds`: digests, signatures, the journal, storing and the transaction."""
    for name, ledger in [("embedded", []), ("Ganache and Kubo", _overrides(services))]:
        for width, count in [(64, 11), (2500, 4)]:
            model = [f"model.hidden=[{width},{width}]", "strategy=fedavg", "sites=10", f"rounds={count}"]
            rows = _train(folder / f"{name[0]}-{width}", [*ledger, *model])
            size, seconds = rows[-1].artifact_bytes, statistics.median(row.ledger_seconds for row in rows)
            what = f"The ledger in a round of 10 sites and {size / 1e6:.1f} MB, {name}"
            yield Figure(what, 1000 * seconds, "ms", 150 + 2000 * size / 1e9)


def _audit(path: Path, warm_up: Path) -> tuple[float, float]:
    """The seconds and the peak megabytes of verifying a run, in a process of its own."""
    verify(Source(warm_up))
    start = time.perf_counter()
    if (findings := verify(Source(path))).verdict != "verified":
        raise RuntimeError(f"{path} does not verify: {findings}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return time.perf_counter() - start, peak


def verifying(folder: Path, services: LedgerSettings) -> Iterator[Figure]:
    measured = {}
    _train(warm_up := folder / "warm-up", ["rounds=2"])
    for count in (50, 500):
        _train(path := folder / f"long-{count}", ["sites=4", f"rounds={count}", "model.hidden=[256]"])
        # A spawned process would inherit this one's peak.
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            seconds, peak = measured[count] = pool.submit(_audit, path, warm_up).result()
        yield Figure(f"Verifying {count} rounds of 4 sites", seconds, "s")
        yield Figure(f"Peak memory in verifying {count} rounds", peak, "MB")
    yield Figure("Time, 500 rounds against 50", measured[500][0] / measured[50][0], "×", 12)
    yield Figure("Memory, 500 rounds against 50", measured[500][1] / measured[50][1], "×", 1.05)


PARTS = {part.__name__: part for part in (gas, pinning, rounds, verifying)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=list(PARTS), default=list(PARTS), help="the parts to run")
    names, missed = parser.parse_args().only, False
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with Ganache(folder / "ganache") as ganache, Kubo(folder / "kubo") as kubo:
            services = LedgerSettings(name="ganache", rpc=ganache.url, ipfs=kubo.url)
            print("| What | Measured | Target |\n|---|---|---|")
            for figure in (figure for name in names for figure in PARTS[name](folder, services)):
                print(figure, flush=True)
                missed |= figure.missed
    return int(missed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ServiceError as error:
        sys.exit(str(error))
