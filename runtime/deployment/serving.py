"""The coordinator's two servers: Flower's SuperLink, which is private, and nginx in front of it."""

import logging
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from ...core.errors import SettingError, UnavailableError
from ...core.files import locked, write_atomically
from .documents import HubFile
from .hosting import admit, superlink_of
from .hub import INTERNAL_NAME, Hub

log = logging.getLogger(__name__)


def write_gateway(settings: HubFile, tls: Path) -> None:
    rpc = urlsplit(settings.rpc)
    if rpc.username:
        raise SettingError("The gateway cannot pass on a user and password in `rpc`. Give the URL of a local node.")
    values = {
        "superlink": settings.superlink,
        "superlink_name": INTERNAL_NAME,
        "listen": settings.listen,
        "rpc": rpc._replace(path=rpc.path or "/").geturl(),
    }
    text = Path(__file__).with_name("gateway.conf").read_text()
    for name, value in values.items():
        text = text.replace(f"@{name}@", value)
    write_atomically(tls / "nginx.conf", text.encode(), private=True)


def gateway_arguments(tls: Path) -> list[str]:
    return ["-e", "stderr", "-p", f"{tls.as_posix()}/", "-c", "nginx.conf"]


def superlink_arguments(tls: Path, host: str, port: str) -> list[str]:
    """It keeps nothing on disk and starts no app: the coordinator registers the nodes, and hosts the run itself."""
    files = {"ca-certfile": "ca.pem", "certfile": "server.pem", "keyfile": "server.key"}
    return [
        *(f"--ssl-{flag}={(tls / name).as_posix()}" for flag, name in files.items()),
        "--enable-supernode-auth",
        "--isolation=process",
        "--disable-runtime-dependency-installation",
        f"--host={host}",
        f"--port={port}",
    ]


def program(name: str) -> str:
    places = [str(Path(sys.executable).parent), os.environ.get("PATH", ""), "/usr/sbin"]
    if (found := shutil.which(name, path=os.pathsep.join(places))) is None:
        raise SettingError(f"{name} is not installed. Install it, as with `apt install {name}`.")
    return found


@contextmanager
def _running(command: list[str], output: Path) -> Iterator[subprocess.Popen[bytes]]:
    with output.open("wb") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()


def serve(hub: Hub) -> None:
    """Run both servers until interrupted, keeping the registered nodes in step with enrolments and revocations."""
    settings, tls = hub.settings, hub.tls.resolve()
    host, _, port = settings.superlink.rpartition(":")
    if host not in ("127.0.0.1", "localhost"):
        raise SettingError(
            f"superlink: {settings.superlink} in {hub.file} is not on loopback, and whoever reaches a SuperLink "
            "controls it. Use 127.0.0.1."
        )
    commands = {
        "superlink": [program("flower-superlink"), *superlink_arguments(tls, host, port)],
        "gateway": [program("nginx"), *gateway_arguments(tls)],
    }
    with locked(tls), ExitStack() as stack:
        hub.renew()
        write_gateway(settings, tls)
        outputs = {name: hub.path / f"{name}.log" for name in commands}
        processes = {name: stack.enter_context(_running(command, outputs[name])) for name, command in commands.items()}
        link, online = superlink_of(hub), None
        while not (ended := [name for name, process in processes.items() if process.poll() is not None]):
            with suppress(UnavailableError):
                if online != (online := admit(hub, link)):
                    log.info("Serving %s. Online: %s.", settings.address, ", ".join(online) or "no site")
            time.sleep(1)
        last = outputs[ended[0]].read_text(errors="replace").strip().rpartition("\n")[2]
        raise UnavailableError(f"The {ended[0]} has stopped. {outputs[ended[0]]} ends with: {last}")
