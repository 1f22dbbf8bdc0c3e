"""The compose file for any number of sites."""

import json
from pathlib import Path
from typing import Any

import yaml

from ...core.errors import SettingError
from .serving import gateway_arguments, superlink_arguments

ROOT = Path("/srv")
HUB, TLS, RUNS, SITES = ROOT / "hub", ROOT / "tls", ROOT / "runs", ROOT / "sites"
DEVICES = ROOT / "devices"
STATE = (HUB, TLS, ROOT / "ganache", ROOT / "kubo", DEVICES)
"""Each is a volume of that name. So is each site's home."""
GATEWAY_PORT, SUPERLINK_PORT, BROKER_PORT = 8443, 9092, 8883
_USER = "${HEDGEROW_USER:-1000:1000}"
_OVERRIDES = {"HEDGEROW_OVERRIDES": "${HEDGEROW_OVERRIDES:-}"}
_FROM_HOST = [f"./runs:{RUNS}", f"${{HEDGEROW_DATA:-./runs}}:{ROOT}/data:ro"]
_GPU = {"deploy": {"resources": {"reservations": {"devices": [{"driver": "nvidia", "capabilities": ["gpu"]}]}}}}
_KUBO = (
    'test -f "$$IPFS_PATH/config" || ipfs init --profile=test,autoconf-off; rm -f "$$IPFS_PATH/api"; '
    """ipfs config --json Addresses '{"API": "/ip4/0.0.0.0/tcp/5001", "Swarm": []}' && """
    "exec ipfs daemon --offline --routing=none"
)
_HEADER = """\
# Written by `hedgerow compose file --sites {sites}{gpu}`. See docs/deployment.md.
#   docker compose up
#   HEDGEROW_OVERRIDES="strategy=median rounds=10" docker compose up
"""
Service = dict[str, Any]


def _healthy(*test: str) -> Service:
    return {"healthcheck": {"test": ["CMD", *test], "interval": "5s", "timeout": "10s", "start_period": "180s"}}


def _listening(port: int) -> Service:
    return _healthy("python", "-c", f"import socket; socket.create_connection(('127.0.0.1', {port}))")


def _after(*healthy: str) -> Service:
    needs = {name: {"condition": "service_healthy", "restart": True} for name in healthy}
    return {"depends_on": {"setup": {"condition": "service_completed_successfully"}} | needs}


def _service(image: str | None, command: list[str], volumes: list[str], networks: list[str]) -> Service:
    """`image` None is Hedgerow's own, which `setup` builds."""
    return {
        **({"image": image} if image else {"image": "hedgerow:local", "pull_policy": "never"}),
        "command": command,
        "user": _USER,
        "init": True,
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges:true"],
        "restart": "unless-stopped",
        "volumes": volumes,
        "networks": networks,
    } | _after()


def _backend() -> dict[str, Service]:
    chain = ["--server.host=0.0.0.0", f"--database.dbPath={ROOT}/ganache/chain", "--chain.hardfork=shanghai"]
    chain += ["--wallet.totalAccounts=1", "--wallet.lock", "--logging.quiet"]
    link = ["flower-superlink", *superlink_arguments(TLS, "0.0.0.0", str(SUPERLINK_PORT))]
    return {
        "ganache": _service("trufflesuite/ganache:v7.9.2", chain, [f"ganache:{ROOT}/ganache"], ["backend"])
        | {"platform": "linux/amd64"}
        | _healthy("node", "-e", "require('net').connect(8545, '127.0.0.1', () => process.exit())"),
        "kubo": _service("ipfs/kubo:v0.40.1", [_KUBO], [f"kubo:{ROOT}/kubo"], ["backend"])
        | {"entrypoint": ["sh", "-c"], "environment": {"IPFS_PATH": f"{ROOT}/kubo", "IPFS_TELEMETRY": "off"}}
        | _healthy("ipfs", "--api=/ip4/127.0.0.1/tcp/5001", "id"),
        "superlink": _service(None, link, [f"tls:{TLS}:ro"], ["backend"])
        | {"environment": {"FLWR_LOG_LEVEL": "WARNING"}}
        | _listening(SUPERLINK_PORT),
        "gateway": _service("nginx:1.30.6-alpine", gateway_arguments(TLS), [f"tls:{TLS}"], ["backend", "sites"])
        | {"entrypoint": ["nginx"]}
        | _healthy("test", "-s", f"{TLS}/nginx.pid")
        | _after("ganache", "superlink"),
    }


