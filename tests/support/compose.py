"""The compose stack without Docker: what `docker compose config` describes, as processes.

Each service has its own network and mount namespaces, its own address on each of its networks, its volumes at
their paths, its user and its environment. In place of the images are this machine's own programs.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from contextlib import ExitStack
from graphlib import TopologicalSorter
from pathlib import Path

from . import ROOT
from .namespaces import Namespace, environment, eventually, program, tool
from .services import npm_program

DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")


def configuration(folder, overrides=""):
    variables = {"HEDGEROW_OVERRIDES": overrides, "HOME": str(folder)}
    command = [tool("compose", "docker-compose"), "--profile=*", "config", "--format=json"]
    text = subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True, text=True).stdout
    return json.loads(text.replace("$$", "$"))


def build(folder):
    """Install what .dockerignore lets in, by the Dockerfile's own line. Only the dependencies are borrowed."""
    source, prefix = folder / "source", folder / "image"
    source.mkdir(parents=True)
    for name in re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
    (next(prefix.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    [line] = re.findall(r"^RUN .*?(python -m pip .*)$", DOCKERFILE, re.MULTILINE)
    offline = os.environ | {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}  # To pip, 0 means no isolation.
    subprocess.run(f"{prefix}/bin/{line}", shell=True, cwd=source, env=offline, check=True)
    shutil.rmtree(source)
    return prefix / "bin"


class Stack(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.processes, self._healthy = folder, {}, set()
        self._programs = [tool("kubo", "ipfs").parent, program("nginx").parent, program("mosquitto").parent]
        self._entrypoints = {"trufflesuite/ganache:v7.9.2": [str(npm_program("ganache").resolve())]}
        shutil.copy(ROOT / "docker-compose.yml", folder)
        shutil.copytree(ROOT / "examples", folder / "examples")
        self.services = configuration(folder)["services"]

    def __enter__(self):
        try:
            self._connect()
            self._programs.insert(0, build(self.folder / "build"))
        except BaseException:
            self.close()
            raise
        return self

    def _connect(self):
        self._switch, self._hosts, self.addresses = self.enter_context(Namespace()), {}, {}
        networks = sorted({network for service in self.services.values() for network in service["networks"]})
        for network in networks:
            self._switch.ip(f"link add {network} up type bridge")
        for number, (name, service) in enumerate(self.services.items(), 2):
            host = self._hosts[name] = self.enter_context(Namespace())
            for network in service["networks"]:
                subnet = networks.index(network)
                port, address = f"{name}-{subnet}", f"10.77.{subnet}.{number}"
                self._switch.ip(f"link add {port} master {network} up type veth peer name {network} netns {host.pid}")
                host.ip(f"address add {address}/24 dev {network}")
                host.ip(f"link set {network} up")
                self.addresses[name, network] = address
        for name, service in self.services.items():
            lines = [f"{at} {other}\n" for (other, net), at in self.addresses.items() if net in service["networks"]]
            (self.folder / f"{name}.hosts").write_text("".join(["127.0.0.1 localhost\n", *lines]))

    def volume(self, name):
        return self.folder / "volumes" / name

    def _in_container(self, name, command):
        service, home = self.services[name], self.folder / "homes" / name
        user, group = service["user"].split(":")
        steps = ["mount -t tmpfs -o mode=755 none /srv", f"mount --bind {self.folder}/{name}.hosts /etc/hosts"]
        for mount in service["volumes"]:
            source = self.volume(mount["source"]) if mount["type"] == "volume" else Path(mount["source"])
            if not source.exists():
                source.mkdir(parents=True)
            mode, make = "ro" if mount.get("read_only") else "rw", "mkdir -p" if source.is_dir() else "touch"
            steps += [f"{make} {mount['target']}", f"mount --bind -o {mode} {source} {mount['target']}"]
        # The programs may be in root's home here. So the user may read anything, but write only what it owns.
        reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
        become = ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups", "--pdeathsig=KILL", *reading]
        steps += ["cd /srv", f"exec {shlex.join([*become, *command])}"]
        [image] = re.findall(r"^ENV (.*)$", DOCKERFILE, re.MULTILINE)
        variables = dict(pair.split("=") for pair in image.split()) | environment(home, *self._programs)
        shutil.chown(home, int(user), int(group))
        variables |= {"TMPDIR": str(home)} | service.get("environment", {})
        return ["unshare", "--mount", "sh", "-ec", "\n".join(steps)], variables

    def start(self, name):
        service = self.services[name]
        entrypoint = service.get("entrypoint") or self._entrypoints.get(service["image"], [])
        command, variables = self._in_container(name, [*entrypoint, *service["command"]])
        self.processes[name] = self._hosts[name].start(command, self.folder / f"{name}.log", env=variables)

    def execute(self, name, *command, **options):
        command, variables = self._in_container(name, command)
        return self._hosts[name].run(command, env=variables, **options)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def logs(self):
        return "".join(f"\n--- {name}\n{self.log(name)[-1500:]}" for name in self.processes)

    def wait(self, name):
        assert self.processes[name].wait(600) == 0, self.logs()

    def wait_until_healthy(self, name):
        def healthy():
            assert self.processes[name].poll() is None, self.logs()
            return self.execute(name, *self.services[name]["healthcheck"]["test"][1:]).returncode == 0

        if self.processes[name] not in self._healthy:
            eventually(healthy, self.logs, pause=0.5)
            self._healthy.add(self.processes[name])

    def up(self, overrides, *profiles):
        """As compose does: stop what has changed, then start what is not running, each after what it depends on."""
        before, self.services = self.services, configuration(self.folder, overrides)["services"]
        self.kill(*(name for name in self.processes if before[name] != self.services[name]))
        wanted = [name for name, service in self.services.items() if set(service.get("profiles", ())) <= {*profiles}]
        needs = {name: self.services[name].get("depends_on", {}) for name in wanted}
        waits = {"service_completed_successfully": self.wait, "service_healthy": self.wait_until_healthy}
        for name in TopologicalSorter(needs).static_order():
            if name not in self.processes or self.processes[name].poll() is not None:
                for other, need in needs[name].items():
                    waits[need["condition"]](other)
                self.start(name)

    def kill(self, *names):
        for name in names:
            self._hosts[name].kill()
            self.processes[name].wait()

    def plug(self, name, *, connected):
        [network] = self.services[name]["networks"]
        subnet = self.addresses[name, network].split(".")[2]
        self._switch.ip(f"link set {name}-{subnet} {'up' if connected else 'down'}")
