"""Runs that are stopped at random moments and resumed: `python -m support.crashes HOW COUNT [OVERRIDES]`.

HOW is `kill`, `interrupt`, or `fill` in a folder on a small file system of its own. Half of the stops go to runs
with DP. Each attempt is a fork of this warmed-up process, so a stop falls in Hedgerow's work and not in imports.
"""

import itertools
import os
import random
import shutil
import signal
import sys
import time
import traceback
from functools import partial
from pathlib import Path

import torch
from hedgerow.audit.verify import verify
from hedgerow.cli.main import main as hedgerow
from hedgerow.client.vault import Vault
from hedgerow.core.folders import RunFolder
from hedgerow.core.results import read_metrics
from hedgerow.ledger.sources import Source
from hedgerow.ledger.store import FolderStore
from hedgerow.runtime.lifecycle import run

# The rule, the averaging and the personal models all carry state from round to round.
SETTINGS = ["rounds=8", "sites=4", "personalization=fisher", "train.average=0.5", "+runtime.workers=2"]
BALLAST = Path("ballast")


def history_of(path):
    """What a crash must not change: each round's signed ε, each site's account, and without DP each model."""
    record = Source(path).open()
    manifests = [record.manifest(number) for number in range(record.rounds + 1)]
    terms, accounts = manifests[0].terms, []
    privacy = terms.task.privacy
    for member in terms.roster if privacy.name != "none" else ():
        with Vault(RunFolder(path).site(member.name)).transaction() as documents:
            accounts.append(documents.account().spent_in(str(record.history.domain), privacy.delta))
    models = [manifest.model.digest for manifest in manifests if privacy.name == "none"]
    return [[site.epsilon for site in manifest.sites] for manifest in manifests], accounts, models


def assert_whole(path, undisturbed):
    findings, folder = verify(Source(path)), RunFolder(path)
    assert findings.verdict == "verified", findings
    assert history_of(path) == undisturbed
    assert [row.round for row in read_metrics(folder.metrics)] == list(range(1, findings.rounds + 1))
    assert not list(path.rglob("*.partial"))
    record = Source(path).open()
    if isinstance(record.store, FolderStore):
        # An artifact outside the record would be a second release, or a second outcome, for one round.
        updates = {site.update.cid for number in range(record.rounds + 1) for site in record.manifest(number).sites}
        assert set(record.store.names()) == updates.union(*record.history.entries)


def attempt(path, overrides, disturb):
    """Start or resume a run in a child process. Gives its exit code and what it printed."""
    saved = (RunFolder(path).coordinator / "settings.json").exists()
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        code = 99
        try:
            os.dup2(writing, 1)
            os.dup2(writing, 2)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            code = hedgerow(["resume", str(path)] if saved else ["run", *overrides, f"out={path}"])
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(code)
    os.close(writing)
    with os.fdopen(reading) as output:
        disturb(child, output)
        printed = output.read()
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), printed


def kill(child, output, seconds):
    time.sleep(random.uniform(0, 0.7 * seconds))
    os.kill(child, signal.SIGKILL)


def interrupt(child, output, seconds):
    output.readline()
    time.sleep(random.uniform(0, 0.3 * seconds))
    os.kill(child, signal.SIGINT)


def fill(child, output, seconds):
    output.readline()  # By now the check for space has passed.
    time.sleep(random.uniform(0, 0.2 * seconds))
    with BALLAST.open("wb", buffering=0) as file:
        file.write(bytes(max(0, shutil.disk_usage(".").free - random.randrange(40_000))))


STOPS = {"kill": (kill, -signal.SIGKILL, ""), "interrupt": (interrupt, 130, "resume"), "fill": (fill, 1, "space")}


def undisturbed_attempt(child, output):
    pass


def survive(how, count, privacy, overrides):
    """Stop runs `count` times in all, and check each against an undisturbed one. Gives the number of runs."""
    stop, stopped, advice = STOPS[how]
    settings = [*SETTINGS, f"privacy={privacy}", *overrides]
    run([*settings, f"out={privacy}"])
    undisturbed, start = history_of(Path(privacy)), time.monotonic()
    assert attempt(Path(f"{privacy}-timed"), settings, undisturbed_attempt)[0] == 0
    disturb = partial(stop, seconds=time.monotonic() - start)
    for runs in itertools.count(1):
        path, code = Path(f"{privacy}-{runs}"), None
        while code != 0:
            code, printed = attempt(path, settings, disturb if count else undisturbed_attempt)
            BALLAST.unlink(missing_ok=True)
            finished = RunFolder(path).summary.exists()
            assert code == 0 or (code == stopped and (finished or advice in printed)), (code, printed)
            assert "Traceback" not in printed, printed
            count -= code != 0 and not finished
        assert_whole(path, undisturbed)
        if not count:
            return runs


def main(how, count, *overrides):
    torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
    sys.stdout.reconfigure(line_buffering=True)
    for privacy in ("none", "record"):
        runs = survive(how, stops := int(count) // 2, privacy, overrides)
        print(f"privacy={privacy}: {stops} stops in {runs} runs; all resumed and verified")


if __name__ == "__main__":
    main(*sys.argv[1:])
