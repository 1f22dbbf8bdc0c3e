"""A site's gateway: the folder that holds its broker's settings, its devices' names and its readings."""

import ipaddress
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from pydantic import TypeAdapter, ValidationError

from ...conf.schema import Name
from ...core.catalogue import suggest
from ...core.errors import SettingError, StateError
from ...core.files import write_atomically
from ..places import require_new
from ..tables.schema import read_schema
from ..tables.windows import timing
from .authority import PEM, Identity
from .link import Address, Credential
from .wire import MOST_BYTES, readings_topic, receipts_topic

COLLECTOR = "_collector"
"""No device can have this name."""
_MOSQUITTO = """\
max_packet_size {most}
set_tcp_nodelay true
persistence false
retain_available false
allow_anonymous false
acl_file acl
listener {port} {listen}
cafile authority.crt
crlfile revoked.crl
certfile identity.pem
keyfile identity.pem
require_certificate true
use_identity_as_username true
use_username_as_clientid true
"""
_ACL = f"""\
pattern write {readings_topic("%u")}
pattern read {receipts_topic("%u")}
user {COLLECTOR}
topic read {readings_topic("+")}
topic write {receipts_topic("+")}
"""


def find_mosquitto() -> str | None:
    return shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin:/usr/local/sbin")


@dataclass(frozen=True)
class Gateway:
    folder: Path

    @property
    def broker(self) -> Path:
        """Mosquitto runs in this folder, and needs no other."""
        return self.folder / "broker"

    @property
    def collector(self) -> Credential:
        return Credential(self.folder / "collector")

    @property
    def store(self) -> Path:
        return self.folder / "readings.sqlite"

    @classmethod
    def at(cls, folder: Path) -> Gateway:
        if not (folder / "authority.pem").is_file():
            raise SettingError(f"{folder} is not a gateway. Make one with `hedgerow gateway init`.")
        return cls(folder)

    @classmethod
    def create(cls, folder: Path, schema: Path, hosts: Sequence[str], port: int, listen: str) -> Gateway:
        """Devices will call the first of `hosts`. The broker's certificate is good for all, and for loopback."""
        require_new(folder)
        timing(read_schema(schema))
        hosts = list(dict.fromkeys([*hosts, "127.0.0.1", "localhost"]))
        try:
            addresses = [Address(name=COLLECTOR, host=host, port=port) for host in hosts]
            ipaddress.ip_address(listen)
        except ValueError:
            raise SettingError(
                f"--host {hosts[0]}, --port {port} or --listen {listen} is not allowed. "
                "Give a host's name, a port from 1 to 65535 and an IP address."
            ) from None
        gateway, authority = cls(folder), Identity.authority()
        certificate = authority.certificate.public_bytes(PEM)
        # Mosquitto started by root becomes another user, who could not read root's key.
        settings = "user root\n" * (os.getuid() == 0) + _MOSQUITTO.format(most=MOST_BYTES, port=port, listen=listen)
        folder.mkdir(mode=0o700, parents=True)
        for name, content in {
            "mosquitto.conf": settings.encode(),
            "acl": _ACL.encode(),
            "authority.crt": certificate,
            "revoked.crl": authority.revocations([]),
            "identity.pem": authority.issue("broker", hosts).encode(),
        }.items():
            write_atomically(gateway.broker / name, content, private=True)
        gateway.collector.write(addresses[0], authority.issue(COLLECTOR).encode(), certificate, schema.read_bytes())
        write_atomically(folder / "authority.pem", authority.encode(), private=True)
        return gateway

    def devices(self) -> dict[str, Path]:
        """The certificate of each enrolled device."""
        return {file.stem: file for file in self.folder.glob("devices/*.crt")}

    def enrolled(self, name: str) -> bool:
        return self._certificate(name).is_file()

    def enrol(self, name: str, folder: Path) -> None:
        try:
            TypeAdapter(Name).validate_python(name)
        except ValidationError:
            raise SettingError(f"{name!r} cannot name a device. Use up to 64 letters, digits, _ . and -.") from None
        if self.enrolled(name):
            raise SettingError(f"{name} is enrolled already. Choose another name, or revoke that device first.")
        require_new(folder)
        authority = self._authority()
        identity, address = authority.issue(name), self.collector.address.model_copy(update={"name": name})
        schema = (self.collector.folder / "schema.yaml").read_bytes()
        Credential(folder).write(address, identity.encode(), authority.certificate.public_bytes(PEM), schema)
        write_atomically(self._certificate(name), identity.certificate.public_bytes(PEM), private=True)

    def revoke(self, name: str) -> None:
        """The collector refuses the device at once, and the broker its certificate from the next start."""
        if name not in (devices := self.devices()):
            raise SettingError(f"{name} is not enrolled. {suggest(name, devices)}")
        file = self.broker / "revoked.crl"
        serials = {entry.serial_number for entry in x509.load_pem_x509_crl(file.read_bytes())}
        serials.add(x509.load_pem_x509_certificate(devices[name].read_bytes()).serial_number)
        write_atomically(file, self._authority().revocations(sorted(serials)), private=True)
        devices[name].unlink()

    def become_broker(self) -> None:
        """Replace this process with Mosquitto."""
        if not (program := find_mosquitto()):
            raise SettingError("Mosquitto is not installed. On Debian, run `apt-get install mosquitto`.")
        program = str(Path(program).absolute())
        os.chdir(self.broker)
        os.execv(program, [program, "-c", "mosquitto.conf"])

    def _certificate(self, name: str) -> Path:
        return self.folder / "devices" / f"{name}.crt"

    def _authority(self) -> Identity:
        try:
            return Identity.decode((self.folder / "authority.pem").read_bytes())
        except ValueError:
            raise StateError(f"{self.folder / 'authority.pem'} is damaged. Restore it from a backup.") from None
