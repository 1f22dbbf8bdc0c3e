import copy

import pytest
import torch
from hedgerow.conf.schema import Spec
from hedgerow.core.randomness import Stream
from hedgerow.models.bench import Bench
from hedgerow.models.network import Network, seeded
from hedgerow.models.probe import Probe
from hedgerow.strategies import dummy_contrastive, guarded
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

SPEC = Spec(shape=(6,), outputs=tuple("abc"))


def setting(make=lambda: nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 3))):
    with seeded(0):
        network = Network(make(), SPEC, torch.device("cpu"))
    updates = 0.02 * Stream.public(1).normal(7, network.trained.size)
    return network, updates, Probe(Bench(network), network.state())


@pytest.mark.parametrize("variant", ["paper", "code"])
def test_scores_are_those_of_separate_float64_models(variant):
    network, updates, probe = setting()
    stream = Stream.public(2)
    inputs = stream.normal(20, 6) if variant == "paper" else torch.from_numpy(stream.uniform(120)).view(20, 6)
    reference, expected = copy.deepcopy(network.module).double()[:-1](inputs.double()), []
    for update in updates:
        model = copy.deepcopy(network.module)
        model.load_state_dict(network.trained.add(network.state(), update))
        seen = model.double().train(variant == "code")[:-1](inputs.double())
        expected.append(cross_entropy(reference, seen) if variant == "paper" else cross_entropy(seen, reference))
    result = dummy_contrastive(updates, f=2, variant=variant, probe=probe, stream=Stream.public(2))
    torch.testing.assert_close(result.scores, torch.stack(expected).detach(), atol=1e-5, rtol=0)
    torch.testing.assert_close(result.update, updates[torch.stack(expected).argsort()[:5]].mean(0))


def test_a_flipped_head_passes_the_papers_rule_and_not_guarded():
    network, updates, probe = setting()
    before = dummy_contrastive(updates, f=2, probe=probe, stream=Stream.public(2))
    best = int(before.scores.argmin())
    network.trained.views(updates[best])["3.weight"].copy_(-101 * network.state()["3.weight"])
    assert dummy_contrastive(updates, f=2, probe=probe, stream=Stream.public(2)).weights[best] > 0
    assert guarded(updates, f=2, probe=probe).weights[best] == 0


def test_a_score_that_is_not_finite_ranks_worst():
    network, updates, probe = setting()
    network.trained.views(updates[0])["1.running_var"].fill_(-100)
    assert dummy_contrastive(updates, f=1, probe=probe).weights[0] == 0


def test_a_model_that_is_only_a_head_is_scored_on_logits():
    _, updates, probe = setting(lambda: nn.Linear(6, 3))
    result = dummy_contrastive(updates, f=1, probe=probe)
    assert result.variant == "paper, on logits"
    assert len(result.scores.unique()) == 7
