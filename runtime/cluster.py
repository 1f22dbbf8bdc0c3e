"""Starting or joining Ray, and sharing it between sites."""

import importlib.util
import logging
import math
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..core.errors import SettingError, UnavailableError


def require_ray() -> None:
    if importlib.util.find_spec("ray") is None:
        raise SettingError("runtime=simulation needs Ray. In Hedgerow's folder, run `pip install '.[simulation]'`.")


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


@contextmanager
def cluster(address: str | None, options: Mapping[str, Any]) -> Iterator[list[dict[str, float]]]:
    """The resources of each machine in the cluster at `address`, or in one that lasts as long as this block.

    A cluster of Hedgerow's own listens on loopback. Ray asks cloud metadata services where it is, even with usage
    statistics off, unless it finds a cluster file in its home; so it gets a scratch home that has one.
    """
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        private = {"HOME": home, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
        arguments: dict[str, Any] = {"logging_level": logging.ERROR, "include_dashboard": False}
        if address is None:
            arguments["runtime_env"] = {"env_vars": {"HOME": str(Path.home())}}
        with _environment({} if address else private):
            ray = importlib.import_module("ray")
            try:
                ray.init(address or "local", **(arguments | dict(options)))
            except (TypeError, ValueError, RuntimeError) as error:
                raise SettingError(f"Ray does not start with these settings: {error}") from None
            except ConnectionError:
                raise UnavailableError(f"No Ray cluster answers at {address}. Start it with `ray start`.") from None
        try:
            yield [node["Resources"] for node in ray.nodes() if node["Alive"]]
        finally:
            ray.shutdown()


def worker_resources(
    machines: Sequence[Mapping[str, float]], sites: int, cpus: float | None, gpus: float | None
) -> dict[str, float]:
    """What each worker reserves. By default about as many fit as there are sites or cores, and they share the GPUs."""
    cores, cards = (sum(machine.get(kind, 0) for machine in machines) for kind in ("CPU", "GPU"))
    if cpus is None:
        cpus = max(1, min(cores // sites, *(machine["CPU"] for machine in machines if machine.get("CPU")), math.inf))
    if gpus is None:
        gpus = cards and math.floor(1e4 / math.ceil(max(1, cores // cpus) / cards)) / 1e4
    if not any(machine.get("CPU", 0) >= cpus and machine.get("GPU", 0) >= gpus for machine in machines):
        raise SettingError(
            f"No machine has runtime.cpus={cpus:g} and runtime.gpus={gpus:g}: the cluster has {cores:g} cores and "
            f"{cards:g} GPUs. Ask for less."
        )
    return {"num_cpus": cpus, "num_gpus": gpus}
