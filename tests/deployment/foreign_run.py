"""Runs in the test's coordinator container. Greets the sites in a Flower run whose bundle has its own ClientApp.

Then it tries a node key that nobody enrolled.
"""

import json
import tempfile
from pathlib import Path

from flwr.app import Message
from flwr.cli.build import build_fab_from_files
from hedgerow.core.errors import UnavailableError
from hedgerow.runtime.deployment import link
from hedgerow.runtime.deployment.compose import HUB
from hedgerow.runtime.deployment.credentials import private_key
from hedgerow.runtime.deployment.hosting import superlink_of
from hedgerow.runtime.deployment.hub import Hub
from hedgerow.runtime.deployment.node import SuperNode
from hedgerow.strategies import wire

APP = b"""
from flwr.app import Message
from flwr.clientapp import ClientApp
from hedgerow.strategies import wire

client = ClientApp()

@client.query("hello")
def hello(message, context):
    return Message(wire.pack(wire.Introduction(site="bundle", signature="00")), reply_to=message)
"""
files = {"pyproject.toml": link._BUNDLE.replace(b"hedgerow.runtime.flower_app", b"foreign"), "foreign.py": APP}
link.build_fab_from_files = lambda _: build_fab_from_files(files)
hub = Hub(HUB)
superlink, greeting = superlink_of(hub), wire.Greeting(chain_id=1, contract=f"0x{0:040}")
with superlink.grid(superlink.start_run()) as grid:
    messages = [Message(wire.pack(greeting), node, wire.HELLO) for node in grid.get_node_ids()]
    replies = grid.send_and_receive(messages, timeout=120)
    found = {"answered": sorted(wire.header(reply.content, wire.Introduction).site for reply in replies)}

home = Path(tempfile.mkdtemp())
outsider = private_key(home / "node.key", create=True)
try:
    SuperNode(hub.settings.address, (hub.tls / "ca.pem").read_bytes(), outsider, home).check()
except UnavailableError as error:
    found["outsider"] = str(error)
print(json.dumps(found))
