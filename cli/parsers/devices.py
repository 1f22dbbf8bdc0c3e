"""`device` and `gateway`."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from . import Commands, command
from .data import with_dialect

_HOST = "the broker's host, if not the one that the credential names"


def positive(text: str) -> float:
    if not (value := float(text)) > 0:
        raise ArgumentTypeError(f"{text} is not above 0")
    return value


def register(commands: Commands) -> None:
    device = with_dialect(command(commands, "device", "devices.device", "send a sensor's readings to its site"))
    device.add_argument("credential", type=Path, metavar="CREDENTIAL", help="the folder from `gateway enrol`")
    device.add_argument("files", nargs="*", metavar="FILE", help="recordings; default: JSON lines on standard input")
    device.add_argument("--speed", type=positive, metavar="X", help="replay at X times real time; default: at once")
    device.add_argument("--recording", metavar="NAME", help="the stream's name; default: a new one")
    device.add_argument("--patience", type=positive, default=600, metavar="SECONDS", help="how long a break may last")
    device.add_argument("--host", help=_HOST)

    gateway = commands.add_parser("gateway", help="receive and keep the readings of a site's devices")
    actions = gateway.add_subparsers(required=True, metavar="ACTION")

    def action(name: str, summary: str) -> ArgumentParser:
        parser = command(actions, name, f"devices.{name}", summary)
        parser.add_argument("path", type=Path, metavar="GATEWAY", help="the gateway's folder")
        return parser

    init = action("init", "make a gateway's folder, with its keys and its broker's settings")
    init.add_argument("--schema", type=Path, required=True, metavar="FILE")
    init.add_argument("--host", action="append", default=[], help="a name of the broker; devices call the first")
    init.add_argument("--port", type=int, default=8883)
    init.add_argument("--listen", default="127.0.0.1", metavar="ADDRESS", help="default: this machine only")
    enrol = action("enrol", "make a device's credential")
    enrol.add_argument("name", metavar="DEVICE")
    enrol.add_argument("-o", "--out", type=Path, required=True, metavar="CREDENTIAL", help="a new folder")
    action("revoke", "withdraw a device's credential").add_argument("name", metavar="DEVICE")
    action("broker", "run Mosquitto with the gateway's settings")
    action("collect", "store what devices send, until stopped").add_argument("--host", help=_HOST)
    snapshot = action("snapshot", "write the readings so far as a folder for data=sensor")
    snapshot.add_argument("-o", "--out", type=Path, required=True, metavar="FOLDER")
