"""From Hydra overrides to checked settings."""

import re
import threading
from collections.abc import Sequence
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BaseModel, ValidationError

from ..conf.schema import Settings
from ..core.catalogue import BUILT_IN, GROUPS, Catalogue, suggest
from ..core.errors import SettingError

_hydra = threading.Lock()
_GLOBAL = re.compile(rb"\s*#\s*@package +_global_")


def parse(overrides: Sequence[str]) -> list[Override]:
    parsed = []
    for text in overrides:
        key, equals, value = text.partition("=")
        try:
            parsed.append(OverridesParser.create().parse_override(text))
        except HydraException:
            if not equals or not re.fullmatch(r"\+*[\w.]+", key) or value.startswith(("[", "{", "'", '"')):
                raise SettingError(f"{text} is not an override. Write KEY=VALUE, as in rounds=10.") from None
            # File names hold brackets, accents and the like, which Hydra takes only in quotes.
            parsed += parse([f"{key}='{value.replace(chr(39), chr(92) + chr(39))}'"])
    return parsed


def composed(overrides: Sequence[str], catalogue: Catalogue) -> dict[str, Any]:
    """Hydra's result. A key that no YAML file mentions is added, and is checked later with all the others."""
    texts = []
    for override in parse(overrides):
        key, text = override.key_or_group, str(override.input_line)
        if override.is_sweep_override():
            raise SettingError(f"{text} gives several values. Add -m for a sweep, or quote the value.")
        if key.endswith(("._target_", ".name")) or key.startswith("hydra"):
            raise SettingError(f"{text} cannot be set. Choose a part by its group, as in model=NAME.")
        if key in GROUPS:
            if (name := str(override.value())) not in (files := catalogue.files(key)):
                raise SettingError(f"{key}={name} is not installed here. {suggest(name, files)}")
            if key == "experiment" and not _GLOBAL.match(files[name].read_bytes()):
                raise SettingError(
                    f"{files[name]} must begin with `# @package _global_`, as UTF-8 with no byte-order mark before it."
                )
            texts.append(text.lstrip("+"))
        else:
            texts.append(text if override.is_delete() else "++" + text.lstrip("+"))
    if catalogue.folder and (own := (catalogue.folder / "conf").resolve()).is_dir():
        texts.append(f"hydra.searchpath=[{str(own.as_posix())!r}]")
    try:
        with _hydra, initialize_config_dir(str(BUILT_IN.resolve()), version_base="1.3"):
            config = compose("config", texts, return_hydra_config=True)
        choices = config.hydra.runtime.choices
        plain = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        values: Any = OmegaConf.to_container(plain, resolve=True)
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, UnicodeDecodeError) as error:
        cause = " ".join(str(error.__cause__ or error).split("\n\n")[0].split())
        raise SettingError(f"The configuration cannot be put together: {cause}") from None
    for group in GROUPS[:-1]:
        if isinstance(values.get(group), dict):
            values[group].setdefault("name", choices[group])
            values[group].pop("_target_", None)
    return dict(values)


def configure(overrides: Sequence[str], catalogue: Catalogue) -> Settings:
    """Raises `SettingError` with every key that is misspelt or impossible."""
    values = composed(overrides, catalogue)
    values.pop("sweep", None)
    sections = [values.get(key) for key in ("model", "privacy", "train")]
    if all(isinstance(section, dict) for section in sections):
        _apply_recipe(values)
    if isinstance(values.get("out"), int | float):
        values["out"] = next(
            text.partition("=")[2] for text in reversed(overrides) if text.lstrip("+").startswith("out=")
        )
    if isinstance(partition := values.get("partition"), dict) and partition["name"] == "iid" and "alpha" in partition:
        partition["name"] = "dirichlet"
    return validated(values)


def _apply_recipe(values: dict[str, Any]) -> None:
    """Fill each training setting that the user left null from the model's recipe, or else from the schema."""
    recipes = values["model"].pop("recipe", None) or {}
    recipe = dict(recipes.get("private" if values["privacy"]["name"] == "record" else "plain", {}))
    chosen = {key: value for key, value in values["train"].items() if value is not None}
    if "lr" in chosen:
        recipe.pop("noise_limit", None)  # A learning rate that the user chose is not lowered behind their back.
    clip = recipe.pop("clip", 1.0)
    if values["privacy"].get("clip") is None:
        values["privacy"]["clip"] = clip
    values["train"] = recipe | chosen


def validated(values: object) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise SettingError("\n".join(problems(error, Settings))) from None


def problems(error: ValidationError, schema: type[BaseModel]) -> list[str]:
    """A line for each mistake, with the key, the value and the remedy."""
    lines = []
    for problem in error.errors():
        place, value = [str(part) for part in problem["loc"]], problem["input"]
        if problem["type"] == "missing":
            lines.append(f"{'.'.join(place)} is not set. Give it a value.")
        elif problem["type"] == "extra_forbidden":
            section: Any = schema
            for part in place[:-1]:
                section = getattr(section, "model_fields", {}).get(part)
                section = section and section.annotation
            remedy = suggest(place[-1], getattr(section, "model_fields", ()))
            while isinstance(value, dict) and len(value) == 1:
                [(part, value)] = value.items()
                place.append(str(part))
            lines.append(f"{'.'.join(place)}={value} is not a setting. {remedy}")
        else:
            lines.append(
                f"{'.'.join(place)}={value} is not allowed. {problem['msg'].replace('Input should', 'It must')}."
            )
    return lines
