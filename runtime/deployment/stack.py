"""What the containers of the compose stack do: one sets up a simulated consortium, and one coordinates it."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from ...audit.findings import Findings
from ...audit.verify import verify
from ...core.catalogue import Catalogue
from ...core.errors import SettingError
from ...core.folders import RunFolder
from ...ledger.sources import Source
from ...ledger.transfer import export
from .. import lifecycle
from ..configure import configure
from ..forecast import simulated_policy
from .compose import GATEWAY_PORT, HUB, RUNS, SITES, STATE, SUPERLINK_PORT, TLS
from .documents import HubFile, SiteFile
from .hospital import Hospital
from .hub import Hub
from .serving import write_gateway
from .shares import write_share

_SERVICES = HubFile(
    address=f"gateway:{GATEWAY_PORT}",
    listen=f"0.0.0.0:{GATEWAY_PORT}",
    superlink=f"superlink:{SUPERLINK_PORT}",
    rpc="http://ganache:8545",
    ipfs="http://kubo:5001",
    simulated=True,
)


def _overrides(own: Sequence[str], sites: int) -> list[str]:
    """The user's overrides between the stack's defaults and what the stack fixes."""
    for text in own:
        if (key := text.lstrip("+").partition("=")[0]) in ("sites", "out", "runtime", "ledger"):
            raise SettingError(f"{key} is fixed by the stack. For other sites, use `hedgerow compose file --sites N`.")
    given = {text.lstrip("+").partition("=")[0] for text in own}
    defaults = {"data": "digits", "personalization": "fisher", "attack": "untargeted"}
    chosen = [] if "experiment" in given else [f"{key}={name}" for key, name in defaults.items() if key not in given]
    return [*chosen, "deadline=600", *own, f"sites={sites}", "runtime=deployment", f"runtime.consortium={HUB}"]


def _run_name(hub: Hub, overrides: Sequence[str]) -> str:
    """The same overrides in the same consortium are the same run, which a restart therefore continues."""
    identity = (hub.tls / "ca.pem").read_text() + "\0".join(overrides)
    return f"compose-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"


def set_up(own: Sequence[str], owner: tuple[int, int]) -> None:
    """Make keys and certificates, deal the data, and hand each volume to `owner`. A second call keeps all state."""
    homes, hub, catalogue = sorted(SITES.iterdir()), Hub(HUB), Catalogue(Path.cwd())
    overrides = _overrides(own, len(homes))
    settings = configure(overrides, catalogue)
    consortium, _ = lifecycle.foresee(settings, catalogue)
    if RUNS.stat().st_uid not in (0, owner[0]):
        raise SettingError(f"./runs belongs to user {RUNS.stat().st_uid}. Set HEDGEROW_USER=$(id -u):$(id -g).")
    if not hub.file.exists():
        hub.create(_SERVICES)
    hub.renew()
    write_gateway(hub.settings, hub.tls)
    shutil.copytree(hub.tls, TLS, dirs_exist_ok=True)
    attack = settings.attack.model_copy(update={"count": len(consortium.attackers)})
    hospitals = []
    for home, (name, records) in zip(homes, consortium.sites.items(), strict=True):
        write_share(home / "share.safetensors", consortium.dataset.spec, *records)
        SiteFile(
            name=name,
            share="share.safetensors",
            dataset=_run_name(hub, overrides),
            policy=simulated_policy(settings.task),
            device=settings.device,
            attack=attack if name in consortium.attackers else None,
            attack_seed=settings.seed,
        ).write(home / "site.yaml")
        hospitals.append(Hospital(home / "site.yaml"))
    for roster in (hub.path / "sites", hub.revocations):  # A run's contract keeps its own revocations.
        shutil.rmtree(roster, ignore_errors=True)
    charter = hub.enrol([hospital.create() for hospital in hospitals])
    for hospital in hospitals:
        hospital.join(charter)
    for volume in (*STATE, *homes):
        for path in (volume, *volume.rglob("*")):
            os.chown(path, *owner, follow_symlinks=False)
    os.chown(RUNS, *owner)


def coordinate(own: Sequence[str], observer: lifecycle.Observer) -> tuple[RunFolder, Findings]:
    """Start or resume the run, verify it, and leave its record where it can be checked without the stack."""
    hub = Hub(HUB)
    overrides = _overrides(own, len(list((hub.path / "sites").glob("*.yaml"))))
    folder = RunFolder(RUNS / _run_name(hub, overrides))
    if (folder.coordinator / "settings.json").exists() and folder.path.exists():
        lifecycle.resume(folder.path, observer)
    else:
        lifecycle.run([*overrides, f"out={folder.path}"], observer)
    source = Source(folder.path, key=hub.key)
    shutil.copy(hub.key, folder.private)
    if not (record := folder.path / "record.zip").exists():
        export(source, record)
    return folder, verify(source)