def _device_gateway() -> dict[str, Service]:
    """Mosquitto and its collector, as one hospital would run them for its sensors."""
    folder, state, schema = f"{DEVICES}/gateway", f"devices:{DEVICES}", f"{ROOT}/schema.yaml"
    init = f"hedgerow gateway init {folder} --schema={schema} --host=127.0.0.1 --host=broker --listen=0.0.0.0"
    broker = ["sh", "-ec", f"test -d {folder} || {init} --port={BROKER_PORT}; exec hedgerow gateway broker {folder}"]
    from_host = f"${{HEDGEROW_SCHEMA:-./examples/wearable.yaml}}:{schema}:ro"
    return {
        "broker": _service(None, broker, [state, from_host], ["devices"])
        | {"ports": [f"127.0.0.1:{BROKER_PORT}:{BROKER_PORT}"], "profiles": ["devices"]}
        | _listening(BROKER_PORT),
        "collector": _service(None, ["hedgerow", "gateway", "collect", folder, "--host=broker"], [state], ["devices"])
        | {"profiles": ["devices"]}
        | _after("broker"),
    }


def compose_file(sites: int, *, gpu: bool = False) -> str:
    """With `gpu`, the sites and the coordinator share the machine's GPUs."""
    if not 1 <= sites <= 200:
        raise SettingError(f"--sites {sites} is not allowed. Choose from 1 to 200.")
    names, devices = [f"site-{number:0{max(2, len(str(sites - 1)))}}" for number in range(sites)], _GPU if gpu else {}
    state = [f"{path.name}:{path}" for path in STATE]
    services = {
        # Root, only because Docker makes new volumes root's. It hands them over and exits.
        "setup": {
            "build": ".",
            "image": "hedgerow:local",
            "pull_policy": "build",
            "command": ["hedgerow", "compose", "setup", f"--owner={_USER}"],
            "user": "0:0",
            "environment": _OVERRIDES,
            "restart": "no",
            "volumes": [*_FROM_HOST, *state, *(f"{name}:{SITES}/{name}" for name in names)],
            "networks": ["downloads"],
        }
        | devices,
        **_backend(),
        "coordinator": _service(
            None, ["hedgerow", "compose", "coordinate"], [*_FROM_HOST, f"hub:{HUB}"], ["backend", "downloads"]
        )
        | {"environment": _OVERRIDES, "restart": "on-failure:5"}
        | _after("ganache", "kubo", "superlink", "gateway")
        | devices,
    }
    for name in names:
        start = ["hedgerow", "site", "start", f"{ROOT}/site/site.yaml"]
        services[name] = (
            _service(None, start, [f"{name}:{ROOT}/site"], ["sites"])
            # Compose restarts a site when this changes, so that it reads what `setup` has dealt to it anew.
            | {"labels": {"hedgerow.overrides": _OVERRIDES["HEDGEROW_OVERRIDES"]}}
            | _healthy("sh", "-c", f"find {ROOT}/site/state/alive -mmin -1 | grep -q .")
            | _after("gateway")
            | devices
        )
    services["one-gpu"] = (
        _service(None, ["sh", "-fc", "exec hedgerow run device=cuda $$HEDGEROW_OVERRIDES"], _FROM_HOST, ["downloads"])
        | {"environment": _OVERRIDES, "restart": "no", "profiles": ["gpu"]}
        | _GPU
    )
    stack = {
        "name": "hedgerow",
        "services": services | _device_gateway(),
        "networks": {"backend": {"internal": True}, "sites": {}, "downloads": {}, "devices": {}},
        "volumes": {name: {} for name in (*(path.name for path in STATE), *names)},
    }
    plain = json.loads(json.dumps(stack))  # Shared parts would otherwise become anchors with made-up names.
    body = yaml.safe_dump(plain, sort_keys=False, default_flow_style=None, width=120)
    return _HEADER.format(sites=sites, gpu=" --gpu" * gpu) + body
