"""Two sources of per-record gradients: one backward pass for known layers, and Opacus's hooks for the rest."""

import copy
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.graph import get_gradient_edge

from ..core.errors import SettingError
from .layers import Explicit, Parts, PerRecord, Rule, rule_for

Losses = Callable[[nn.Module], Tensor]
"""Runs a module on one batch and gives each record's loss."""
Source = Callable[[Losses], list[PerRecord]]
"""Gives the per-record gradients of each trained parameter, in the module's order."""


def _trained(module: nn.Module, *, recurse: bool = True) -> dict[str, nn.Parameter]:
    return {name: value for name, value in module.named_parameters(recurse=recurse) if value.requires_grad}


class OnePass:
    """Backpropagate to each layer's output only, and leave the weights' gradients factored where that pays."""

    def __init__(self, module: nn.Module, rules: dict[nn.Module, Rule]) -> None:
        self._module, self.layers = module, list(rules)
        self._rules = [(layer, rule, list(_trained(layer, recurse=False))) for layer, rule in rules.items()]

    def __call__(self, losses: Losses) -> list[PerRecord]:
        inputs, edges = {}, {}

        def note(layer: nn.Module, given: tuple[Tensor], output: Tensor) -> None:
            # An edge still means this output after an in-place operation has overwritten it.
            inputs[layer], edges[layer] = given[0].detach(), get_gradient_edge(output)

        hooks = [layer.register_forward_hook(note) for layer in self.layers]
        try:
            total = losses(self._module).sum()
        finally:
            for hook in hooks:
                hook.remove()
        outputs = torch.autograd.grad(total, [edges[layer] for layer in self.layers])
        return self.parts([inputs[layer] for layer in self.layers], outputs)

    def parts(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> list[PerRecord]:
        """From the input of each of `layers`, and the gradient at its output."""
        parts: list[PerRecord] = []
        for (layer, rule, names), given, output in zip(self._rules, inputs, outputs, strict=True):
            found = rule(layer, given, output)
            parts += [found[name] for name in names]
        return parts


def one_pass(module: nn.Module) -> Source | None:
    """None unless Hedgerow or Opacus has a formula for every trained layer."""
    layers = [layer for layer in module.modules() if _trained(layer, recurse=False)]
    rules = {layer: rule for layer in layers if (rule := _rule(layer))}
    return OnePass(module, rules) if len(rules) == len(layers) else None


def _rule(layer: nn.Module) -> Rule | None:
    return rule_for(layer) or _opacus_rule(layer)


def _opacus_rule(layer: nn.Module) -> Rule | None:
    """Opacus's formula for the layer, without its hooks, which fail on a residual `+=`."""
    from opacus import GradSampleModule

    if (sampler := GradSampleModule.GRAD_SAMPLERS.get(type(layer))) is None:
        return None

    def rule(layer: nn.Module, inputs: Tensor, outputs: Tensor) -> Parts:
        found = sampler(layer, [inputs.contiguous()], outputs.contiguous())
        trained = _trained(layer, recurse=False).items()
        return {name: Explicit(_stored(found[value], value).reshape(len(inputs), -1)) for name, value in trained}

    return rule


def through_opacus(module: nn.Module) -> Source:
    """Opacus's hooks, on a twin of `module` that shares its weights."""
    from opacus import GradSampleModule

    twin = copy.deepcopy(module)
    for mine, theirs in zip(twin.parameters(), module.parameters(), strict=True):
        mine.data = theirs.data
    for layer in twin.modules():
        if hasattr(layer, "inplace"):
            layer.inplace = False  # type: ignore[assignment]
        if isinstance(layer, nn.Conv2d):  # Opacus reads a channels-last input as if it were contiguous.
            layer.register_forward_pre_hook(lambda _, given: given[0].contiguous())
    wrapped = GradSampleModule(twin, loss_reduction="sum")
    warnings.filterwarnings("ignore", "Full backward hook is firing")

    def source(losses: Losses) -> list[PerRecord]:
        wrapped.zero_grad(set_to_none=True)
        values = losses(wrapped)
        values.sum().backward()
        parts: list[PerRecord] = []
        parameter: Any
        for parameter in _trained(twin).values():
            rows = parameter.grad_sample
            rows = parameter.new_zeros(len(values), parameter.numel()) if rows is None else rows
            parts.append(Explicit(_stored(rows, parameter).reshape(len(values), -1)))
        return parts

    return source


def _stored(gradient: Tensor, parameter: Tensor) -> Tensor:
    return gradient.movedim(-3, -1) if parameter.ndim == 4 and gradient.ndim >= 4 else gradient


def checked_source(module: nn.Module, losses: Callable[[nn.Module, slice], Tensor]) -> Source:
    """The fastest source that proves right on a batch of made-up records, or a refusal that names the layer.

    `losses(module, rows)` runs those rows of that batch. Call this with weights that are not all zero.
    """
    layers = {name or "the model itself": layer for name, layer in module.named_modules()}
    before = {name: value.clone() for name, value in module.named_buffers()}
    losses(module, slice(None))
    for name, value in module.named_buffers():
        if not torch.equal(value, before[name]):
            raise _refusal(name.rpartition(".")[0] or name, "keeps statistics of the records it sees")
    # Dropout is set aside, so that repeated passes can be compared.
    dropout = [layer for layer in layers.values() if isinstance(layer, nn.modules.dropout._DropoutNd)]
    rates = [layer.p for layer in dropout]
    _require_separate_records(layers, lambda rows: losses(module, rows), dropout)
    culprit = ""
    for make in (one_pass, through_opacus):
        try:
            for layer in dropout:
                layer.p = 0.0
            if (source := make(module)) is None:
                continue
            culprit = _first_wrong(module, source, losses)
        except (RuntimeError, KeyError, NotImplementedError, ValueError) as error:
            unknown = [name for name, layer in layers.items() if _trained(layer, recurse=False) and not _rule(layer)]
            culprit = f"{unknown[0] if unknown else 'the model itself'} ({str(error).splitlines()[0]})"
        finally:
            for layer, rate in zip(dropout, rates, strict=True):
                layer.p = rate
        if not culprit and (source := make(module)) is not None:
            return source
    raise _refusal(culprit, "has no per-record gradient that Opacus can compute")


def _first_wrong(module: nn.Module, source: Source, losses: Callable[[nn.Module, slice], Tensor]) -> str:
    """The first parameter whose gradient for the first record differs from plain autograd's, if any."""
    trained = _trained(module)
    parts = source(lambda given: losses(given, slice(None)))
    values = losses(module, slice(None))
    truth = torch.autograd.grad(values[0], list(trained.values()), materialize_grads=True)
    scale = torch.stack([gradient.norm() for gradient in truth]).norm()
    for (name, parameter), part, gradient in zip(trained.items(), parts, truth, strict=True):
        row = gradient.new_zeros(gradient.numel())
        part.add_to(row, torch.eye(len(values), device=row.device)[0])
        if not (row - _stored(gradient, parameter).flatten()).norm() <= 0.01 * gradient.norm() + 1e-4 * scale:
            return name
    return ""


def _require_separate_records(
    layers: dict[str, nn.Module], losses: Callable[[slice], Tensor], dropout: list[Any]
) -> None:
    """A record's result must not depend on which others are in its batch."""
    seen: dict[str, list[Tensor]] = {}

    def note(name: str, output: object) -> None:
        if isinstance(output, Tensor):
            seen.setdefault(name, []).append(output.detach().clone())

    hooks = [
        layer.register_forward_hook(lambda _, __, output, name=name: note(name, output))
        for name, layer in layers.items()
    ]
    for layer in dropout:
        layer.eval()
    whole, part = losses(slice(None)), losses(slice(2))
    for layer in dropout:
        layer.train()
    for hook in hooks:
        hook.remove()

    def same(first: Tensor, second: Tensor) -> bool:
        return first.shape[1:] != second.shape[1:] or bool((first[:2] - second).norm() <= 3e-3 * second.norm())

    for name, outputs in seen.items():
        first, second = outputs[0], outputs[len(outputs) // 2]
        if (len(first), len(second)) == (len(whole), len(part)) and not same(first, second):
            raise _refusal(name, "makes one record's output depend on the others in its batch, or on chance")


def _refusal(layer: str, reason: str) -> SettingError:
    return SettingError(
        f"privacy=record cannot cover this model: layer {layer} {reason}. Replace that layer, or set privacy=client."
    )
