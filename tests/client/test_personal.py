import json
from pathlib import Path

import torch
from hedgerow.client.personal import personal_mask, prior_offsets, pull
from hedgerow.conf.schema import Personalization
from support import train

INFORMATION = torch.tensor([0.0, 1, 10, 100, 101, 110])


def test_masks():
    assert personal_mask(INFORMATION, [3, 3], Personalization(name="a", mask="element")).tolist() == [0, 0, 1] * 2
    assert personal_mask(INFORMATION, [3, 3], Personalization(name="a", mask="layer")).tolist() == [0] * 3 + [1] * 3


def test_the_pull_is_the_gradient_of_the_two_regularisers():
    drift = torch.tensor([0.1, -0.2, 0.0, 0.05, 0.1], requires_grad=True)
    mask = torch.tensor([True, False, True, False, True])
    distance = drift[:2].norm() + drift[2:].norm()
    [personal], [shared] = (
        torch.autograd.grad(loss, drift, retain_graph=True) for loss in (0.05 * distance, 0.2 * (distance - 0.5).abs())
    )
    settings = Personalization(name="a", personal_pull=0.1, shared_pull=0.4)
    torch.testing.assert_close(pull(drift.detach(), [2, 3], mask, 0.5, settings), torch.where(mask, personal, shared))


def test_prior_offsets_match_the_sites_class_counts():
    labels = torch.tensor([0] * 900 + [1] * 100)
    shares = prior_offsets(torch.zeros(1000, 3), labels).softmax(0)
    torch.testing.assert_close(shares, torch.tensor([0.9, 0.1, 0]), atol=0.002, rtol=0)


def test_personal_models_beat_the_global_one_on_skewed_sites():
    train("data=digits", "sites=8", "rounds=8", "partition.alpha=0.1", "data.holdout=0.3", "privacy.epsilon=2")
    scores = [json.loads(path.read_text()) for path in Path("run.private").rglob("scores.json")]
    right = {kind: sum(site[kind]["accuracy"] * site["held_out"] for site in scores) for kind in ("global", "personal")}
    assert right["personal"] > right["global"]
