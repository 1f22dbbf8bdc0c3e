"""The `hedgerow` command. Each subcommand's module is imported only when it runs, so help is instant."""

import argparse
import gc
import importlib
import logging
import os
import pkgutil
import sys
from collections.abc import Sequence
from types import ModuleType

from ..core.errors import HedgerowError, SettingError
from . import parsers

QUIET_ENVIRONMENT = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
_SILENT = logging.NullHandler()


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("hedgerow", description="Robust, private and provable federated learning.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    # In reverse alphabetical order, `run` comes first.
    for name in sorted((module.name for module in pkgutil.iter_modules(parsers.__path__)), reverse=True):
        importlib.import_module(f"{parsers.__name__}.{name}").register(commands)
    return parser


def _imported(name: str) -> ModuleType:
    """Imports make many lasting objects, which the garbage collector would scan again and again."""
    if name not in sys.modules:
        gc.disable()
        try:
            importlib.import_module(name)
        finally:
            gc.freeze()
            gc.enable()
    return sys.modules[name]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = build_parser()
    options, rest = parser.parse_known_args(arguments)
    if rest and (not hasattr(options, "overrides") or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        options.overrides += rest
    os.environ.update(QUIET_ENVIRONMENT)
    logging.getLogger("hedgerow").addHandler(logging.lastResort or logging.NullHandler())
    logging.getLogger().addHandler(_SILENT)  # Or importing Opacus would add one that repeats each message.
    module, _, function = options.handler.partition(".")
    try:
        return getattr(_imported(f"{__package__}.{module}"), function)(options) or 0
    except HedgerowError as error:
        print(f"hedgerow: {error}", file=sys.stderr)
        return 2 if isinstance(error, SettingError) else 1
    except KeyboardInterrupt as interrupt:
        print(f"hedgerow: {str(interrupt) or 'Stopped.'}", file=sys.stderr)
        return 130
    except OSError as error:
        if error.filename is None and not isinstance(error, BrokenPipeError):
            raise
        print(f"hedgerow: {error.filename or 'output'}: {error.strerror}.", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
