"""Devices, a real Mosquitto with TLS, and the site's collector."""

import json
import shutil
import socket
import ssl
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
from hedgerow.core.errors import DataError, StateError, UnavailableError
from hedgerow.data.devices.device import deliver, replay, stream
from hedgerow.data.devices.gateway import Gateway
from hedgerow.data.devices.link import Credential, Link
from hedgerow.data.devices.store import open_store
from hedgerow.data.devices.wire import Parcel, readings_topic, receipts_topic
from hedgerow.data.sensor import sensor
from hedgerow.data.tables.grid import Dialect
from support import ROOT, hedgerow

from benchmarks.real_data import free_port, serving

SCHEMA = ROOT / "examples" / "wearable.yaml"
READING = {"time": "0", "frontal": "0.1", "vertical": "1", "lateral": None, "antenna": "1", "rssi": "-60"}
pytestmark = pytest.mark.usefixtures("mosquitto")


def new_gateway(folder):
    return Gateway.create(folder, SCHEMA, [], free_port(), "127.0.0.1")


def enrolled(gateway, name):
    gateway.enrol(name, Path(name))
    return Credential(Path(name))


def parcel(first=0, count=1, **changes):
    readings = [READING | {"time": str(number)} | changes for number in range(first, first + count)]
    return Parcel(recording="r", first=first, readings=readings)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    gateway = new_gateway(tmp_path_factory.mktemp("site") / "gateway")

    def stored(device):
        with open_store(gateway.store) as store:
            rows = store.database.execute("SELECT reading FROM readings WHERE device = ? ORDER BY number", [device])
            return [json.loads(text) for (text,) in rows]

    with serving(gateway) as (broker, collector):
        yield SimpleNamespace(gateway=gateway, broker=broker, collector=collector, stored=stored)


def test_a_snapshot_trains_as_the_files_would(capsys, site, samples):
    folder = samples / "recordings" / "east"
    enrolled(site.gateway, "belt")
    for _ in range(2):
        assert hedgerow(capsys, "device", "belt", folder) == (0, "The site has all 960 readings of belt.\n")
    assert len(site.stored("belt")) == 960
    assert hedgerow(capsys, "gateway", "snapshot", site.gateway.folder, "-o", "now")[0] == 0
    sent, direct = (sensor(path=path, schema=str(SCHEMA)).train for path in ("now/device belt *", str(folder)))
    assert sent.inputs.equal(direct.inputs)
    assert sent.labels.equal(direct.labels)
    assert sent.units == 8
    assert "phase" not in pl.read_parquet("now/device belt east-0.parquet").columns


def test_restarts_lose_and_repeat_no_reading(site, monkeypatch):
    send, crashes = Link.send, {"3": site.broker, "6": site.collector}

    def crash_with_the_parcel_under_way(link, topic, payload):
        send(link, topic, payload)
        if service := crashes.pop(str(json.loads(payload)["first"] // 50), None):
            service.restart()

    monkeypatch.setattr(Link, "send", crash_with_the_parcel_under_way)
    assert deliver(enrolled(site.gateway, "patch"), (parcel(50 * at, 50) for at in range(10)), patience=60) == 500
    assert not crashes
    assert [float(reading["time"]) for reading in site.stored("patch")] == list(range(500))


def test_a_stream_on_standard_input(site):
    enrolled(site.gateway, "watch")
    lines = [READING | {"time": at, "Activity": "Lying", "name": "Ann"} for at in range(3)]
    command = [sys.executable, "-m", "hedgerow.cli.main", "device", "watch"]
    text = "\ufeff" + "\r\n\r\n".join(map(json.dumps, lines))
    done = subprocess.run(command, input=text, text=True, capture_output=True, timeout=60, check=False)
    assert done.stdout == "The site has all 3 readings of watch.\n", done.stderr
    assert site.stored("watch")[2] == READING | {"time": "2.0", "vertical": "1.0", "rssi": "-60.0", "activity": "lying"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"[1]", "row 2 is not a JSON object"),
        (b'{"time": 1}', "row 2 has no frontal"),
        (json.dumps(READING | {"rssi": "weak"}).encode(), "row 2, column rssi: 'weak' is not a number"),
    ],
)
def test_a_bad_line_is_named(site, line, message):
    with pytest.raises(DataError, match=message):
        list(stream([json.dumps(READING).encode(), line], "r", site.gateway.collector.schema, Dialect()))


