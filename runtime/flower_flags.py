"""The flags of Flower's former `flower-simulation` command, as Hydra overrides."""

import json
import shlex
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from flwr.common.config import flatten_dict

from ..core.errors import SettingError

_ALIASES = {"num-server-rounds": "rounds"}
_RESOURCES = {"num_cpus": "runtime.cpus", "num_gpus": "runtime.gpus"}


def _hydra(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{_hydra(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise SettingError(f"--run-config cannot be split into words: {error}. Check its quotes.") from None


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text())
    except (OSError, ValueError) as error:
        raise SettingError(f"{path} cannot be read as TOML: {error}") from None


def _run_config(app: Path, given: Sequence[str]) -> list[str]:
    """As in Flower, a key that is given replaces the app's value for it."""
    project = _toml(app / "pyproject.toml") if (app / "pyproject.toml").exists() else {}
    config: dict[str, object] = dict(flatten_dict(project.get("tool", {}).get("flwr", {}).get("app", {}).get("config")))
    for text in given:
        if text.endswith(".toml") and "=" not in text:
            config |= flatten_dict(_toml(Path(text)))
            continue
        for word in _words(text):
            key, equals, value = word.partition("=")
            if not equals:
                raise SettingError(f"""{word} in --run-config is not KEY=VALUE. Write 'rounds=5 strategy="krum"'.""")
            config[key] = value
    overrides = _words(str(config.pop("overrides", "")))
    return [*overrides, *(f"{_ALIASES.get(key, key)}={value}" for key, value in config.items())]


def _backend_config(text: str) -> list[str]:
    try:
        config = {
            section.replace("-", "_"): {key.replace("-", "_"): value for key, value in values.items()}
            for section, values in json.loads(text).items()
        }
    except ValueError, AttributeError:
        example = '{"client_resources": {"num_cpus": 1, "num_gpus": 0.25}}'
        raise SettingError(f"--backend-config {text} is not JSON like {example}.") from None
    resources, ray = config.pop("client_resources", {}), config.pop("init_args", {})
    if unknown := [*config, *(resources.keys() - _RESOURCES)]:
        raise SettingError(f"--backend-config has {unknown[0]}. Give init_args, and client_resources for CPUs or GPUs.")
    values = {_RESOURCES[key]: value for key, value in resources.items()}
    values |= {"runtime.address": ray.pop("address", None), "runtime.ray": ray or None}
    return [f"{key}={_hydra(value)}" for key, value in values.items() if value is not None]


def as_overrides(app: Path, supernodes: int, run_config: Sequence[str], backend_config: str) -> list[str]:
    if not app.is_dir():
        raise SettingError(f"--app {app} is not a folder. Give Hedgerow's folder, or one with your own conf/.")
    fixed = [f"sites={supernodes}", "runtime=simulation"]
    return [*_run_config(app, run_config), *fixed, *_backend_config(backend_config)]
