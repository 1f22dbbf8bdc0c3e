"""An empirical lower bound on ε, from gradient canaries sent through the real ClientApp.

A site trains a linear model with Fisher personalisation, with or without one canary record. The canary alone
has a large value in the last input, so its gradient lands on weights that no other record touches. An attacker
who sees the signed updates guesses whether it was there. Its errors bound ε from below at 95 % confidence,
through the Gaussian trade-off curve (Nasr et al., 2023).

    python -m benchmarks.audit [TRIALS]
"""

import itertools
import math
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import torch
from flwr.app import Context, RecordDict
from hedgerow.client import training
from hedgerow.client.app import client_app
from hedgerow.client.scrutiny import Trust
from hedgerow.client.site import Site
from hedgerow.client.vault import Vault
from hedgerow.client.workshop import Workshops
from hedgerow.conf.schema import Spec
from hedgerow.core.catalogue import Catalogue
from hedgerow.core.layout import decode
from hedgerow.core.randomness import Stream
from hedgerow.data.records import Records
from hedgerow.ledger.manifest import Member, Terms
from hedgerow.ledger.signing import Signer
from hedgerow.ledger.writer import Ledger
from hedgerow.privacy import mechanisms
from hedgerow.privacy.account import Policy
from hedgerow.privacy.clipping import Clipper
from hedgerow.runtime.configure import configure
from hedgerow.runtime.grid import identify
from hedgerow.strategies import wire
from hedgerow.strategies.hook import Recorded
from hedgerow.strategies.signed import SignedStrategy
from hedgerow.strategies.transition import Transition
from scipy import optimize, stats

BUGS = ("no clipping", "a quarter of the noise", "a mask from raw data")
RECORDS, INPUTS, ROUNDS, DELTA = 32, 8, 2, 1e-5
SPEC = Spec(shape=(INPUTS,), outputs=("a", "b"))
SIGNERS = {name: Signer(name.encode().ljust(32)) for name in ("audited", "second", "third")}
COORDINATOR = Signer(b"coordinator".ljust(32))


def records(with_canary):
    inputs = Stream.public(0).normal(RECORDS + 1, INPUTS) / 3
    labels = (inputs[:, 0] > 0).long()
    inputs[:, -1], inputs[0], labels[0] = 0, 0, 0
    inputs[0, -1] = 1000
    return Records(inputs, labels)[0 if with_canary else 1 :]


def planted(bug, data):
    if bug == "no clipping":
        real = Clipper.clipped_sum
        return mock.patch.object(Clipper, "clipped_sum", lambda self, a, b, _, *rest: real(self, a, b, 1e9, *rest))
    if bug == "a quarter of the noise":
        real = mechanisms.add_noise
        return mock.patch.object(mechanisms, "add_noise", lambda total, size, *rest: real(total, size / 4, *rest))
    if bug == "a mask from raw data":
        real = training.personal_mask
        raw = torch.nn.functional.pad(data.inputs.square().sum(0), (0, 1)).repeat(2)
        return mock.patch.object(training, "personal_mask", lambda _, *rest: real(raw, *rest))
    return nullcontext()


class Experiment:
    """The requests of one recorded run, in which the audited site is late. Each trial puts them to a fresh site."""

    def __init__(self, folder, epsilon):
        overrides = [f"rounds={ROUNDS}", f"privacy.epsilon={epsilon}", "model.calibration=[]", "train.lr=1e-9"]
        overrides += ["train.epochs=1", "personalization=fisher", "personalization.noise_ratio=0.1"]
        self.settings, self.folder = configure(overrides, Catalogue()), folder
        roster = tuple(Member(name=name, address=signer.address, units=RECORDS) for name, signer in SIGNERS.items())
        self.terms = Terms(task=self.settings.task, spec=SPEC, roster=roster, keep="final")
        self.workshops = Workshops(Catalogue(), torch.device("cpu"))
        self.trials = itertools.count()
        ledger = Ledger(self.settings.ledger, folder, folder / "journal", COORDINATOR, self.terms.digest, ROUNDS)
        strategy = SignedStrategy(Transition(self.terms, Catalogue()), ledger, bytes(32))
        strategy.nodes.update({name: node for node, name in enumerate(SIGNERS, 7)})
        others, self.requests = [self.site(name, records(False)) for name in list(SIGNERS)[1:]], []
        for round_ in range(1, ROUNDS + 1):
            audited, *requests = strategy.requests(SIGNERS, wire.TRAIN)
            self.requests.append(audited)
            Recorded(strategy).aggregate_train(round_, [ask(*pair) for pair in zip(others, requests, strict=True)])

    def site(self, name, data):
        (vault := Vault(self.folder / str(number := next(self.trials)))).create()
        trust = Trust(COORDINATOR.address, frozenset(signer.address for signer in SIGNERS.values()))
        policy, noise = Policy(epsilon=self.settings.privacy.epsilon), Stream.public(number)
        return Site(
            name, SIGNERS[name], vault, SPEC, data, data[:0], trust, policy, self.workshops, noise=lambda: noise
        )

    def trial(self, data):
        """The last reported ε, and the canary's weights in each round's update."""
        site = self.site("audited", data)
        replies = [ask(site, request).content for request in self.requests]
        seen = [decode(wire.payload(reply))["body.linear.weight"][:, INPUTS - 1] for reply in replies]
        return wire.header(replies[-1], wire.Claim).epsilon, torch.stack(seen)


def ask(site, request):
    return client_app(lambda _: site, simulated=True)(request, Context(1, 7, {}, RecordDict(), {}))


def lower_bound(absent, present):
    """Pick a threshold on a fifth of the trials, and bound its two error rates on the rest (Clopper-Pearson)."""
    cut = len(absent) // 5
    threshold, count = (absent[:cut].median() + present[:cut].median()) / 2, len(absent) - cut
    errors = int((absent[cut:] > threshold).sum()), int((present[cut:] <= threshold).sum())
    # Two error rates for each of two attackers share the 5 %.
    rates = [stats.beta.ppf(1 - 0.05 / 4, wrong + 1, count - wrong) if wrong < count else 1.0 for wrong in errors]
    mu = -sum(stats.norm.ppf(rates))

    def excess(epsilon):
        first, second = stats.norm.cdf(-epsilon / mu + mu / 2), stats.norm.cdf(-epsilon / mu - mu / 2)
        return first - math.exp(epsilon) * second - DELTA

    return optimize.brentq(excess, 0, 200) if mu > 0 and excess(0) > 0 else 0.0


def audit(trials, epsilon=1, bug=None):
    """The ε that the site reported, and the audit's lower bound, from `trials` with the canary and as many without."""
    identify()
    views = []
    with tempfile.TemporaryDirectory() as folder:
        experiment = Experiment(Path(folder), epsilon)
        for with_canary in (False, True):
            with planted(bug, data := records(with_canary)):
                reported, seen = zip(*(experiment.trial(data) for _ in range(trials)), strict=True)
            views.append(torch.stack(seen).double())
    # One attacker looks for a shift towards the canary's label, the other for a change in the noise level.
    shifts = [(seen[..., 0] - seen[..., 1]).sum(1) for seen in views]
    quiet = [-seen[:, -1].square().sum(1).log() for seen in views]
    return max(reported), max(lower_bound(*shifts), lower_bound(*quiet))


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    for target, fault in [(1, None), (8, None), *((1, name) for name in BUGS)]:
        claimed, found = audit(count, target, fault)
        print(f"{fault or 'as shipped':24} reported ε {claimed:.2f}   lower bound {found:.2f}", flush=True)
