"""The rules on ResNet-18 updates, beside the faster of Flower and ByzFL: `python -m benchmarks.rules`."""

import functools
from collections.abc import Callable
from pathlib import Path

import byzfl
import numpy as np
import torch
from flwr.server.strategy import aggregate as flower
from hedgerow import strategies
from hedgerow.conf.schema import Spec
from hedgerow.models.bench import Bench
from hedgerow.models.network import Network
from hedgerow.models.networks import resnet18
from hedgerow.models.probe import Probe
from torch import Tensor

from .sweeps import markdown
from .timing import duration, fastest, in_turn, ratio

SPEC = Spec(shape=(3, 28, 28), outputs=tuple("abcdefgh"))
Call = Callable[[], object]


def contests(updates: Tensor, layers: list[int], f: int) -> dict[str, tuple[Call, dict[str, Call]]]:
    """Each rule's call, and its peers'. Flower gets each update as a list of layers, as it would in use."""
    results = [([part.numpy() for part in row.split(layers)], 1) for row in updates]
    count, radius = len(updates), float(updates[0].norm())

    def with_byzfl(make: Callable[[], Callable[[object], object]], *, overwrites: bool = False) -> dict[str, Call]:
        rows = updates.clone() if overwrites else updates
        return {"ByzFL": lambda: make()(rows), "ByzFL on NumPy": lambda: make()(rows.numpy())}

    return {
        "median": (
            lambda: strategies.median(updates),
            with_byzfl(byzfl.Median) | {"Flower": lambda: flower.aggregate_median(results)},
        ),
        "trimmed_mean": (
            lambda: strategies.trimmed_mean(updates, f=f),
            with_byzfl(lambda: byzfl.TrMean(f))
            | {"Flower": lambda: flower.aggregate_trimmed_avg(results, (f + 0.5) / count)},
        ),
        "bulyan": (
            lambda: strategies.bulyan(updates, f=f),
            {"Flower": lambda: flower.aggregate_bulyan(list(results), f, flower.aggregate_krum, to_keep=0)},
        ),
        "nnm": (lambda: strategies.nnm(updates, f=f), with_byzfl(lambda: byzfl.NNM(f))),
        "arc": (lambda: strategies.arc(updates, f=f), with_byzfl(lambda: byzfl.ARC(f), overwrites=True)),
        "krum": (
            lambda: strategies.krum(updates, f=f),
            with_byzfl(lambda: byzfl.Krum(f)) | {"Flower": lambda: flower.aggregate_krum(results, f, 0)},
        ),
        "multi_krum": (
            lambda: strategies.multi_krum(updates, f=f),
            with_byzfl(lambda: byzfl.MultiKrum(f)) | {"Flower": lambda: flower.aggregate_krum(results, f, count - f)},
        ),
        "geometric_median": (
            lambda: strategies.geometric_median(updates, iterations=3),
            with_byzfl(lambda: byzfl.GeometricMedian(nu=1e-6, T=3)),
        ),
        "centered_clipping": (
            lambda: strategies.centered_clipping(updates, radius=radius, iterations=3),
            with_byzfl(lambda: byzfl.CenteredClipping(L=3, tau=radius)),
        ),
        "caf": (lambda: strategies.caf(updates, f=f), with_byzfl(lambda: byzfl.CAF(f))),
        "fedavg": (
            lambda: strategies.fedavg(updates),
            with_byzfl(byzfl.Average) | {"Flower": lambda: flower.aggregate(results)},
        ),
    }


def _flat(result: object) -> Tensor:
    if isinstance(result, list):
        return torch.from_numpy(np.concatenate(result))
    return result.update if isinstance(result, strategies.Aggregate) else torch.as_tensor(result)


def _updates(count: int, size: int) -> Tensor:
    random = torch.Generator().manual_seed(count)
    return torch.randn(count, size, generator=random).mul_(0.01 + 0.01 * torch.rand(count, 1, generator=random))


def beside_peers(count: int, layers: list[int], f: int, repeats: int = 3) -> str:
    rows: list[tuple[object, ...]] = [("Rule", "Hedgerow", "Fastest peer", "Ratio", "Results differ by")]
    for name, (ours, peers) in contests(_updates(count, sum(layers)), layers, f).items():
        mine, peer = _flat(ours()), fastest(in_turn(peers, 1))
        results: dict[str, object] = {}
        seconds = in_turn({"ours": ours, peer: functools.partial(_keep, results, peers[peer])}, repeats)
        gap = float((mine - _flat(results["last"])).norm() / mine.norm())
        times = duration(seconds["ours"]), f"{peer}, {duration(seconds[peer])}"
        rows.append((f"`{name}`", *times, ratio(seconds[peer], seconds["ours"]), f"{gap:.0e}"))
    return f"{count} updates of {sum(layers):,} values, f = {f}\n\n{markdown(rows)}"


def _keep(results: dict[str, object], call: Call) -> None:
    results["last"] = call()


def running_models(network: Network, count: int = 11) -> str:
    """The rules that run each site's model, against n + 1 bare forward passes and a mean."""
    updates, probe = _updates(count, network.trained.size).mul_(0.01), Probe(Bench(network), network.state())
    inputs = torch.randn(20, *SPEC.shape)

    def bare() -> None:
        with torch.no_grad():
            for _ in range(count + 1):
                network.module(inputs)
        updates.mean(0)

    contenders = {
        "bare": bare,
        "dummy_contrastive": lambda: strategies.dummy_contrastive(updates, f=3, probe=probe),
        "guarded": lambda: strategies.guarded(updates, f=3, probe=probe),
    }
    in_turn(contenders, 1)
    seconds = in_turn(contenders, 5)
    rows = [(f"`{name}`", duration(seconds[name]), ratio(seconds[name], seconds["bare"])) for name in contenders]
    return markdown([("Rule", "Time", "Against n + 1 forward passes and a mean"), *rows[1:]])


def _resident(field: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def peak_memory(size: int, count: int = 11) -> str:
    """The updates and all that a rule adds to them, from Linux's high-water mark."""
    updates, rows = _updates(count, size), [("Rule", "Peak memory over the updates' size")]
    for name in ("guarded", "trimmed_mean", "bulyan", "multi_krum", "geometric_median", "caf"):
        Path("/proc/self/clear_refs").write_text("5")
        before = _resident("VmRSS")
        getattr(strategies, name)(updates, f=2)
        rows.append((f"`{name}`", f"{1 + (_resident('VmHWM') - before) / updates.nbytes:.2f}"))
    return markdown(rows)


def main() -> None:
    network = Network(resnet18(SPEC), SPEC, torch.device("cpu"))
    print(peak_memory(network.trained.size), flush=True)
    print(beside_peers(11, network.trained.sizes, 2), flush=True)
    print(beside_peers(100, [25_000] * 8, 20), flush=True)
    print(running_models(network))


if __name__ == "__main__":
    main()
