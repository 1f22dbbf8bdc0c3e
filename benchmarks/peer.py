"""The peer of a whole run: Flower's simulation on Ray, or sites in turn, training with PyTorch and Opacus.

`python -m benchmarks.peer FILE` runs the `Contest` saved there, and writes its figures beside it.
"""

import json
import logging
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

import torch
from flwr.app import ArrayRecord, ConfigRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg
from torch import Tensor, nn

from .plain import Style, stepper

State = dict[str, Tensor]


@dataclass(frozen=True)
class Contest:
    """The data, model, steps and noise of one of Hedgerow's runs."""

    model: nn.Module
    sites: list[tuple[Tensor, Tensor, float]]
    """Each site's images, labels and noise multiplier."""
    test: tuple[Tensor, Tensor]
    rounds: int
    fraction: float
    epochs: int
    batch: int
    lr: float
    clip: float
    style: Style
    device: str


@cache
def _load(file: Path) -> Contest:
    """The file is this benchmark's own."""
    return torch.load(file, weights_only=False, mmap=True)


def _scaled(images: Tensor, device: str) -> Tensor:
    return images.to(device).float() / 127.5 - 1


def train(contest: Contest, site: int, state: State) -> State:
    images, labels, sigma = contest.sites[site]
    inputs, labels, count = _scaled(images, contest.device), labels.to(contest.device), len(labels)
    batches = -(-count // contest.batch)
    template = contest.model.to(contest.device)
    model, step = stepper(template, contest.style, contest.lr, round(count / batches), sigma, contest.clip)
    model.load_state_dict(state)
    for _ in range(contest.epochs):
        if contest.style.mode:
            chosen = [(torch.rand(count) < 1 / batches).nonzero()[:, 0] for _ in range(batches)]
        else:
            chosen = list(torch.randperm(count).tensor_split(batches))
        for rows in chosen:
            step(inputs[rows], labels[rows])
    return {name: value.contiguous() for name, value in model.state_dict().items()}


def accuracy(contest: Contest, state: State) -> float:
    model, (images, labels) = contest.model.to(contest.device).eval(), contest.test
    model.load_state_dict(state)
    with torch.no_grad():
        chunks = (
            _scaled(chunk, contest.device).contiguous(memory_format=contest.style.layout) for chunk in images.split(256)
        )
        return float((torch.cat([model(chunk) for chunk in chunks]).argmax(1).cpu() == labels).float().mean())


def sites_in_turn(file: Path, measure: Callable[[State], None]) -> None:
    contest = _load(file)
    state = {name: value.clone() for name, value in contest.model.state_dict().items()}
    measure(state)
    for _ in range(contest.rounds):
        states = [train(contest, site, state) for site in range(len(contest.sites))]
        state = {name: sum(each[name] for each in states) / len(states) for name in state}
        measure(state)


def on_flower(file: Path, measure: Callable[[State], None]) -> None:
    from flwr.simulation import run_simulation

    contest, client, server = _load(file), ClientApp(), ServerApp()

    @client.train()
    def reply(message: Message, context: Context) -> Message:
        from benchmarks import peer  # By name, so that each Ray worker keeps the data between messages.

        state = message.content["arrays"].to_torch_state_dict()
        state = peer.train(peer._load(file), int(context.node_config["partition-id"]), state)
        content = RecordDict({"arrays": ArrayRecord(state), "metrics": MetricRecord({"num-examples": 1})})
        return Message(content, reply_to=message)

    @server.main()
    def main(grid: Grid, context: Context) -> None:
        strategy = FedAvg(contest.fraction, fraction_evaluate=0, min_available_nodes=len(contest.sites))
        first = ArrayRecord(contest.model.state_dict())
        strategy.start(
            grid,
            first,
            contest.rounds,
            train_config=ConfigRecord(),
            evaluate_fn=lambda _, arrays: measure(arrays.to_torch_state_dict()),
        )

    backend = {"client_resources": {"num_cpus": 1, "num_gpus": 0}, "init_args": {"include_dashboard": False}}
    run_simulation(server, client, len(contest.sites), backend_config=backend)


def main(file: Path) -> None:
    contest, times, scores = _load(file), [], []
    logging.disable(logging.WARNING)

    def measure(state: State) -> None:
        scores.append(accuracy(contest, state))
        times.append(time.perf_counter())

    (sites_in_turn if "--in-turn" in sys.argv else on_flower)(file, measure)
    rounds = [end - start for start, end in pairwise(times)]
    file.with_suffix(".json").write_text(json.dumps({"rounds": rounds, "accuracy": scores[-1]}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
