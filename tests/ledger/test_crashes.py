"""Real signals and a real full disk. `support.crashes` checks every resumed run against an undisturbed one."""

import os
import subprocess
import sys

import pytest
from support import ROOT

# In a mount namespace of its own, so the file system vanishes with the process.
ON_A_SMALL_DISK = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
ON_A_SMALL_DISK += ['mount -t tmpfs -o size=32m small "$PWD" && cd "$PWD" && exec "$@"', "sh"]


def assert_survives(how, count, prefix=()):
    command = [*prefix, sys.executable, "-m", "support.crashes", how, str(count)]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(f": {count // 2} stops") == 2, done.stdout


def test_kill_9():
    assert_survives("kill", 8)


def test_ctrl_c():
    assert_survives("interrupt", 4)


def test_a_full_disk():
    if sys.platform != "linux" or subprocess.run([*ON_A_SMALL_DISK, "true"], capture_output=True).returncode:
        pytest.skip("This machine does not let a user mount a file system in a namespace (`unshare`).")
    assert_survives("fill", 6, ON_A_SMALL_DISK)
