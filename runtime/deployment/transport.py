"""What both ends of a link to Flower's SuperLink do: beat, and send a message in pieces.

This file, `link.py` and `node.py` use parts of Flower that are not public API, which is why Flower is pinned.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import httpx
from flwr.app import Message
from flwr.app.message import remove_content_from_message
from flwr.common.serde import message_to_proto
from flwr.proto.message_pb2 import Message as Envelope
from flwr.proto.message_pb2 import ObjectTree
from flwr.supercore.inflatable.inflatable_object import InflatableObject, get_all_nested_objects, get_object_tree
from flwr.supercore.inflatable.inflatable_utils import inflate_object_from_contents

_BEAT_SECONDS = 4


@contextmanager
def beating(beat: Callable[[], object]) -> Iterator[None]:
    """Call `beat` every few seconds. A failure is left for the main thread to meet in its own next call."""
    done = threading.Event()

    def keep_on() -> None:
        while not done.wait(_BEAT_SECONDS):
            with suppress(httpx.HTTPError, OSError):
                beat()

    thread = threading.Thread(target=keep_on, name="heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join(_BEAT_SECONDS)


def dismantle(message: Message) -> tuple[Envelope, ObjectTree, dict[str, InflatableObject]]:
    """Give `message` its id. The envelope and the tree go first; the SuperLink then asks for the pieces it lacks."""
    message.metadata.__dict__["_message_id"] = message.object_id
    envelope = message_to_proto(remove_content_from_message(message))
    return envelope, get_object_tree(message), get_all_nested_objects(message)


def assemble(name: str, pieces: dict[str, bytes]) -> Message | None:
    """The message that `pieces` make. None if they make none: the other end chose these bytes."""
    try:
        message = inflate_object_from_contents(name, pieces)
    except Exception:
        return None
    if not isinstance(message, Message):
        return None
    message.metadata.__dict__["_message_id"] = name
    return message


def cause(error: Exception) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        return f"HTTP {error.response.status_code}"
    return str(error) or type(error).__name__
