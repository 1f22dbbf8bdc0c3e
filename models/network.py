"""A model as the federation sees it: what is fixed, what each round changes, and how to run it."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from ..conf.schema import Spec, Task
from ..core.catalogue import Catalogue
from ..core.errors import SettingError
from ..core.layout import Layout, State
from .calibration import Stage, Staged

MOST_PARAMETERS = 500_000_000
OFFSETS = "hedgerow.offsets"
"""The one extra key that a personal model may have: a shift of each output."""
_CHUNK_VALUES = 300_000
_global_generator = threading.RLock()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Lend torch's global generator, seeded, to one thread at a time."""
    with (
        _global_generator,
        torch.random.fork_rng(range(torch.cuda.device_count() * torch.cuda.is_initialized())),
    ):
        torch.manual_seed(seed)
        yield


def as_float(inputs: Tensor) -> Tensor:
    """Model inputs: uint8 pixels scaled to [-1, 1], and images in the layout that convolves fastest."""
    if inputs.ndim == 4:
        inputs = inputs.contiguous(memory_format=torch.channels_last)
    return inputs.float().div_(127.5).sub_(1) if inputs.dtype == torch.uint8 else inputs


def in_chunks(module: nn.Module, inputs: Tensor) -> Tensor:
    """The outputs of `module`, computed a cache-sized batch at a time."""
    if not len(inputs):
        return in_chunks(module, inputs.new_zeros(1, *inputs.shape[1:]))[:0]
    rows = max(16, _CHUNK_VALUES * (32 if inputs.is_cuda else 1) // math.prod(inputs.shape[1:]))
    with torch.no_grad():
        return torch.cat([module(as_float(chunk)) for chunk in inputs.split(rows)])


def pick_device(name: str) -> torch.device:
    torch.backends.cudnn.deterministic = True  # The same seed must give the same model.
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise SettingError(f"device={name} is not on this machine. Set device=auto or device=cpu.")
    return device


class Network:
    """One module, in evaluation mode. Not for use by two threads at once."""

    def __init__(self, module: nn.Module, spec: Spec, device: torch.device) -> None:
        self.module = module.to(device).eval()
        self.spec = spec
        self._offsets: Tensor | float = 0.0
        self.device = device
        self.staged = module if isinstance(module, Staged) else None
        self.body = self.staged.body if self.staged else module
        self.prefix = "body." if self.staged else ""
        if len(spec.shape) == 3 and not self.staged:
            _allow_views(module, torch.zeros(2, *spec.shape, device=device))
        self.stages: list[Stage] = [part for part in module.modules() if self.staged and isinstance(part, Stage)]
        frozen = {name for name, value in self.body.named_parameters() if not value.requires_grad}
        state = self.body.state_dict()
        self.trained = Layout.of({self.prefix + name: state[name] for name in state if name not in frozen})

    @classmethod
    def build(cls, task: Task, spec: Spec, catalogue: Catalogue, device: torch.device) -> Network:
        """The task's model with its initial weights, which follow from the seed."""
        make = catalogue.bind("model", task.model.name, task.model.options)
        with seeded(task.seed):
            module = make(spec)
        if not isinstance(module, nn.Module):
            raise SettingError(f"model={task.model.name} gave a {type(module).__name__}. Return an nn.Module.")
        if task.privacy.name == "record":
            _replace_batch_norm(module)
        network = cls(module, spec, device)
        network._check(task.model.name)
        return network

    def _check(self, name: str) -> None:
        if not 0 < self.trained.size <= MOST_PARAMETERS:
            raise SettingError(f"model={name} trains {self.trained.size:,} values. Use 1 to {MOST_PARAMETERS:,}.")
        try:
            shape = in_chunks(self.module, torch.zeros(2, *self.spec.shape, device=self.device)).shape
        except RuntimeError as error:
            raise SettingError(f"model={name} cannot take inputs of shape {self.spec.shape}: {error}") from None
        if shape != (2, len(self.spec.outputs)):
            raise SettingError(
                f"model={name} gives outputs of shape {tuple(shape[1:])} for each record, and the data need "
                f"({len(self.spec.outputs)},). Size its last layer by len(spec.outputs)."
            )

    def state(self) -> State:
        return {name: value.detach().cpu().clone() for name, value in self.module.state_dict().items()}

    def load(self, state: State) -> None:
        self.module.load_state_dict({name: value for name, value in state.items() if name != OFFSETS})
        self._offsets = state[OFFSETS].to(self.device) if OFFSETS in state else 0.0

    def calibrating(self, round_: int) -> bool:
        """Whether this round sets a calibration layer. Those rounds come first."""
        return round_ <= len(self.stages)

    def layout(self, round_: int) -> Layout:
        """What an update changes in this round."""
        if self.calibrating(round_):
            return Layout.of({f"calibration.{round_ - 1}.statistic": self.stages[round_ - 1].statistic})
        return self.trained

    def features(self, inputs: Tensor) -> Tensor:
        """The part of the work that no round changes. Do it once."""
        inputs = inputs.to(self.device)
        return in_chunks(self.staged.features, inputs) if self.staged else inputs

    def calibrated(self, features: Tensor, stages: int | None = None) -> Tensor:
        """`features` after the first `stages` calibration layers; after all, the inputs of the body."""
        return in_chunks(self.staged.calibration[:stages], features) if self.staged else features

    def body_shape(self) -> tuple[int, ...]:
        """The shape of one input of the body."""
        return tuple(self.features(torch.zeros(1, *self.spec.shape)).shape[1:])

    def outputs(self, features: Tensor) -> Tensor:
        return in_chunks(self.body, self.calibrated(features)) + self._offsets


def _allow_views(module: nn.Module, example: Tensor) -> None:
    """Keep images contiguous in a module that fails on channels-last ones, as `x.view(len(x), -1)` does."""
    convolutions = [layer for layer in module.modules() if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d)]

    def arrange(layout: torch.memory_format) -> list[RemovableHandle]:
        return [
            layer.register_forward_hook(lambda _, __, output: output.contiguous(memory_format=layout))
            for layer in convolutions
        ]

    trial = arrange(torch.channels_last)  # As on a bench, whose kernels are stored that way.
    try:
        in_chunks(module, example)
    except RuntimeError:
        arrange(torch.contiguous_format)
        module.register_forward_pre_hook(lambda _, given: given[0].contiguous())
    finally:
        for hook in trial:
            hook.remove()


def _replace_batch_norm(module: nn.Module) -> None:
    """BatchNorm mixes records, so record-level DP cannot cover it. GroupNorm takes its place."""
    for name, child in module.named_children():
        if isinstance(child, nn.modules.batchnorm._BatchNorm):
            width = child.num_features
            groups = math.gcd(32, width)
            # One value alone normalises to zero, so no group may be that small.
            groups = 1 if isinstance(child, nn.BatchNorm1d) else groups // 2 if groups == width > 1 else groups
            setattr(module, name, nn.GroupNorm(groups, width, affine=child.affine))
        else:
            _replace_batch_norm(child)
