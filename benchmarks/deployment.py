"""The seconds that a deployed round costs, beside stock Flower's. Everything runs as processes on loopback.

Hedgerow's figure is a whole round of a 30-input linear model, so it bounds the cost beyond training from above: it
includes TLS through the gateway, the sites' checks on the chain, DP training, the rule, Kubo and Ganache. Stock
Flower only echoes 64 numbers, without TLS. The first round of each is left out. It needs nginx and `make tools`.

    python -m benchmarks.deployment [SITES]
"""

import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, chdir, contextmanager, suppress
from pathlib import Path

import torch
from hedgerow.cli.main import QUIET_ENVIRONMENT
from hedgerow.core.results import read_metrics
from hedgerow.runtime import lifecycle
from hedgerow.runtime.deployment.documents import HubFile
from hedgerow.runtime.deployment.hospital import Hospital
from hedgerow.runtime.deployment.hub import Hub

from tools.services import HOST, Ganache, Kubo, free_port

ROUNDS, STOCK_ROUNDS, PATIENCE = 11, 5, 600
STOCK_PROJECT = """
project = {{ name = "stock", version = "1.0.0" }}
[tool.flwr.app]
publisher = "hedgerow"
components = {{ serverapp = "app:server", clientapp = "app:client" }}
config = {{ sites = {sites}, rounds = {rounds}, out = {out} }}
"""


@contextmanager
def running(name, *command):
    """A process, and whatever it starts, for as long as the block lasts. Its output is in `name`.log."""
    with (
        Path(f"{name}.log").open("wb") as log,
        subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(15)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_for(text, name):
    deadline = time.monotonic() + PATIENCE
    while text not in (log := Path(f"{name}.log").read_text()):
        if time.monotonic() > deadline:
            sys.exit(f"{name} did not start:\n{log}")
        time.sleep(0.2)


def hedgerow(sites):
    """The seconds of each round, and the messages that a site answered in a round."""
    names, hub, address = [f"site-{number}" for number in range(sites)], Hub(Path("hub")), f"{HOST}:{free_port()}"
    with ExitStack() as stack:
        chain, store = (stack.enter_context(kind(Path(kind.__name__).resolve())) for kind in (Ganache, Kubo))
        link = f"{HOST}:{free_port()}"
        hub.create(HubFile(address=address, listen=address, superlink=link, rpc=chain.url, ipfs=store.url))
        for name in names:
            Path(f"{name}.yaml").write_text(f"{{name: {name}, state: {name}, data: {{name: breast_cancer}}}}")
        hospitals = [Hospital(Path(f"{name}.yaml")) for name in names]
        charter = hub.enrol([hospital.create() for hospital in hospitals])
        stack.enter_context(running("hub", "hedgerow", "consortium", "serve", "hub"))
        for name, hospital in zip(names, hospitals, strict=True):
            hospital.join(charter)
            stack.enter_context(running(name, "hedgerow", "site", "start", f"{name}.yaml"))
        wait_for(", ".join(sorted(names)), "hub")
        lifecycle.run(["runtime=deployment", "runtime.consortium=hub", f"rounds={ROUNDS}", "out=run"])
    rounds = read_metrics(Path("run/metrics.jsonl"))
    if not all(site.epsilon for row in rounds for site in row.sites.values()):
        sys.exit("A site missed a round, so the times mean nothing.")
    answered = sum(Path(f"{name}.log").read_text().count("Answered train") for name in names)
    return [row.seconds for row in rounds], answered / sites / ROUNDS


def stock(sites):
    port, out, app = free_port(), Path("seconds.json").resolve(), Path("stock")
    app.mkdir()
    shutil.copy(Path(__file__).with_name("deployment_stock.py"), app / "app.py")
    project = STOCK_PROJECT.format(sites=sites, rounds=STOCK_ROUNDS, out=json.dumps(str(out)))
    (app / "pyproject.toml").write_text(project)
    Path("config.toml").write_text(f'[superlink.stock]\naddress = "{HOST}:{port}"\ninsecure = true\n')
    with ExitStack() as stack:
        stack.enter_context(running("link", "flower-superlink", "--insecure", f"--host={HOST}", f"--port={port}"))
        wait_for("Uvicorn running", "link")
        for number in range(sites):
            flags = ["--insecure", f"--superlink={HOST}:{port}", f"--host={HOST}", f"--port={free_port()}"]
            stack.enter_context(running(f"node-{number}", "flower-supernode", *flags))
        stack.enter_context(running("run", "flwr", "run", "stock", "stock", "--stream")).wait(PATIENCE)
    if not out.exists():
        sys.exit(f"Stock Flower did not finish:\n{Path('run.log').read_text()}")
    return json.loads(out.read_text())


def main(sites=4):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        os.environ.update(QUIET_ENVIRONMENT, FLWR_HOME=folder, PATH=path, OMP_NUM_THREADS="1")
        torch.set_num_threads(1)
        ours, messages = hedgerow(sites)
        times = {"Hedgerow": ours[1:], "Stock Flower": stock(sites)[1:]}
    print(f"Seconds a deployed round, with {sites} sites on {os.cpu_count()} cores")
    medians = [statistics.median(seconds) for seconds in times.values()]
    for (name, seconds), median in zip(times.items(), medians, strict=True):
        print(f"{name:<13} median {median:.2f}  from {min(seconds):.2f} to {max(seconds):.2f}  {len(seconds)} rounds")
    print(f"Ratio {medians[0] / medians[1]:.2f}; messages a site and round: {messages:g}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
