"""The arguments of each command. Every module here has `register(commands)` and imports nothing heavy."""

from argparse import ArgumentParser, _SubParsersAction

type Commands = _SubParsersAction[ArgumentParser]


def command(commands: Commands, name: str, handler: str, summary: str) -> ArgumentParser:
    """Add a command. `handler` is `module.function` under `hedgerow.cli`, imported only when it runs."""
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(handler=handler)
    return parser
