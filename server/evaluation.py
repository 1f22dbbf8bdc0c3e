"""What the coordinator measures on data that are public or its own."""

from dataclasses import replace

import torch
from torch import Tensor

from ..conf.schema import Train
from ..core.layout import State
from ..core.randomness import Stream, derive
from ..data.records import Records
from ..models.bench import Bench
from ..models.evaluation import Scores, score
from ..models.network import Network
from ..strategies.rules.base import Root


class Evaluator:
    """One set of records, whose fixed features are computed once."""

    def __init__(self, network: Network, records: Records) -> None:
        self.network = network
        self.features = replace(records, inputs=network.features(records.inputs)).to(network.device)

    def outputs(self, model: State) -> Tensor:
        self.network.load(model)
        return self.network.outputs(self.features.inputs)

    def __call__(self, model: State) -> Scores:
        return score(self.outputs(model), self.features.labels, self.network.spec)


class RootData:
    """Up to `SIZE` validation records, for the rules that need the coordinator to have data."""

    SIZE = 500

    def __init__(self, network: Network, records: Records, recipe: Train) -> None:
        chosen = records[Stream.public(0, "root").permutation(len(records))[: self.SIZE]]
        self._evaluator, self._bench, self._recipe = Evaluator(network, chosen), Bench(network), recipe

    def __call__(self, parent: State, randomness: bytes) -> Root:
        network, features = self._evaluator.network, self._evaluator.features

        def update() -> Tensor:
            network.load(parent)
            inputs, stream = network.calibrated(features.inputs), Stream(derive(randomness, "root"))
            return self._bench.train(parent, inputs, features.labels, self._recipe, stream).nan_to_num(0, 0, 0)

        def loss(change: Tensor) -> float:
            value = self._evaluator(network.trained.add(parent, change)).loss
            return torch.inf if value is None else value

        return Root(update, loss)
