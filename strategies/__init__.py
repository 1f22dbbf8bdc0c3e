"""Each rule as a function under its config name and as a Flower strategy, and the ledger hook.

    from hedgerow.strategies import Guarded, Recorded, krum

The strategies and the hook import Flower when they are first used; the functions never do.
"""

from typing import Any

from .rules.base import Aggregate, Root, needs_sites
from .rules.clustering import flame
from .rules.contrastive import dummy_contrastive
from .rules.coordinatewise import fedavg, median, trimmed_mean
from .rules.guarded import guarded
from .rules.mixing import arc, bucketing, nnm
from .rules.reweighting import caf, centered_clipping, geometric_median
from .rules.selection import bulyan, distance_trimmed_mean, krum, multi_krum
from .rules.trusted import fang, fltrust

__all__ = [
    "Aggregate",
    "Root",
    "arc",
    "bucketing",
    "bulyan",
    "caf",
    "centered_clipping",
    "distance_trimmed_mean",
    "dummy_contrastive",
    "fang",
    "fedavg",
    "flame",
    "fltrust",
    "geometric_median",
    "guarded",
    "krum",
    "median",
    "multi_krum",
    "needs_sites",
    "nnm",
    "trimmed_mean",
]

_SPELLINGS = {"fedavg": "FedAvg", "fltrust": "FLTrust", "caf": "CAF", "flame": "FLAME"}
_RULES = {
    _SPELLINGS.get(name, name.title().replace("_", "")): globals()[name]
    for name in __all__
    if hasattr(globals()[name], "sites_needed")
}


def __getattr__(name: str) -> Any:
    if name == "Recorded":
        from .hook import Recorded

        return Recorded
    if name not in _RULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .flower import strategy_of

    return globals().setdefault(name, strategy_of(_RULES[name], name))
