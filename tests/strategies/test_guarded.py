import pytest
import torch
from hedgerow.core.randomness import Stream
from hedgerow.strategies import guarded
from torch.nn.functional import normalize

WIDTH = 2000
GOAL = normalize(Stream.public(0).normal(WIDTH), dim=0)


def honest(count, round_, agreement=0.6):
    noise = normalize(Stream.public(1, round_).normal(count, WIDTH), dim=1)
    return agreement * GOAL + (1 - agreement**2) ** 0.5 * noise


def rounds(forge, count=12, agreement=0.6):
    evidence = None
    for round_ in range(count):
        good = honest(7, round_, agreement)
        result = guarded(torch.cat([good, forge(good, round_)]), f=3, evidence=evidence)
        evidence = result.evidence
    return result, good.mean(0)


def test_honest_sites_all_keep_their_vote():
    result, _ = rounds(lambda good, round_: honest(3, -round_ - 1))
    assert result.weights.min() > 0.05
    assert result.update @ GOAL == pytest.approx(0.6, abs=0.08)


@pytest.mark.parametrize("agreement", [0.3, 0.8])
def test_sites_that_keep_opposing_lose_their_vote(agreement):
    result, mean = rounds(lambda good, round_: -honest(3, -round_ - 1, 0.7), agreement=agreement)
    assert result.weights[7:].tolist() == [0, 0, 0]
    torch.testing.assert_close(result.update, mean, atol=0.01, rtol=0)


def test_copies_share_one_vote():
    result, _ = rounds(lambda good, round_: honest(1, -round_ - 1).expand(3, -1))
    assert result.weights[7:].sum() == pytest.approx(float(result.weights[:7].mean()), rel=0.2)


def test_short_updates_do_not_slow_the_others():
    result, mean = rounds(lambda good, round_: 1e-4 * honest(3, -round_ - 1, 0))
    assert result.update @ GOAL == pytest.approx(float(mean @ GOAL), rel=0.05)


def test_a_site_that_once_sent_a_long_update_stays_suspect():
    result, _ = rounds(lambda good, round_: honest(3, -round_ - 1) * (20 if round_ == 5 else 1))
    assert result.weights[7:].tolist() == [0, 0, 0]


def test_no_more_than_f_sites_are_left_out():
    rows = honest(10, 0) * torch.tensor([1, 1, 1, 1, 1, 1, 50, 60, 70, 80])[:, None]
    assert int((guarded(rows, f=3).weights == 0).sum()) == 3


def test_a_large_site_may_send_a_longer_update():
    rows, allowance = honest(10, 0), torch.ones(10)
    rows[0] *= 3
    allowance[0] = 3
    assert guarded(rows, f=3).weights[0] == 0
    assert guarded(rows, f=3, allowance=allowance).weights[0] > 0
