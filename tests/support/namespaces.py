"""Network namespaces of the test's own. None has a route to this machine's network or to anything beyond it."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from . import ROOT

TOOLS = ROOT / ".tools"
BIN = Path(sys.executable).parent


def tool(package, name):
    if not (path := TOOLS / package / "bin" / name).exists():
        pytest.skip(f"{name} is missing. Install micromamba, then run `make tools`.")
    return path


def program(name):
    if not (path := shutil.which(name) or shutil.which(name, path="/usr/sbin")):
        pytest.skip(f"{name} is missing. On Debian, run `apt-get install {name}`.")
    return Path(path)


def eventually(condition, what, seconds=300, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what() if callable(what) else what}"
        time.sleep(pause)
    return value


class Namespace:
    """It starts with loopback only. Closing it ends every process in it."""

    def __init__(self):
        if os.geteuid() or not all(map(shutil.which, ("ip", "nsenter", "setpriv", "unshare"))):
            pytest.skip("network namespaces need root, iproute2 and util-linux")
        script = "ip link set lo up && echo up && exec cat"
        self._holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        if self._holder.stdout.readline() != b"up\n":
            pytest.skip("this machine does not allow network namespaces")
        self.pid, self._started = self._holder.pid, []
        self._name = Path(f"/proc/{self.pid}/ns/net").readlink()
        assert self._name != Path("/proc/self/ns/net").readlink()

    def inside(self, *command):
        return ["nsenter", f"--target={self.pid}", "--net", *map(str, command)]

    def ip(self, words):
        subprocess.run(self.inside("ip", *words.split()), check=True)

    def start(self, command, log, **options):
        with log.open("ab") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            self._started.append(subprocess.Popen(self.inside(*command), **streams, **options))
        return self._started[-1]

    def run(self, command, **options):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(self.inside(*command), **streams, text=True, timeout=600, **options)

    def processes(self):
        """The ids of what runs in it, all of which this test started."""
        found = []
        for path in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (path / "ns" / "net").readlink() == self._name and int(path.name) != self.pid:
                    found.append(int(path.name))
        return found

    def kill(self):
        while running := self.processes():
            for pid in running:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        for process in self._started:
            process.wait()
        self._holder.communicate()


def environment(home, *programs):
    """Nothing of the caller's, and a home in which Ray finds a cluster file, so that it looks for no cloud."""
    home.mkdir(parents=True, exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    return {
        "PATH": os.pathsep.join(map(str, [*programs, BIN, os.environ["PATH"]])),
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "OMP_NUM_THREADS": "1",
        "PYTHONUNBUFFERED": "1",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "FLWR_TELEMETRY_ENABLED": "0",
        "FLWR_DISABLE_UPDATE_CHECK": "1",
        "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    }
