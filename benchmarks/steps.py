"""One DP-SGD step, beside Opacus's fastest mode and a step without DP: `python -m benchmarks.steps`."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path

import torch
from hedgerow.client.workshop import Workshop
from hedgerow.conf.schema import Spec
from hedgerow.core.catalogue import Catalogue
from hedgerow.core.memory import keep_freed_memory
from hedgerow.core.randomness import Stream
from hedgerow.models.network import Network
from hedgerow.privacy.mechanisms import add_noise
from hedgerow.runtime.configure import configure
from torch import Tensor, nn

from .plain import MODES, Style, stepper, without_in_place
from .sweeps import markdown
from .timing import duration, fastest, in_turn, ratio

IMAGES, FEATURES = (3, 28, 28), (512,)
MODELS = {"linear": FEATURES, "mlp": FEATURES, "cnn": IMAGES, "feddpa": IMAGES, "resnet18": IMAGES, "gated": FEATURES}
OWN_PARTS = Path(__file__).parent.parent / "examples" / "own_parts"
"""It has `gated`, a user's own model."""
LR = 1e-4


def build(model: str, privacy: str = "record") -> Network:
    catalogue = Catalogue(OWN_PARTS)
    task = configure([f"model={model}", f"privacy={privacy}"], catalogue).task
    return Network.build(task, Spec(shape=MODELS[model], outputs=tuple("abcdefgh")), catalogue, torch.device("cpu"))


def peers(network: Network, inputs: Tensor, labels: Tensor, *, private: bool) -> dict[Style, Callable[[], None]]:
    """A step in each style that works on this model."""
    template, steps = without_in_place(network.body), {}
    for mode in MODES if private else (None,):
        for channels_last in {False, inputs.ndim == 4}:
            with contextlib.suppress(RuntimeError, NotImplementedError):
                _, step = stepper(template, style := Style(mode, channels_last), LR, len(labels))
                step(inputs, labels)
                steps[style] = functools.partial(step, inputs, labels)
    changes = {style: _noiseless_change(template, style, inputs, labels) for style in steps}
    first = next(iter(changes.values()))
    if wrong := [str(style) for style, change in changes.items() if not (change - first).norm() <= first.norm() / 20]:
        raise RuntimeError(f"the peer takes another step under {'; '.join(wrong)}")
    return steps


def _noiseless_change(template: nn.Module, style: Style, inputs: Tensor, labels: Tensor) -> Tensor:
    model, step = stepper(template, style, 1.0, len(labels), sigma=0.0)
    step(inputs, labels)
    pairs = zip(model.parameters(), template.parameters(), strict=True)
    return torch.cat([(after - before).detach().flatten() for after, before in pairs])


def best_style(steps: dict[Style, Callable[[], None]], calls: int = 1) -> Style:
    return fastest(in_turn(steps, 2, calls))


def records(model: str, batch: int) -> tuple[Tensor, Tensor]:
    return torch.randn(batch, *MODELS[model]), torch.randint(8, (batch,))


def row(model: str, batch: int) -> tuple[object, ...]:
    network, (inputs, labels) = build(model), records(model, batch)
    workshop, stream, rows = Workshop(network), Stream.secret(), torch.arange(batch)

    def ours() -> None:
        total = add_noise(workshop.clipper.clipped_sum((inputs, labels), rows, 1.0), 1.0, stream)
        workshop.bench.vector.add_(total.div_(batch), alpha=-LR)

    ours()
    calls = max(1, round(0.1 / in_turn({"ours": ours}, 1)["ours"][0]))
    private, plain = (peers(network, inputs, labels, private=private) for private in (True, False))
    style = best_style(private, calls)
    seconds = in_turn({"ours": ours, "peer": private[style], "plain": plain[best_style(plain, calls)]}, 5, calls)
    times = duration(seconds["ours"]), f"{style}, {duration(seconds['peer'])}"
    return model, batch, *times, ratio(seconds["peer"], seconds["ours"]), ratio(seconds["ours"], seconds["plain"])


def main() -> None:
    """On one core, as a site trains."""
    keep_freed_memory()  # For both sides.
    cores = torch.get_num_threads()
    torch.set_num_threads(1)
    rows = [row(model, batch) for model in MODELS for batch in ((32,) if model == "resnet18" else (64, 256))]
    torch.set_num_threads(cores)
    print(markdown([("Model", "Batch", "Hedgerow", "Opacus's best", "Ratio", "Against no DP"), *rows]))


if __name__ == "__main__":
    main()
