from pathlib import Path

import pytest
import torch
from hedgerow.client.attacks import colluding
from hedgerow.client.attacks.view import Plot
from hedgerow.core.catalogue import Catalogue
from hedgerow.core.randomness import Stream
from hedgerow.core.results import read_metrics
from support import hedgerow, train

ATTACKS = sorted(set(Catalogue().files("attack")) - {"none"})
DIGITS = ("data=digits", "privacy=none", "sites=10", "rounds=8", "personalization=none", "data.holdout=0")


def statuses(site, out="run"):
    return [row.sites[site].status for row in read_metrics(Path(out, "metrics.jsonl"))]


@pytest.mark.parametrize("attack", ATTACKS)
def test_the_default_rule_holds_and_the_record_verifies(capsys, attack):
    assert train(*DIGITS, f"attack={attack}").accuracy > 0.85
    assert hedgerow(capsys, "verify", "run")[0] == 0


@pytest.mark.parametrize(
    "attack", ["untargeted", "gaussian attack.deviation=10", "head_flip", "ipm", "sign_flip attack.scale=9"]
)
def test_a_plain_mean_collapses(attack):
    assert train(*DIGITS, "strategy=fedavg", *f"attack={attack}".split()).accuracy < 0.5


@pytest.mark.parametrize("attack", ["targeted attack.boost=2", "backdoor"])
def test_targeted_attacks_report_their_success(attack):
    assert train(*DIGITS, *f"attack={attack}".split(), "strategy=fedavg", out="a").attack_success > 0.5
    assert train(*DIGITS, *f"attack={attack}".split(), out="b").attack_success < 0.2


def test_the_papers_rule_stops_the_papers_attack_but_not_a_flipped_head():
    common = (*DIGITS, "model=mlp", "strategy=dummy_contrastive", "strategy.variant=code")
    assert train(*common, "attack=untargeted", out="a").accuracy > 0.8
    assert train(*common, "attack=head_flip", out="b").loss > 1000


def test_every_malformed_reply_is_refused_with_a_reason():
    train(*DIGITS, "attack=malformed")
    verdicts = [row.sites["site-09"] for row in read_metrics(Path("run/metrics.jsonl"))]
    assert {verdict.status for verdict in verdicts} == {"refused"}
    assert len({verdict.reason for verdict in verdicts}) >= 4


def test_attackers_can_start_late_or_act_now_and_then():
    train(*DIGITS, "attack=silent", "attack.start=4", out="late")
    assert [status == "silent" for status in statuses("site-09", "late")] == [False] * 3 + [True] * 5
    train(*DIGITS, "attack=silent", "attack.probability=0.5", out="some")
    assert 0 < statuses("site-09", "some").count("silent") < 8


def test_too_many_silent_sites_stop_the_run_resumably(capsys):
    code, output = hedgerow(capsys, "run", "attack=silent", "attack.count=4", "out=run")
    assert code == 1
    assert "6 of 10 sites gave a valid update, and 7 are needed" in output
    assert "hedgerow resume run" in output


def test_the_colluding_attacks_follow_their_formulas():
    honest = Stream.public(0).normal(7, 50) + 1
    plot = Plot(honest, honest[0], 3, 1, lambda label: Stream.public(0, label), None)
    torch.testing.assert_close(colluding.ipm.__wrapped__(plot, strength=2), -2 * honest.mean(0))
    z = 0.18001  # The normal quantile of (7 - 3) / 7.
    torch.testing.assert_close(colluding.alie.__wrapped__(plot, strength=None), honest.mean(0) - z * honest.std(0))
    furthest = (honest - colluding.min_max.__wrapped__(plot)).norm(dim=1).max()
    torch.testing.assert_close(furthest, torch.cdist(honest, honest).max())
    assert any(torch.equal(colluding.mimic.__wrapped__(plot), row) for row in honest)
