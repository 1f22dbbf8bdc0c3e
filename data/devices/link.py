"""A credential, and the connection to the broker that it opens."""

import ssl
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from paho.mqtt.client import MQTT_LOG_ERR, Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from pydantic import Field, ValidationError

from ...conf.schema import Section
from ...core.errors import SettingError, StateError
from ...core.files import write_atomically
from ..tables.schema import Schema, read_schema

_PAUSE = 0.2


class Address(Section):
    format: Literal[1] = 1
    name: str
    host: Annotated[str, Field(pattern=r"^[A-Za-z0-9:][A-Za-z0-9.:_-]{0,252}$")]
    port: Annotated[int, Field(ge=1, le=65535)]


@dataclass(frozen=True)
class Credential:
    """A folder with all that one client needs."""

    folder: Path

    def write(self, address: Address, identity: bytes, authority: bytes, schema: bytes) -> None:
        files = {"identity.pem": identity, "authority.crt": authority, "schema.yaml": schema}
        for name, content in (files | {"address.json": address.model_dump_json(indent=1).encode()}).items():
            write_atomically(self.folder / name, content, private=True)

    @property
    def address(self) -> Address:
        try:
            return Address.model_validate_json((self.folder / "address.json").read_bytes())
        except FileNotFoundError, NotADirectoryError, ValidationError:
            raise SettingError(f"{self.folder} is not a credential. Make one with `hedgerow gateway enrol`.") from None

    @property
    def schema(self) -> Schema:
        return read_schema(self.folder / "schema.yaml")

    def context(self) -> ssl.SSLContext:
        """Trusts the site's own authority and no other."""
        try:
            context = ssl.create_default_context(cafile=self.folder / "authority.crt")
            context.load_cert_chain(self.folder / "identity.pem")
        except OSError:
            raise StateError(f"The certificates in {self.folder} are missing or damaged. Enrol again.") from None
        return context


class Link:
    """Connects when it is polled, and again after any break. What is sent during a break is dropped."""

    def __init__(self, credential: Credential, topic: str, host: str | None = None) -> None:
        address = credential.address
        self.host, self.port, self.trouble = host or address.host, address.port, ""
        self._inbox: list[MQTTMessage] = []
        self._open = self.ready = False
        self._client = client = Client(CallbackAPIVersion.VERSION2, address.name)
        client.tls_set_context(credential.context())
        client.on_connect = lambda *_: self._subscribe(topic)
        client.on_subscribe = lambda *_: setattr(self, "ready", True)
        client.on_message = lambda _, __, message: self._inbox.append(message)
        client.on_log = lambda _, __, level, text: self._note(level, text)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    def send(self, topic: str, payload: bytes) -> None:
        self._client.publish(topic, payload)

    def poll(self) -> list[MQTTMessage]:
        """The messages that come within a moment."""
        try:
            if not self._open:
                self._client.connect(self.host, self.port)
            self._open = self._client.loop(_PAUSE) == MQTTErrorCode.MQTT_ERR_SUCCESS
        except OSError as error:
            self._open, self.trouble = False, str(error)
        if not self._open:
            self.ready = False
            if any(sign in self.trouble for sign in ("CERTIFICATE", "UNKNOWN_CA")):
                raise StateError(
                    f"The broker at {self} and this credential do not accept each other ({self.trouble}). "
                    "Check the host's name, or enrol again."
                )
            time.sleep(_PAUSE)
        messages, self._inbox = self._inbox, []
        return messages

    def close(self) -> None:
        self._client.disconnect()

    def _subscribe(self, topic: str) -> None:
        self._client.subscribe(topic)

    def _note(self, level: int, text: str) -> None:
        if level == MQTT_LOG_ERR:
            self.trouble = text
