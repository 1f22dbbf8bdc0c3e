"""Tools for reading records, and a coordinator who uses its own key to write a false one."""

import shutil
from pathlib import Path

import torch
from hedgerow.audit.verify import verify
from hedgerow.conf.schema import Ledger as LedgerSettings
from hedgerow.core.catalogue import Catalogue
from hedgerow.core.folders import RunFolder
from hedgerow.core.layout import decode, encode
from hedgerow.ledger.signing import Signer, read_key
from hedgerow.ledger.sources import Source
from hedgerow.ledger.writer import Checkpoint, Ledger
from hedgerow.strategies.rules.base import as_measured
from hedgerow.strategies.transition import Transition

EMBEDDED = LedgerSettings(name="embedded")


def audit(path="run", key=None, **options):
    return verify(Source(Path(path), key=key and Path(key)), **options)


def changed(document, **fields):
    return document.model_copy(update=fields)


def flipped(data, bit):
    return data[: bit // 8] + bytes([data[bit // 8] ^ 1 << bit % 8]) + data[bit // 8 + 1 :]


class Forger:
    """Records the rounds of `run` anew in `forged/`. With the run's own key, the contract has the same address."""

    def __init__(self, run, signer=None, terms=None):
        self.record = Source(run).open()
        self.manifests = [self.record.manifest(number) for number in range(self.record.rounds + 1)]
        self.terms = self.manifests[0].terms
        self.signer = signer or Signer(read_key(RunFolder(run).coordinator / "key"))
        digest = (terms or self.terms).digest
        self.ledger = Ledger(EMBEDDED, Path("forged/ledger"), Path("journal"), self.signer, digest, self.record.rounds)
        shutil.copytree(run / "ledger/store", "forged/ledger/store")
        self.ledger.enrol(member.address for member in self.terms.roster)

    def model(self, number):
        return self.record.fetch(self.manifests[number].model)

    def write(self, number, model=None, **changes):
        """Append the honest round `number`, with `changes`, linked as the next round."""
        model, history = model or self.model(number), self.ledger.history
        links = {"round": len(history.entries), "previous": history.heads[-1].hex()}
        manifest = changed(self.manifests[number], model=self.ledger.describe(model), **links | changes)
        self.ledger.commit(Checkpoint(manifest, model))

    def copy(self, *numbers):
        for number in numbers:
            self.write(number)

    def updates(self, number):
        """One row for each site."""
        layout = Transition(self.terms, Catalogue()).layout(number)
        return torch.stack(
            [layout.flatten(decode(self.record.fetch(site.update))) for site in self.manifests[number].sites]
        )

    def recomputed(self, number, updates=None, *, f=None, strategy=None):
        """The changes that make a round consistent with other updates, another f or another rule."""
        manifest, task = self.manifests[number], self.terms.task
        terms = changed(self.terms, task=changed(task, strategy=strategy or task.strategy))
        step = Transition(terms, Catalogue())(
            number,
            decode(self.model(number - 1)),
            {},
            [site.site for site in manifest.sites],
            self.updates(number) if updates is None else updates,
            manifest.rule.f if f is None else f,
            bytes.fromhex(manifest.randomness),
            as_measured,
        )
        sites = tuple(
            changed(site, status=status, score=score, weight=weight)
            for site, (status, score, weight) in zip(manifest.sites, step.verdicts(), strict=True)
        )
        return {"model": encode(step.model), "rule": step.rule, "sites": sites}
