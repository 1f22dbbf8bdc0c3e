"""`hedgerow consortium`."""

from argparse import Namespace
from pathlib import Path

from ..core.catalogue import Catalogue
from ..runtime import lifecycle
from ..runtime.deployment import serving
from ..runtime.deployment.documents import Card, HubFile
from ..runtime.deployment.hub import Hub
from .daemon import run_as_daemon
from .progress import display
from .text import table
from .training import print_summary


def init(options: Namespace) -> None:
    given = {name: value for name in HubFile.model_fields if (value := getattr(options, name, None))}
    hub = Hub(options.folder)
    hub.create(HubFile.of({"listen": options.address} | given, "the command"))
    print(f"Made {hub.path}. Back it up, and keep it private.\n\nNext:\n  hedgerow consortium enrol {hub.path} CARD...")


def enrol(options: Namespace) -> None:
    hub = Hub(options.folder)
    charter = hub.enrol([Card.read(path) for path in options.cards])
    rows = [(name, card.member.units, card.fingerprint) for name, card in hub.cards().items()]
    print(table([("site", "size", "card's fingerprint"), *rows]))
    print(f"\nSend {hub.charter} to every site. Its fingerprint is {charter.fingerprint}.")


def serve(options: Namespace) -> None:
    run_as_daemon()
    serving.serve(Hub(options.folder))


def run(options: Namespace) -> None:
    hub = Hub(options.folder)
    with display() as shown:
        summary = lifecycle.run(hub.overrides(options.overrides, Catalogue(Path.cwd())), shown.observer)
    if shown.folder:
        print_summary(summary, shown.folder)
        print(f"KEY_FILE is {hub.key}")


def revoke(options: Namespace) -> None:
    Hub(options.folder).revoke(options.name)
    print(f"Revoked {options.name}. A run in progress records that before its next round.")
