"""`run`, `plan`, `resume` and `list`."""

from pathlib import Path

from . import Commands, command

_OVERRIDES = "Hydra overrides, such as data=digits strategy=krum privacy.epsilon=4"


def register(commands: Commands) -> None:
    run = command(commands, "run", "training.run", "train a model")
    run.add_argument("overrides", nargs="*", metavar="OVERRIDE", help=_OVERRIDES)
    run.add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
    plan = command(commands, "plan", "planning.plan", "show ε, noise, tolerated attackers, disk and time")
    plan.add_argument("overrides", nargs="*", metavar="OVERRIDE", help=_OVERRIDES)
    resume = command(commands, "resume", "training.resume", "continue a run from its last recorded round")
    resume.add_argument("path", type=Path, metavar="RUN_DIR")
    command(commands, "list", "listing.parts", "list rules, attacks, data sets, models and experiments")
