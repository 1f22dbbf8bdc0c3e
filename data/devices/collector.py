"""The site's end: check each parcel, store it, and only then send its receipt."""

from collections.abc import Callable
from contextlib import closing
from threading import Event

from pydantic import ValidationError

from ...core.errors import DataError
from ...core.files import locked
from ..tables.grid import Dialect
from ..tables.schema import Schema
from ..tables.words import shown
from .gateway import Gateway
from .link import Link
from .store import Store, open_store
from .wire import Parcel, Receipt, as_table, canonical, digest, readings_topic, receipts_topic, sent_columns


def collect(gateway: Gateway, stop: Event, tell: Callable[[str], None], host: str | None = None) -> int:
    """Until `stop` is set, through any break of the broker. Gives the number of readings that the site then has."""
    schema, ready = gateway.collector.schema, None
    link = Link(gateway.collector, readings_topic("+"), host)
    with locked(gateway.folder), open_store(gateway.store) as store, closing(link):
        while not stop.is_set():
            for message in link.poll():
                device, payload, refusal = message.topic.split("/")[2], bytes(message.payload), None
                try:
                    if not gateway.enrolled(device):
                        raise DataError(f"The device {device} is not enrolled. Ask the site for a new credential.")
                    _take(store, schema, device, payload)
                except DataError as error:
                    refusal = str(error)
                    tell(f"Refused a parcel of {device}: {refusal}")
                receipt = Receipt(digest=digest(payload), refusal=refusal)
                link.send(receipts_topic(device), receipt.model_dump_json().encode())
            if ready != (ready := link.ready):
                tell(f"Collecting from {link}." if ready else f"Waiting for the broker at {link}.")
        return store.count()


def _take(store: Store, schema: Schema, device: str, payload: bytes) -> None:
    try:
        parcel = Parcel.model_validate_json(payload)
    except ValidationError as error:
        problem = error.errors()[0]
        place = shown(".".join(map(str, problem["loc"])))
        raise DataError(f"The parcel is not in format 1, at {place}: {problem['msg']}.") from None
    if unknown := set().union(*parcel.readings).difference(sent_columns(schema)):
        raise DataError(f"The site's schema does not take {shown(min(unknown))}. Send only the columns that it uses.")
    table = as_table(parcel.recording, parcel.first, parcel.readings, schema, Dialect())
    store.add(device, parcel.recording, parcel.first, canonical(table, schema).to_dicts())
