"""Ways to deal one data set out to simulated sites.

A partition maps the class of each unit (a record or a patient) to the indices of each site's units.
"""

from collections.abc import Callable
from typing import Annotated

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field

from ..conf.schema import Count, Positive
from ..core.errors import SettingError
from .records import Records

Indices = NDArray[np.int64]
Partition = Callable[[Indices, int, np.random.Generator], list[Indices]]


def iid(classes: Indices, sites: int, random: np.random.Generator) -> list[Indices]:
    """Equal shares of a shuffle."""
    return np.array_split(random.permutation(len(classes)), sites)


def dirichlet(classes: Indices, sites: int, random: np.random.Generator, *, alpha: Positive = 0.5) -> list[Indices]:
    """Label skew: each class is spread over the sites in Dirichlet(α) shares."""
    owner = np.empty(len(classes), np.int64)
    for value in np.unique(classes):
        members = random.permutation(np.flatnonzero(classes == value))
        owner[members] = _deal(len(members), random.dirichlet(np.full(sites, alpha)))
    return _gather(owner, sites, random)


def quantity(classes: Indices, sites: int, random: np.random.Generator, *, alpha: Positive = 2.0) -> list[Indices]:
    """Quantity skew: the same class mix everywhere, with sizes in Dirichlet(α) shares."""
    owner = _deal(len(classes), random.dirichlet(np.full(sites, alpha)))
    return _gather(random.permutation(owner), sites, random)


def class_mix(
    classes: Indices,
    sites: int,
    random: np.random.Generator,
    *,
    alpha: Positive = 10.0,
    smallest: Count = 500,
    largest: Annotated[int, Field(ge=1)] = 1000,
) -> list[Indices]:
    """Each site draws a size and a Dirichlet(α) class mix, as in Lee, Park and Kang.

    No unit is given out twice, so a site gets fewer than it drew once a class has run out.
    """
    if smallest > largest:
        raise SettingError(f"partition.smallest={smallest} is above partition.largest={largest}. Lower it.")
    values = np.unique(classes)
    sizes = random.integers(smallest, largest + 1, sites)
    wanted = random.dirichlet(np.full(len(values), alpha), sites) * sizes[:, None]
    owner = np.full(len(classes), -1)
    for value, demand in zip(values, wanted.T, strict=True):
        members = random.permutation(np.flatnonzero(classes == value))[: int(demand.sum())]
        if len(members):
            owner[members] = _deal(len(members), demand / demand.sum())
    return _gather(owner, sites, random)


def _deal(count: int, shares: NDArray[np.float64]) -> Indices:
    edges = np.round(np.cumsum(shares)[:-1] * count)
    return np.searchsorted(edges, np.arange(count), side="right")


def _gather(owner: Indices, sites: int, random: np.random.Generator) -> list[Indices]:
    """Each site's units. A site left with none takes one from the largest."""
    order = np.argsort(owner, kind="stable")
    shares = np.split(order, np.searchsorted(owner[order], np.arange(sites)))[1:]
    for site in range(sites):
        if not len(shares[site]):
            donor = max(range(sites), key=lambda other: len(shares[other]))
            shares[site], shares[donor] = np.split(random.permutation(shares[donor]), [1])
    return shares


def deal(records: Records, sites: int, partition: Partition, seed: int) -> dict[str, Records]:
    """The records of each simulated site. A patient's records stay together."""
    if sites > records.units:
        raise SettingError(
            f"sites={sites} is more than the {records.units} training records. Set sites={records.units} or fewer."
        )
    labels = records.labels.numpy()
    classes = labels if labels.ndim == 1 else (labels[:, 0] > np.median(labels[:, 0])).astype(np.int64)
    patients = np.arange(len(records)) if records.patients is None else records.patients.numpy()
    _, first, unit = np.unique(patients, return_index=True, return_inverse=True)
    random = np.random.default_rng(seed)
    owner = np.full(len(first), -1)
    for site, units in enumerate(partition(classes[first], sites, random)):
        owner[units] = site
    order = np.argsort(owner[unit], kind="stable")
    rows = np.split(order, np.searchsorted(owner[unit][order], np.arange(sites)))[1:]
    width = max(2, len(str(sites - 1)))
    return {f"site-{site:0{width}}": records[torch.from_numpy(mine)] for site, mine in enumerate(rows)}
