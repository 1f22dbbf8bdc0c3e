import numpy as np
import pytest
import torch
from hedgerow.core.randomness import Stream
from scipy import stats


def test_a_key_always_gives_the_same_numbers():
    """Recorded runs are replayed from these streams, so they may never change."""
    first = int.from_bytes(bytes.fromhex("dc95c078a2408989"), "little")  # AES-256 of zeros under a zero key.
    assert Stream(bytes(32)).uniform(1)[0] == ((first >> 12) + 0.5) / 2**52
    assert Stream(bytes(32)).integer() == first >> 1


def test_secret_streams_differ():
    assert not torch.equal(Stream.secret().normal(8), Stream.secret().normal(8))


def test_normal_draws_are_normal_and_independent():
    draws = Stream.public(0).normal(300_001).numpy()
    assert stats.kstest(draws, "norm").pvalue > 0.01
    for lag in (1, 2**16, 2**17):
        assert abs(np.corrcoef(draws[lag:] ** 2, draws[:-lag] ** 2)[0, 1]) < 0.01


@pytest.mark.parametrize("rate", [0.02, 0.5, 0.97])
def test_poisson_sampling_takes_each_record_independently(rate):
    stream, taken = Stream.public(1), np.zeros((4000, 50))
    for row in taken:
        indices = stream.poisson_sample(50, rate)
        assert len(indices.unique()) == len(indices)
        row[indices.numpy()] = 1
    assert np.abs(taken.mean(0) - rate).max() < 4 * (rate * (1 - rate) / 4000) ** 0.5
    assert taken.sum(1).var() == pytest.approx(50 * rate * (1 - rate), rel=0.1)
