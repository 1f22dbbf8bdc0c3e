"""CUDA graphs. A small batch spends its time on launching kernels, and a graph launches them all at once."""

import gc
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

_MOST_GRAPHS = 32
_STEADY_LAYERS = {
    *("Sequential", "Linear", "Conv2d", "GroupNorm", "BatchNorm2d", "ReLU", "Tanh", "GELU", "Flatten", "Identity"),
    *("MaxPool2d", "AvgPool2d", "AdaptiveAvgPool2d", "ResNet", "BasicBlock", "Bottleneck", "Head"),
}
_recording = threading.Lock()

Argument = Tensor | float | None


def replayable(module: nn.Module) -> bool:
    """Whether the module is known to launch the same kernels on each call.

    A replay runs no Python, so it would freeze whatever a user's own `forward` decides or counts.
    """
    return all(
        type(layer).__module__.startswith(("torch.nn.", "torchvision.", "hedgerow."))
        and type(layer).__name__ in _STEADY_LAYERS
        and getattr(layer, "momentum", 0) is not None
        and not (layer._forward_hooks or layer._forward_pre_hooks or "forward" in vars(layer))
        for layer in module.modules()
    )


@dataclass(frozen=True)
class _Recording:
    graph: torch.cuda.CUDAGraph
    arguments: list[Argument]
    result: Tensor


class Replayed:
    """Stands in for `work`, which draws no random numbers and never waits for a value from the GPU.

    The first call with given shapes and numbers runs as it is, the second is recorded, and later ones replay that.
    A result holds until the next call. Tensors that `work` finds elsewhere must stay where they are.
    """

    def __init__(self, work: Callable[..., Tensor], device: torch.device) -> None:
        self._work, self._device = work, device
        self._recordings: dict[Hashable, _Recording | None] = {}
        self._pool = torch.cuda.graph_pool_handle()

    def __call__(self, *arguments: Argument) -> Tensor:
        key = tuple((given.shape, given.dtype) if isinstance(given, Tensor) else given for given in arguments)
        if key not in self._recordings:
            if len(self._recordings) < _MOST_GRAPHS:
                self._recordings[key] = None
            return self._work(*arguments)
        recording = self._recordings[key] = self._recordings[key] or self._record(arguments)
        for fixed, given in zip(recording.arguments, arguments, strict=True):
            if isinstance(fixed, Tensor) and isinstance(given, Tensor):
                fixed.copy_(given)
        recording.graph.replay()
        return recording.result

    def _record(self, arguments: tuple[Argument, ...]) -> _Recording:
        """`torch.cuda.graph` would wait for the whole device, on which other sites are at work."""
        fixed = [given.clone() if isinstance(given, Tensor) else given for given in arguments]
        stream = torch.cuda.current_stream(self._device)
        if stream == torch.cuda.default_stream(self._device):
            stream = torch.cuda.Stream(self._device)
        with _recording, torch.cuda.stream(stream):
            graph, collecting = torch.cuda.CUDAGraph(), gc.isenabled()
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            gc.disable()  # Freeing an old graph would spoil the recording.
            try:
                return _Recording(graph, fixed, self._work(*fixed))
            finally:
                graph.capture_end()
                if collecting:
                    gc.enable()
