"""Ganache and an offline Kubo on loopback. `make services` runs both; tests and benchmarks start their own."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

TOOLS = Path(__file__).resolve().parent.parent / ".tools"
HOST = "127.0.0.1"
_START_SECONDS = 120


class ServiceError(Exception):
    """A service is not installed or does not start."""


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        with suppress(OSError):
            probe.bind((HOST, port))
            return True
    return False


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


class Service:
    """One process, with its data in `folder`. Started again, it has the same port and the same data."""

    program: Path
    installer: str
    ready: str
    """What it logs once it answers."""

    def __init__(self, folder: Path, port: int | None = None) -> None:
        if not self.program.exists():
            raise ServiceError(f"{type(self).__name__} is missing. Install {self.installer}, then run `make tools`.")
        self.folder, self.port = folder, port or free_port()
        self.url = f"http://{HOST}:{self.port}"
        self._process: subprocess.Popen[bytes] | None = None

    def prepare(self) -> list[str]:
        """Make `folder` ready, and give the program's arguments."""
        raise NotImplementedError

    def environment(self) -> dict[str, str]:
        return dict(os.environ)

    def start(self) -> None:
        name, log = type(self).__name__, self.folder / "log"
        if not _is_free(self.port):
            raise ServiceError(f"{name} cannot start: port {self.port} is in use. Stop the program that has it.")
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [str(self.program), *self.prepare()]
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=self.environment()
            )
        deadline = time.monotonic() + _START_SECONDS
        while self.ready not in (text := log.read_text(errors="replace")):
            if not self.running or time.monotonic() > deadline:
                self.stop(signal.SIGKILL)
                raise ServiceError(f"{name} did not start. The end of {log}:\n{text[-1000:]}")
            time.sleep(0.05)

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        if self._process is not None:
            self._process.send_signal(how)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(10)
            self._process.kill()
            self._process.wait()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()


class Ganache(Service):
    program = TOOLS / "npm" / "node_modules" / ".bin" / "ganache"
    installer = "Node.js with npm"
    ready = "RPC Listening on"

    def prepare(self) -> list[str]:
        return [
            f"--server.host={HOST}",
            f"--server.port={self.port}",
            f"--database.dbPath={self.folder / 'chain'}",
            "--chain.hardfork=shanghai",
            "--wallet.totalAccounts=1",
            "--wallet.lock",
        ]


class Kubo(Service):
    program = TOOLS / "kubo" / "bin" / "ipfs"
    installer = "micromamba"
    ready = "Daemon is ready"

    def environment(self) -> dict[str, str]:
        return os.environ | {"IPFS_PATH": str(self.folder / "repo"), "IPFS_TELEMETRY": "off"}

    def _run(self, *arguments: str) -> None:
        done = subprocess.run([self.program, *arguments], env=self.environment(), capture_output=True, text=True)
        if done.returncode:
            raise ServiceError(f"`ipfs {arguments[0]}` failed in {self.folder}: {done.stderr.strip()}")

    def prepare(self) -> list[str]:
        if not (self.folder / "repo" / "config").exists():
            # The test profile listens on loopback only, and has no bootstrap peers and no discovery.
            self._run("init", "--profile=test,autoconf-off")
        self._run("config", "--json", "Addresses", f'{{"API": "/ip4/{HOST}/tcp/{self.port}", "Swarm": []}}')
        return ["daemon", "--offline", "--routing=none"]


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with ExitStack() as stack:
            services = Ganache(TOOLS / "data" / "ganache", 8545), Kubo(TOOLS / "data" / "kubo", 5001)
            for service in services:
                stack.enter_context(service)
                print(f"{type(service).__name__} is at {service.url}, with its data in {service.folder}", flush=True)
            print("Use them with `hedgerow run ledger=ganache`. Ctrl-C stops both.", flush=True)
            while not (stopped := [service for service in services if not service.running]):
                time.sleep(0.5)
            raise ServiceError(f"{type(stopped[0]).__name__} has stopped. See {stopped[0].folder / 'log'}.")
    except KeyboardInterrupt:
        return 0
    except ServiceError as error:
        print(error, file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
