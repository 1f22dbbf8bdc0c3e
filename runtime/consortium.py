"""A simulated consortium: the data of each site, and who attacks."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..conf.schema import Settings
from ..core.catalogue import Catalogue
from ..core.errors import DataError, SettingError
from ..core.folders import RunFolder
from ..core.randomness import derive
from ..data.goals import require_classes
from ..data.holdout import hold_out
from ..data.partitions import deal
from ..data.records import Dataset, Records
from ..report.card import read_card

DEFAULT_SITES = 10


def load_dataset(settings: Settings, catalogue: Catalogue) -> Dataset:
    dataset = catalogue.bind("data", settings.data.name, settings.data.options)()
    if not isinstance(dataset, Dataset):
        raise SettingError(f"data={settings.data.name} gave a {type(dataset).__name__}. Return a Dataset.")
    if settings.data.split == "val" and dataset.val is None:
        raise SettingError(f"data.split=val, but data={settings.data.name} has no such split. Set data.split=test.")
    return dataset


@dataclass(frozen=True)
class Consortium:
    dataset: Dataset
    sites: dict[str, tuple[Records, Records]]
    """Each site's training records and held-out records, by name."""
    attackers: list[str]

    @classmethod
    def simulate(cls, settings: Settings, catalogue: Catalogue) -> Consortium:
        dataset, attack = load_dataset(settings, catalogue), settings.attack
        if attack.name != "none" and hasattr(catalogue.find("attack", attack.name), "goal"):
            require_classes(dataset.spec, attack.name, attack.options)
        if isinstance(dataset.train, Mapping):
            shares = dict(sorted(dataset.train.items()))
            if settings.sites not in (None, len(shares)):
                raise SettingError(f"sites={settings.sites}, but the data name {len(shares)} sites. Leave sites out.")
        else:
            partition = catalogue.bind("partition", settings.partition.name, settings.partition.options)
            shares = deal(dataset.train, settings.sites or DEFAULT_SITES, partition, settings.seed)
        key = derive(str(settings.seed).encode(), "holdout")
        sites = {name: hold_out(records, settings.data.holdout, key) for name, records in shares.items()}
        for name, records in shares.items():
            if not len(records):
                raise DataError(f"Site {name} has no records. Remove it, or give it data.")
        # Such a site sends updates of zero, and a robust rule follows those once they are too many to be faults.
        if 3 * len(idle := [name for name, (kept, _) in sites.items() if not len(kept)]) > len(sites):
            raise DataError(
                f"data.holdout={settings.data.holdout:g} leaves {len(idle)} of the {len(sites)} sites, such as "
                f"{idle[0]}, nothing to train on. Lower it, or use fewer and larger sites."
            )
        return cls(dataset, sites, _attackers(settings, list(sites)))


@dataclass(frozen=True)
class Pooled:
    """One kind of model on the held-out records of all sites. A figure is None where it is undefined."""

    records: int
    loss: float | None
    accuracy: float | None
    balanced_accuracy: float | None
    error: float | None
    """The root mean square error of a table's or a sensor's regression, in the label's own unit."""


def pooled_scores(folder: RunFolder) -> dict[str, Pooled]:
    """For the global and the personal models. Empty unless the sites were simulated on this machine."""
    sites = [json.loads(file.read_bytes()) for file in folder.private.glob("sites/*/runs/*/scores.json")]
    pooled, scale = {}, _label_scale(folder)
    for model in ("global", "personal"):
        if scored := [site for site in sites if model in site]:
            pooled[model] = _pooled([site[model] for site in scored], [site["held_out"] for site in scored], scale)
    return pooled


def _label_scale(folder: RunFolder) -> float | None:
    """How many of a numeric label's units one unit of the model's output is."""
    if (card := read_card(folder.path)) is None or card.spec.target != "number":
        return None
    from ..data.fresh import number_of

    return (number.range[1] - number.range[0]) / 2 if (number := number_of(card.spec)) else None


def _pooled(scores: list[dict[str, Any]], counts: list[int], scale: float | None) -> Pooled:
    def mean(figure: str) -> float | None:
        values = [site[figure] for site in scores]
        return None if None in values else float(np.average(values, weights=counts))

    balanced = None
    if all(site.get("confusion") for site in scores):
        confusion = np.sum([site["confusion"] for site in scores], axis=0)
        if (classes := confusion.sum(1)).all():
            balanced = float(np.mean(confusion.diagonal() / classes))
    loss = mean("loss")
    error = None if loss is None or scale is None else scale * math.sqrt(2 * loss)
    return Pooled(sum(counts), loss, mean("accuracy"), balanced, error)


def _attackers(settings: Settings, sites: list[str]) -> list[str]:
    """The last sites by name."""
    count = settings.attack.count
    if settings.attack.name == "none":
        if count or settings.attack.options:
            key = "count" if count else next(iter(settings.attack.options))
            value = count or settings.attack.options[key]
            raise SettingError(f"attack.{key}={value} is set, but no attack is. Add one, such as attack=untargeted.")
        return []
    count = max(1, (len(sites) - 1) // 3) if count is None else count
    if count >= len(sites):
        raise SettingError(f"attack.count={count} leaves none of the {len(sites)} sites honest. Lower it.")
    return sites[len(sites) - count :]
