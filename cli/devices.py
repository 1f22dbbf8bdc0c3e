"""`hedgerow device` and `hedgerow gateway`."""

import io
import secrets
import signal
import sys
import time
from argparse import Namespace
from threading import Event

from ..core.errors import SettingError
from ..data.devices import collector
from ..data.devices.device import deliver, replay, stream
from ..data.devices.gateway import Gateway
from ..data.devices.link import Credential
from ..data.devices.store import open_store
from ..data.devices.wire import sent_columns
from ..data.places import expand, files_under
from ..data.tables.grid import SUFFIXES
from .drafting import dialect_of
from .text import printable


def device(options: Namespace) -> None:
    credential, dialect = Credential(options.credential), dialect_of(options)
    name = credential.address.name
    if options.recording if options.files else options.speed:
        raise SettingError("--speed is for files, and --recording for a stream. Leave out the one that does not fit.")
    if options.files:
        parcels = replay(files_under(expand(options.files), SUFFIXES), credential.schema, dialect, options.speed)
    else:
        recording = options.recording or f"{time.strftime('%Y-%m-%d-%H%M%S')}-{secrets.token_hex(4)}"
        # A reader of its own: Python cannot exit while a thread waits on `sys.stdin`.
        lines = io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False))
        parcels = stream(lines, recording, credential.schema, dialect)
    print(f"The site has all {deliver(credential, parcels, options.patience, options.host):,} readings of {name}.")


def init(options: Namespace) -> None:
    Gateway.create(options.path, options.schema, options.host, options.port, options.listen)
    print(f"Made {options.path}. It holds keys and will hold raw readings: keep it at the site.")


def enrol(options: Namespace) -> None:
    Gateway.at(options.path).enrol(options.name, options.out)
    print(f"Wrote {options.out}. Move it to the device {options.name}, and to no other.")


def revoke(options: Namespace) -> None:
    Gateway.at(options.path).revoke(options.name)
    print(f"The collector now refuses {options.name}. Restart the broker before you enrol that name again.")


def broker(options: Namespace) -> None:
    Gateway.at(options.path).become_broker()


def collect(options: Namespace) -> None:
    gateway, stop = Gateway.at(options.path), Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    count = collector.collect(gateway, stop, lambda text: print(printable(text), flush=True), options.host)
    print(f"Stopped. The site has {count:,} readings.")


def snapshot(options: Namespace) -> None:
    gateway = Gateway.at(options.path)
    with open_store(gateway.store) as store:
        recordings, readings = store.snapshot(options.out, sent_columns(gateway.collector.schema))
    print(f"Wrote {readings:,} readings of {recordings:,} recordings to {options.out}")
