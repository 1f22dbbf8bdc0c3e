"""`flower-simulation`, which Flower no longer ships: `hedgerow run runtime=simulation` under its flags."""

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

from ..core.errors import SettingError
from . import main as hedgerow


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("flower-simulation", description="Run Hedgerow on Flower's simulation runtime.")
    parser.add_argument("--app", type=Path, default=Path(), metavar="FOLDER", help="the folder to run in")
    parser.add_argument("--num-supernodes", type=int, required=True, metavar="N", help="the number of sites")
    parser.add_argument(
        "--run-config", action="append", default=[], help="""a TOML file, or overrides: 'rounds=5 strategy="krum"'"""
    )
    parser.add_argument("--backend", choices=["ray"], default="ray")
    parser.add_argument("--backend-config", default="{}", metavar="JSON", help="client_resources and init_args")
    options = parser.parse_args(arguments)
    os.environ.update(hedgerow.QUIET_ENVIRONMENT)
    from ..runtime.flower_flags import as_overrides

    try:
        overrides = as_overrides(options.app, options.num_supernodes, options.run_config, options.backend_config)
    except SettingError as error:
        print(f"flower-simulation: {error}", file=sys.stderr)
        return 2
    with chdir(options.app):
        return hedgerow.main(["run", *overrides])
