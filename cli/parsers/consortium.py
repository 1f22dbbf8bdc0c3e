"""`consortium`, `site`, `doctor` and `compose`."""

from argparse import ArgumentParser
from pathlib import Path

from . import Commands, command


def _consortium(actions: Commands) -> None:
    def action(name: str, summary: str) -> ArgumentParser:
        parser = command(actions, name, f"consortium.{name}", summary)
        parser.add_argument("folder", type=Path, metavar="FOLDER", help="the coordinator's folder")
        return parser

    init = action("init", "make the coordinator's keys and certificates")
    init.add_argument("--address", required=True, metavar="HOST:PORT", help="where sites reach this machine")
    init.add_argument("--listen", metavar="HOST:PORT", help="where the gateway listens; default: at --address")
    init.add_argument("--superlink", metavar="HOST:PORT", help="the private SuperLink; default: 127.0.0.1:9092")
    init.add_argument("--rpc", metavar="URL", help="the chain; default: http://127.0.0.1:8545")
    init.add_argument("--ipfs", metavar="URL", help="Kubo's API; default: http://127.0.0.1:5001")
    action("enrol", "add sites by their cards, and issue the charter").add_argument(
        "cards", nargs="*", type=Path, metavar="CARD"
    )
    action("serve", "run the SuperLink and its gateway")
    action("run", "train with the enrolled sites").add_argument("overrides", nargs="*", metavar="OVERRIDE")
    action("revoke", "remove a site, from the next round on").add_argument("name", metavar="SITE")


def _site(actions: Commands) -> None:
    def action(name: str, summary: str) -> ArgumentParser:
        parser = command(actions, name, f"hospital.{name}", summary)
        parser.add_argument("file", type=Path, metavar="SITE_FILE", help="the site's YAML file")
        return parser

    action("init", "make the site's keys, its privacy account and its card")
    join = action("join", "pin the coordinator and the roster")
    join.add_argument("charter", type=Path, metavar="CHARTER")
    join.add_argument("--fingerprint", help="refuse a charter with any other")
    action("start", "take part in the consortium's runs until stopped")
    action("status", "show what the site has spent, and the heads that it has seen")


def _compose(actions: Commands) -> None:
    file = command(actions, "file", "compose.file", "print a compose file")
    file.add_argument("--sites", type=int, default=4, metavar="N")
    file.add_argument("--gpu", action="store_true", help="give the sites the machine's GPUs")
    setup = command(actions, "setup", "compose.setup", "in a container: make keys and deal the data")
    setup.add_argument("--owner", required=True, metavar="UID:GID")
    command(actions, "coordinate", "compose.coordinate", "in a container: train, verify and export")


def register(commands: Commands) -> None:
    for name, summary, fill in (
        ("consortium", "coordinate hospitals that are on their own machines", _consortium),
        ("site", "take part in a consortium", _site),
        ("compose", "the docker compose stack", _compose),
    ):
        fill(commands.add_parser(name, help=summary).add_subparsers(required=True, metavar="ACTION"))
    doctor = command(commands, "doctor", "doctor.doctor", "check a site or a coordinator, and say what to fix")
    doctor.add_argument("path", type=Path, metavar="PATH", help="a site's file, or the coordinator's folder")