def test_a_replay_can_be_paced(site, samples, monkeypatch):
    clock = SimpleNamespace(now=0.0)
    fake = SimpleNamespace(
        monotonic=lambda: clock.now, sleep=lambda seconds: setattr(clock, "now", clock.now + seconds)
    )
    monkeypatch.setattr("hedgerow.data.devices.device.time", fake)
    parcels = list(replay([samples / "recordings/east/east-0.csv"], site.gateway.collector.schema, Dialect(), speed=2))
    assert [one.first for one in parcels] == list(range(120))
    assert clock.now == 59.5 / 2


def test_the_site_checks_what_it_is_sent(site):
    credential = enrolled(site.gateway, "faulty")
    deliver(credential, [parcel()], patience=60)
    for wrong, message in [
        (parcel(0, 2, rssi="-50"), "already has another reading 1"),
        (parcel(1, antenna="9"), "column antenna: '9' is not one of"),
        (parcel(1, address="1 High St"), "does not take 'address'"),
    ]:
        with pytest.raises(DataError, match=message):
            deliver(credential, [wrong], patience=60)
    assert len(site.stored("faulty")) == 1


def test_a_device_has_only_its_own_topics(site):
    other, heard = enrolled(site.gateway, "other"), []

    def until(link, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            heard.extend(message.topic for message in link.poll())

    with closing(Link(enrolled(site.gateway, "curious"), "#")) as link:
        until(link, lambda: link.ready)
        deliver(other, [parcel()], patience=60)
        for name in ("other", "curious"):
            link.send(readings_topic(name), parcel(1).model_dump_json().encode())
        until(link, lambda: heard)
    assert heard == [receipts_topic("curious")]
    assert len(site.stored("other")) == 1


def test_both_ends_need_the_sites_certificates(site):
    credential = enrolled(site.gateway, "honest")
    deliver(credential, [parcel()], patience=60)
    context = ssl.create_default_context(cafile=credential.folder / "authority.crt")
    with (
        pytest.raises(ssl.SSLError, match="CERTIFICATE_REQUIRED"),
        socket.create_connection(("127.0.0.1", credential.address.port), 60) as plain,
        context.wrap_socket(plain, server_hostname="localhost") as secured,
    ):
        secured.recv(1)
    stranger = enrolled(new_gateway(Path("elsewhere")), "stranger")
    for name in ("address.json", "authority.crt"):
        shutil.copy(credential.folder / name, stranger.folder)
        with pytest.raises(StateError, match="do not accept each other"):
            deliver(stranger, [parcel()], patience=10)


def test_revocation(capsys, site):
    credential = enrolled(site.gateway, "lost")
    assert hedgerow(capsys, "gateway", "revoke", site.gateway.folder, "lost")[0] == 0
    with pytest.raises(DataError, match="not enrolled"):
        deliver(credential, [parcel()], patience=60)
    site.broker.restart()
    with pytest.raises(StateError, match="REVOKED"):
        deliver(credential, [parcel()], patience=60)
    assert not site.stored("lost")


def test_a_silent_site_is_named():
    with pytest.raises(UnavailableError, match=r"took nothing for 0\.1 s .*refused"):
        deliver(enrolled(new_gateway(Path("g")), "alone"), [parcel()], patience=0.1)


def test_keys_and_readings_are_private_and_never_replaced(capsys, site):
    folder = site.gateway.folder
    enrolled(site.gateway, "ring")
    assert not any(path.stat().st_mode & 0o077 for path in (folder, Path("ring"), Path("ring/identity.pem")))
    for arguments, message in [
        (["init", folder, "--schema", SCHEMA], "exists already"),
        (["enrol", folder, "ring", "-o", "again"], "enrolled already"),
        (["enrol", folder, "a/b", "-o", "again"], "cannot name a device"),
        (["snapshot", ".", "-o", "again"], "is not a gateway"),
    ]:
        code, printed = hedgerow(capsys, "gateway", *arguments)
        assert code == 2
        assert message in printed


def test_a_newer_store_is_refused():
    with open_store(Path("s")) as store:
        store.database.execute("PRAGMA user_version = 2")
    with pytest.raises(StateError, match="has format 2"), open_store(Path("s")):
        pass
