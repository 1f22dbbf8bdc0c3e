"""`hedgerow site`."""

from argparse import Namespace

from ..core.errors import SettingError
from ..runtime.deployment.documents import Charter
from ..runtime.deployment.hospital import Hospital
from .daemon import run_as_daemon
from .text import spans, table


def init(options: Namespace) -> None:
    hospital = Hospital(options.file)
    card = hospital.create()
    print(f"The keys and the privacy account are in {hospital.state}. Back it up, and keep it private.")
    print(f"Send {hospital.card} to the coordinator. Its fingerprint is {card.fingerprint}.")
    print(f"It makes public the site's name, its schema and its size: {card.member.units} {card.spec.unit}s.")


def join(options: Namespace) -> None:
    hospital, charter = Hospital(options.file), Charter.read(options.charter)
    if options.fingerprint not in (None, charter.fingerprint):
        raise SettingError(f"{options.charter} has the fingerprint {charter.fingerprint}. Ask for it again.")
    hospital.join(charter)
    print(table([("coordinator", charter.coordinator), *((name, at.address) for name, at in charter.roster.items())]))
    print(f"\nJoined {charter.address}. Check that the other sites have this fingerprint too: {charter.fingerprint}.")


def start(options: Namespace) -> None:
    run_as_daemon()
    Hospital(options.file).serve()


def status(options: Namespace) -> None:
    hospital = Hospital(options.file)
    print(hospital.spending())
    for run, progress in hospital.runs().items():
        unlisted = f"; its update was left out of rounds {spans(progress.unlisted)}" if progress.unlisted else ""
        print(f"Run {run}: head {progress.head} after round {progress.seen}{unlisted}")
