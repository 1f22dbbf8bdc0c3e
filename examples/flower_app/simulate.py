"""Run the app in this process. Flower's own runtimes take the same `app:server` and `app:client`."""

from concurrent.futures import ThreadPoolExecutor

from app import NODES, client, server
from hedgerow.runtime.grid import LocalGrid, server_context

if __name__ == "__main__":
    with ThreadPoolExecutor(1) as pool:
        nodes = {100 + index: {"partition-id": index} for index in range(NODES)}
        server(LocalGrid(client, nodes, pool), server_context())
