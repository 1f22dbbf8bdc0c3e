"""The accuracy figures of docs/own-data.md and docs/devices.md.

    python -m benchmarks.real_data FOLDER [heart] [wearable] [blood]

FOLDER holds heart/*.data, wearable/ROOM/TRIAL and blood.npz.
"""

import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from hedgerow.core.assessment import Assessment
from hedgerow.core.catalogue import Catalogue
from hedgerow.data.devices.device import deliver, replay
from hedgerow.data.devices.gateway import Gateway
from hedgerow.data.devices.link import Credential
from hedgerow.data.devices.store import open_store
from hedgerow.data.devices.wire import Parcel, sent_columns
from hedgerow.data.places import files_under
from hedgerow.data.records import joined
from hedgerow.data.tables.grid import SUFFIXES, Dialect
from hedgerow.models.assessment import assess
from hedgerow.runtime.configure import configure
from hedgerow.runtime.consortium import Consortium
from hedgerow.runtime.lifecycle import run
from hedgerow.runtime.predict import Predictor
from PIL import Image

EXAMPLES = Path(__file__).parent.parent / "examples"
SEEDS = range(5)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


class Service:
    """`hedgerow gateway ACTION` in the background. It is stopped without warning, as by a power cut."""

    def __init__(self, action: str, gateway: Path) -> None:
        self.command = [sys.executable, "-m", "hedgerow.cli.main", "gateway", action, str(gateway)]
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def restart(self) -> None:
        self.kill()
        self.start()


@contextmanager
def serving(gateway: Gateway) -> Iterator[tuple[Service, Service]]:
    """The broker and the collector."""
    services = Service("broker", gateway.folder), Service("collect", gateway.folder)
    try:
        yield services
    finally:
        for service in services:
            service.kill()


def through_broker(recordings: Path, work: Path) -> int:
    """Send a room's trials to a site of its own, with a broker restart on the way, into `work`/sites.

    Gives the number of readings in the snapshot.
    """
    gateway = Gateway.create(
        work / f"{recordings.name}.gateway", EXAMPLES / "wearable.yaml", [], free_port(), "127.0.0.1"
    )
    credential = Credential(work / f"{recordings.name}.device")
    gateway.enrol("belt", credential.folder)
    with serving(gateway) as (broker, _):

        def interrupted() -> Iterator[Parcel]:
            for number, parcel in enumerate(replay(files_under([recordings], SUFFIXES), credential.schema, Dialect())):
                if number == 5:
                    broker.restart()
                yield parcel

        deliver(credential, interrupted(), patience=60)
    with open_store(gateway.store) as store:
        return store.snapshot(work / "sites" / recordings.name, sent_columns(credential.schema))[1]


def held_out(overrides: Sequence[str], out: Path) -> Assessment:
    """Train, and assess the global model on the held-out records of all sites together."""
    run([*overrides, f"out={out}"])
    sites = Consortium.simulate(configure(overrides, Catalogue()), Catalogue()).sites
    records, network = joined([held for _, held in sites.values()]), Predictor.load(out).network
    return assess(network.outputs(network.features(records.inputs)), records, network.spec)


def report(title: str, overrides: Sequence[str], figure: str, work: Path) -> None:
    values = []
    for seed in SEEDS:
        found = held_out([*overrides, f"seed={seed}"], work / f"{title} {seed}".replace(" ", "-"))
        estimate = getattr(found, figure)
        values.append(estimate.value)
        print(
            f"  seed {seed}: {estimate.value:.1%} ({estimate.low:.1%} to {estimate.high:.1%}) "
            f"on {found.records:,} records of {found.units:,} units"
        )
    print(f"{title}: mean {figure} {np.mean(values):.1%}, standard deviation {np.std(values, ddof=1):.1%}", flush=True)


def heart(folder: Path, work: Path) -> None:
    data = ["data=table", f"data.path={folder}/heart/*.data", f"data.schema={EXAMPLES}/heart.yaml"]
    for privacy in ("record", "none"):
        report(f"heart privacy {privacy}", [*data, f"privacy={privacy}"], "accuracy", work)


def wearable(folder: Path, work: Path) -> None:
    count = sum(through_broker(room, work) for room in sorted(folder.glob("wearable/*/")))
    print(f"wearable: the sites have {count:,} readings")
    data = ["data=sensor", f"data.path={work}/sites", f"data.schema={EXAMPLES}/wearable.yaml"]
    for privacy in ("record", "none"):
        report(f"wearable privacy {privacy}", [*data, f"privacy={privacy}"], "balanced_accuracy", work)


def write_folders(file: Path, folder: Path) -> None:
    """An .npz file in MedMNIST's layout as FOLDER/SPLIT/CLASS/NUMBER.png."""
    with np.load(file) as arrays:
        for split in ("train", "val", "test"):
            labels = arrays[f"{split}_labels"].ravel()
            for label in np.unique(labels):
                (folder / split / str(label)).mkdir(parents=True)
            for at, image in enumerate(arrays[f"{split}_images"]):
                Image.fromarray(image).save(folder / split / str(labels[at]) / f"{at}.png")


def blood(folder: Path, work: Path) -> None:
    """Without DP, whose noise differs in every run."""
    write_folders(folder / "blood.npz", work / "png")
    for source, path in (("medmnist", folder / "blood.npz"), ("images", work / "png")):
        summary = run([f"data={source}", f"data.path={path}", "privacy=none", f"out={work / source}"])
        print(f"blood as data={source}: accuracy {summary.accuracy:.2%}, model {summary.model_cid}", flush=True)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (heart, wearable, blood)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[2:] or studies:
            studies[name](Path(sys.argv[1]).resolve(), Path(scratch))
