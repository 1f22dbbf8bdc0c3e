"""From the name of a part (a rule, an attack, a model, a data source) to its function.

A name means the file `conf/GROUP/NAME.yaml`, in Hedgerow or in a folder that the operator of this machine
chose. Only that file says what to import, so a name from the network or a record cannot run foreign code.
"""

import difflib
import importlib
import inspect
import sys
from annotationlib import Format, ForwardRef
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import yaml
from pydantic import ConfigDict, TypeAdapter, ValidationError

from .errors import SettingError

BUILT_IN = Path(__file__).parent.parent / "conf"
GROUPS = (
    "strategy",
    "attack",
    "privacy",
    "personalization",
    "data",
    "partition",
    "model",
    "ledger",
    "runtime",
    "experiment",
)


def suggest(word: str, known: Iterable[str]) -> str:
    """The remedy for a name that is not among `known`."""
    choices = sorted(known)
    if close := difflib.get_close_matches(word, choices, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(choices)}." if choices else "Remove it."


@dataclass(frozen=True)
class Catalogue:
    """The built-in parts, and those under `folder`/conf."""

    folder: Path | None = None

    def files(self, group: str) -> dict[str, Path]:
        roots = [BUILT_IN] if self.folder is None else [self.folder / "conf", BUILT_IN]
        return {path.stem: path for root in roots for path in sorted((root / group).glob("*.yaml"))}

    def find(self, group: str, name: str) -> Callable[..., Any]:
        """The function or class behind `group=name`."""
        return _find(self, group, name)

    def bind(self, group: str, name: str, options: Mapping[str, Any], supplied: Collection[str] = ()) -> partial[Any]:
        """The part with `options` checked against its signature. Hedgerow passes `supplied` itself."""
        function = self.find(group, name)
        return partial(function, **check_options(function, group, options, supplied))


@cache
def _find(catalogue: Catalogue, group: str, name: str) -> Callable[..., Any]:
    files = catalogue.files(group)
    if name not in files:
        raise SettingError(f"{group}={name} is not installed here. {suggest(name, files)}")
    content = yaml.safe_load(files[name].read_bytes())
    section = content.get(group, content) if isinstance(content, dict) else None
    target = section.get("_target_") if isinstance(section, dict) else None
    if not isinstance(target, str) or "." not in target:
        raise SettingError(f"{files[name]} needs a line such as `_target_: my_module.my_function`.")
    if not files[name].is_relative_to(BUILT_IN) and str(catalogue.folder) not in sys.path:
        sys.path.append(str(catalogue.folder))
    module, _, attribute = target.rpartition(".")
    try:
        function: Callable[..., Any] = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise SettingError(f"{files[name]} names {target}, which cannot be imported: {error}") from None
    return function


def parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """A user's annotations may name what only a type checker imports, so those are left unevaluated."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


def _kind(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    kind = parameter.annotation
    if isinstance(kind, str):
        kind = ForwardRef(kind, module=function.__module__).evaluate(format=Format.FORWARDREF)
    return Any if kind is parameter.empty or isinstance(kind, ForwardRef) else kind


def check_options(
    function: Callable[..., Any], group: str, options: Mapping[str, Any], supplied: Collection[str] = ()
) -> dict[str, Any]:
    """`options` converted to the types of the function's keyword-only parameters."""
    accepted = {
        key: parameter
        for key, parameter in parameters(function).items()
        if parameter.kind is parameter.KEYWORD_ONLY and key not in supplied
    }
    checked = {}
    for key, value in options.items():
        if key not in accepted:
            raise SettingError(f"{group}.{key}={value} is not a setting. {suggest(key, accepted)}")
        adapter: TypeAdapter[Any] = TypeAdapter(_kind(function, accepted[key]), config=ConfigDict(allow_inf_nan=False))
        try:
            checked[key] = adapter.validate_python(value)
        except ValidationError as error:
            raise SettingError(f"{group}.{key}={value} is not allowed. {error.errors()[0]['msg']}.") from None
    for key, parameter in accepted.items():
        if key not in checked and parameter.default is parameter.empty:
            raise SettingError(f"{group}.{key} is not set. Add {group}.{key}=... to the command.")
    return checked
