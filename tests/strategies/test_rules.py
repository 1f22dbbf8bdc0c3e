import inspect

import numpy as np
import pytest
import torch
from flwr.server.strategy import aggregate as flower
from hedgerow import strategies
from hedgerow.core.errors import SettingError
from hedgerow.core.randomness import Stream
from hedgerow.strategies.rules.base import largest_f
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cluster import HDBSCAN
from support import reference_rules as reference

PLAIN = ["fedavg", "median", "trimmed_mean", "krum", "multi_krum", "distance_trimmed_mean", "bulyan"]
PLAIN += ["geometric_median", "centered_clipping", "caf"]
BOUNDED = [*PLAIN[1:], "guarded", "flame", "fltrust"]
seeded = settings(max_examples=25, derandomize=True, deadline=None, database=None)


def updates(count, width, seed=0):
    random = torch.Generator().manual_seed(seed)
    return torch.randn(count, width, generator=random) * (0.5 + torch.rand(count, 1, generator=random)) + 0.5


def apply(name, rows, f):
    rule = getattr(strategies, name)
    root = strategies.Root(lambda: torch.ones(rows.shape[1]), lambda update: float((update - 1).square().sum()))
    offered = {"f": f, "root": root, "stream": Stream.public(0)}
    return rule(rows, **{key: value for key, value in offered.items() if key in inspect.signature(rule).parameters})


@pytest.mark.parametrize("name", PLAIN)
@pytest.mark.parametrize(("count", "f"), [(3, 0), (7, 1), (11, 2), (12, 2), (23, 4)])
def test_rule_agrees_with_float64_reference(name, count, f):
    rows = updates(count, 40, count)
    expected = getattr(reference, name)(rows.double().numpy(), f)
    np.testing.assert_allclose(apply(name, rows, f).update, expected, atol=2e-5)


@pytest.mark.parametrize("name", ["median", "trimmed_mean", "multi_krum", "geometric_median", "bulyan"])
def test_rule_agrees_across_block_boundaries(name):
    rows = updates(7, 2**19 + 4099) if name != "geometric_median" else updates(7, 9000)
    expected = getattr(reference, name)(rows.double().numpy(), 1)
    assert np.mean(np.abs(apply(name, rows, 1).update.numpy() - expected) > 2e-5) < 1e-5


@pytest.mark.parametrize("count", [*range(1, 34), 100, 129])
def test_median_of_any_number_of_sites(count):
    rows = updates(count, 300)
    np.testing.assert_allclose(strategies.median(rows).update, np.median(rows.numpy(), 0), atol=1e-6)


