"""The peer of `benchmarks.deployment`: a Flower app that does no work, on Flower's own SuperLink and SuperNodes."""

import json
import time
from pathlib import Path

import numpy as np
from flwr.app import ArrayRecord, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp

server = ServerApp()
client = ClientApp()


@client.train()
def echo(message, context):
    return Message(message.content, reply_to=message)


@server.main()
def main(grid, context):
    config, seconds = context.run_config, []
    while len(nodes := list(grid.get_node_ids())) < config["sites"]:
        time.sleep(0.2)
    for _ in range(config["rounds"]):
        start, content = time.perf_counter(), RecordDict({"model": ArrayRecord([np.zeros(64, np.float32)])})
        replies = grid.send_and_receive([Message(content, node, "train") for node in nodes])
        if sum(reply.has_content() for reply in replies) != len(nodes):
            raise RuntimeError("a SuperNode failed")
        seconds.append(time.perf_counter() - start)
    Path(config["out"]).write_text(json.dumps(seconds))
