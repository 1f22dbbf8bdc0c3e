"""`verify` and `ledger`."""

from argparse import ArgumentParser
from pathlib import Path

from . import Commands, command


def _reading(parser: ArgumentParser) -> ArgumentParser:
    parser.add_argument("path", nargs="?", type=Path, metavar="RUN_DIR", help="a run folder or an exported file")
    parser.add_argument("--rpc", metavar="URL", help="an Ethereum JSON-RPC node")
    parser.add_argument("--contract", metavar="ADDRESS", help="the run's contract")
    parser.add_argument("--ipfs", metavar="URL", help="a Kubo API")
    parser.add_argument("--key", type=Path, metavar="FILE", help="the consortium's key, for an encrypted record")
    return parser


def register(commands: Commands) -> None:
    summary = "replay a record; exit 0: verified, 1: failed, 3: only partly checkable"
    verify = _reading(command(commands, "verify", "auditing.verify", summary))
    verify.add_argument("--expect", metavar="[ROUND:]HEAD", help="a head that a site kept; the chain must have had it")
    verify.add_argument("--parts", type=Path, metavar="FOLDER", help="your own copy of a custom rule or model")
    verify.add_argument("--json", action="store_true", help="print the findings as JSON")

    ledger = commands.add_parser("ledger", help="show, fetch, export or publish a record")
    actions = ledger.add_subparsers(required=True, metavar="ACTION")
    _reading(command(actions, "show", "records.show", "list the rounds"))
    fetch = _reading(command(actions, "fetch", "records.fetch", "save the model of a round"))
    fetch.add_argument("--round", type=int, help="default: the last")
    fetch.add_argument("-o", "--out", type=Path, required=True, metavar="FILE")
    export = _reading(command(actions, "export", "records.export", "write the whole record as one file"))
    export.add_argument("-o", "--out", type=Path, required=True, metavar="FILE")
    publish = _reading(command(actions, "publish", "records.publish", "pin the artifacts in Kubo under the same CIDs"))
    publish.add_argument("--to", default="http://127.0.0.1:5001", metavar="URL", help="the Kubo API to pin in")
    publish.add_argument("--public-plaintext", action="store_true", help="allow plaintext on the public network")
    key = command(actions, "key", "records.key", "make a consortium key, for ledger.key=FILE")
    key.add_argument("path", type=Path, metavar="FILE")