@pytest.mark.parametrize("count", range(3, 15))
def test_trimming_is_right_for_every_order_of_the_sites(count):
    """A network of comparisons that is right for all columns of zeros and ones is right for any."""
    rows = (torch.arange(2**count) >> torch.arange(count)[:, None] & 1).float()
    for f in range((count + 1) // 2):
        expected = reference.trimmed_mean(rows.double().numpy(), f)
        np.testing.assert_allclose(strategies.trimmed_mean(rows, f=f).update, expected, atol=1e-6)


@pytest.mark.parametrize("name", ["arc", "nnm"])
def test_mixing_agrees_with_reference(name):
    rows = updates(10, 50)
    expected = getattr(reference, name)(rows.double().numpy(), 3)
    np.testing.assert_allclose(getattr(strategies, name)(rows, f=3), expected, atol=1e-5)


def test_buckets_hold_each_update_once():
    buckets = strategies.bucketing(torch.eye(7), size=2, stream=Stream.public(1))
    assert (buckets > 0).sum(0).tolist() == [1] * 7
    assert (buckets > 0).sum(1).tolist() == [2, 2, 2, 1]
    assert buckets.sum(1).tolist() == [1] * 4


def test_rules_with_server_data_agree_with_reference():
    rows = updates(9, 30)
    rows[0] *= -1
    plain = rows.double().numpy()
    np.testing.assert_allclose(apply("fltrust", rows, 2).update, reference.fltrust(plain, np.ones(30)), atol=1e-5)
    expected = reference.fang(plain, 2, lambda update: np.sum((update - 1) ** 2))
    np.testing.assert_allclose(apply("fang", rows, 2).update, expected, atol=1e-5)


def test_centered_clipping_starts_from_its_memory():
    rows, start = updates(5, 20), updates(1, 20, 9)[0]
    result = strategies.centered_clipping(rows, radius=0.5, memory=start)
    expected = reference.centered_clipping(rows.double().numpy(), 0, start.numpy(), 0.5)
    np.testing.assert_allclose(result.update, expected, atol=1e-5)
    assert torch.equal(result.memory, result.update)


@pytest.mark.parametrize("seed", range(5))
def test_flame_keeps_the_cluster_that_hdbscan_finds(seed):
    rows = updates(10, 60, seed)
    rows[:3] -= 1.5
    units = torch.nn.functional.normalize(rows.double(), dim=1)
    clusterer = HDBSCAN(6, 1, metric="precomputed", allow_single_cluster=True, copy=True)
    labels = clusterer.fit_predict((1 - units @ units.T).clamp(min=0).fill_diagonal_(0).numpy())
    assert (apply("flame", rows, 3).weights > 0).tolist() == (labels == 0).tolist()


def test_rules_agree_with_flower():
    rows = updates(11, 200)
    results = [([row.numpy()], 1) for row in rows]
    pairs = [
        (strategies.median(rows), flower.aggregate_median(results)),
        (strategies.trimmed_mean(rows, f=2), flower.aggregate_trimmed_avg(results, 0.2)),
        (strategies.krum(rows, f=2), flower.aggregate_krum(results, 2, 0)),
        (strategies.multi_krum(rows, f=2, keep=5), flower.aggregate_krum(results, 2, 5)),
    ]
    for ours, (theirs,) in pairs:
        np.testing.assert_allclose(ours.update, theirs, atol=1e-5)


@pytest.mark.parametrize("name", [*BOUNDED, "fedavg"])
@seeded
@given(count=st.integers(7, 15), seed=st.integers(0, 10**6))
def test_order_does_not_matter_and_inputs_are_untouched(name, count, seed):
    rows = updates(count, 24, seed)
    f = min(2, largest_f(getattr(strategies, name), count))
    # Bulyan's last picks count a single neighbour when f = 1, and two nearest updates then tie.
    rows, f = (updates(count + 4, 24, seed), 3 if count > 10 else 0) if name == "bulyan" else (rows, f)
    order, before = Stream.public(seed).permutation(len(rows)), rows.clone()
    first, second = apply(name, rows, f), apply(name, rows[order], f)
    assert torch.equal(rows, before)
    torch.testing.assert_close(first.update, second.update, atol=1e-4, rtol=0)
    torch.testing.assert_close(first.weights[order], second.weights, atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", BOUNDED)
@seeded
@given(
    count=st.integers(7, 15),
    seed=st.integers(0, 10**6),
    size=st.sampled_from([0.0, 1e-30, 1.0, 30.0, 1e9, 1e30]),
    identical=st.booleans(),
)
def test_f_arbitrary_updates_move_the_result_a_bounded_way(name, count, seed, size, identical):
    rows = updates(count, 24, seed)
    f = min(largest_f(getattr(strategies, name), count), (count - 1) // 3)
    rows[:f] = -size * (rows[:1] if identical else rows[:f]).clone()
    assert apply(name, rows, f).update.norm() <= 3 * rows[f:].norm(dim=1).max()


@pytest.mark.parametrize("name", [*BOUNDED, "fedavg", "fang"])
def test_identical_and_zero_updates(name):
    assert apply(name, torch.zeros(7, 5), 1).update.tolist() == [0] * 5
    torch.testing.assert_close(apply(name, torch.ones(7, 5), 1).update, torch.ones(5), atol=0.01, rtol=0)


@pytest.mark.parametrize(
    ("name", "count", "f"), [("krum", 8, 3), ("bulyan", 10, 2), ("trimmed_mean", 6, 3), ("guarded", 4, 2)]
)
def test_precondition_is_checked(name, count, f):
    with pytest.raises(SettingError, match=f"{name} needs n ≥ .* n = {count} and f = {f}"):
        apply(name, updates(count, 4), f)


@pytest.mark.parametrize("name", [*BOUNDED, "fedavg"])
def test_nan_is_never_passed_on(name):
    rows = updates(7, 5)
    rows[2, 3] = torch.nan
    with pytest.raises(SettingError, match="NaN"):
        apply(name, rows, 1)


@pytest.mark.parametrize("name", ["fang", "fltrust"])
def test_rule_says_that_it_needs_server_data(name):
    with pytest.raises(SettingError, match="needs validation data at the coordinator"):
        getattr(strategies, name)(updates(7, 4), f=1)
