"""A working copy of a network's body, arranged for fast training, and the one training loop."""

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext

import torch
from torch import Tensor, nn

from ..conf.schema import Train
from ..core.layout import State
from ..core.memory import allocate
from ..core.randomness import Stream
from ..core.replay import Replayed, replayable
from .evaluation import losses
from .network import Network, as_float, seeded
from .taps import Window, prune_dead_taps

Gradient = Sequence[Tensor]
"""One tensor for each of a bench's `parameters`, or a single one for its whole `vector`."""


def batches(inputs: Tensor, labels: Tensor, recipe: Train, stream: Stream) -> Iterator[tuple[Tensor, Tensor]]:
    """The minibatches of shuffled epochs."""
    for _ in range(recipe.epochs if len(labels) else 0):
        order = stream.permutation(len(labels)).to(inputs.device)
        for rows in order.tensor_split(-(-len(labels) // recipe.batch_size)):
            rows = rows.repeat(2) if len(rows) == 1 else rows  # BatchNorm needs two records.
            yield inputs.index_select(0, rows), labels.index_select(0, rows)


class Bench:
    """The body's trained parameters as views of one flat `vector`, without the weights that cannot matter."""

    def __init__(self, network: Network, *, graphs: bool = False) -> None:
        self.network = network
        self.module = copy.deepcopy(network.body)
        self.example = as_float(Stream.public(0).normal(4, *network.body_shape()).to(network.device))
        self._windows = prune_dead_taps(self.module, self.example)
        named = {name: value for name, value in self.module.named_parameters() if value.requires_grad}
        self.names, self.parameters = list(named), list(named.values())
        self.sizes = [parameter.numel() for parameter in self.parameters]
        self.vector = torch.empty(sum(self.sizes), device=network.device)
        for parameter, view in zip(self.parameters, self.views(self.vector), strict=True):
            parameter.data = view.copy_(parameter.detach())
        self._live = self.module.state_dict()
        self.module.train()
        self._draws = self._uses_global_generator()
        self.replayable = graphs and self.vector.is_cuda and replayable(self.module)
        self._replay = None
        if self.replayable:
            self._replay = Replayed(lambda *batch: self.flat(self._gradient(*batch)), network.device)

    def views(self, vector: Tensor) -> list[Tensor]:
        """`vector` in the shapes of the parameters. Convolution kernels are stored channels last."""
        views = []
        for parameter, part in zip(self.parameters, vector.split(self.sizes), strict=True):
            if parameter.ndim == 4:
                outputs, inputs, height, width = parameter.shape
                views.append(part.view(outputs, height, width, inputs).permute(0, 3, 1, 2))
            else:
                views.append(part.view(parameter.shape))
        return views

    def flat(self, gradient: Gradient) -> Tensor:
        if gradient[0].shape == self.vector.shape:
            return gradient[0]
        vector = torch.empty_like(self.vector)
        torch._foreach_copy_(self.views(vector), list(gradient))
        return vector

    def _uses_global_generator(self) -> bool:
        with seeded(0), torch.no_grad():
            return not torch.equal(self.module(self.example), self.module(self.example))

    def _window(self, name: str) -> Window:
        return self._windows.get(name, (...,))

    def load(self, state: State, update: Tensor | None = None) -> None:
        """Take the weights and buffers of a whole model's `state`, moved by `update`."""
        changes = {} if update is None else self.network.trained.views(update.to(self.vector.device))
        for name, value in self._live.items():
            key, window = self.network.prefix + name, self._window(name)
            value.copy_(state[key][window])
            if key in changes:
                value += changes[key][window]

    def update(self, parent: State) -> Tensor:
        """How far the bench has moved from `parent`, as a CPU vector in the network's `trained` layout."""
        layout = self.network.trained
        update = allocate(layout.size).zero_()
        for key, view in layout.views(update).items():
            name = key.removeprefix(self.network.prefix)
            torch.sub(self._live[name].cpu(), parent[key][self._window(name)], out=view[self._window(name)])
        return update

    def losses(self, inputs: Tensor, labels: Tensor, module: nn.Module | None = None) -> Tensor:
        """The loss of each record under the bench's module, or under a wrapper of it."""
        return losses((self.module if module is None else module)(as_float(inputs)), labels, self.network.spec)

    def gradients(self, inputs: Tensor, labels: Tensor, recipe: Train, stream: Stream) -> Iterator[Gradient]:
        """The gradient of each of the `batches`."""
        return itertools.starmap(self.gradient, batches(inputs, labels, recipe, stream))

    def gradient(self, inputs: Tensor, labels: Tensor) -> Gradient:
        """Of the mean loss."""
        return [self._replay(inputs, labels)] if self._replay else self._gradient(inputs, labels)

    def _gradient(self, inputs: Tensor, labels: Tensor) -> Gradient:
        return torch.autograd.grad(self.losses(inputs, labels).mean(), self.parameters, materialize_grads=True)

    def descend(self, gradients: Iterable[Gradient], recipe: Train, stream: Stream) -> None:
        """Take one optimiser step for each gradient, which is computed at the weights of that moment."""
        step = self._adam(recipe) if recipe.optimizer == "adam" else self._sgd(recipe)
        with seeded(stream.integer()) if self._draws else nullcontext():
            for gradient in gradients:
                step(gradient)

    def _sgd(self, recipe: Train) -> Callable[[Gradient], None]:
        weights = self.views(self.vector)
        velocity = torch.zeros_like(self.vector) if recipe.momentum else None

        def step(gradient: Gradient) -> None:
            if velocity is not None:
                gradient = [torch.add(self.flat(gradient), velocity, alpha=recipe.momentum, out=velocity)]
            targets = [self.vector] if gradient[0].shape == self.vector.shape else weights
            torch._foreach_add_(targets, list(gradient), alpha=-recipe.lr)

        return step

    def _adam(self, recipe: Train) -> Callable[[Gradient], None]:
        mean, square, scale = (torch.zeros_like(self.vector) for _ in range(3))
        steps = itertools.count(1)

        def step(gradient: Gradient) -> None:
            flat, count = self.flat(gradient), next(steps)
            mean.lerp_(flat, 0.1)
            square.mul_(0.999).addcmul_(flat, flat, value=0.001)
            correction = (1 - 0.999**count) ** 0.5
            torch.add(square, (1e-8 * correction) ** 2, out=scale).sqrt_()
            self.vector.addcdiv_(mean, scale, value=-recipe.lr * correction / (1 - 0.9**count))

        return step

    def train(self, parent: State, inputs: Tensor, labels: Tensor, recipe: Train, stream: Stream) -> Tensor:
        """The update that plain training from `parent` gives."""
        self.load(parent)
        self.descend(self.gradients(inputs, labels, recipe, stream), recipe, stream)
        return self.update(parent)
