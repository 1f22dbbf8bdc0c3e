"""The ledger hook: a wrapper that records each round of any Flower strategy."""

import time
from collections.abc import Iterable
from pathlib import Path

from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Strategy

from ..conf.schema import Ledger as LedgerSettings
from ..core.errors import SettingError
from ..core.folders import RunFolder
from ..core.layout import encode
from ..ledger.manifest import FOREIGN_DIGEST, Manifest
from ..ledger.signing import Signer, read_key, write_key
from ..ledger.writer import Checkpoint, Ledger
from .signed import SignedStrategy


class Recorded(Strategy):
    """Pins each round's global model and records its CID in the contract.

    Around Hedgerow's own strategy it records the whole manifest, which an auditor can replay. Around any other,
    as in `Recorded(FedAvg(), "runs/mine")`, it records the models only. `rpc` and `ipfs` choose a real chain
    and Kubo; `key` and `account` are files, as for `ledger.key` and `ledger.account`.
    """

    def __init__(
        self,
        strategy: Strategy,
        out: str | Path | None = None,
        *,
        rpc: str | None = None,
        ipfs: str | None = None,
        key: str | None = None,
        account: str | None = None,
    ) -> None:
        self.strategy = strategy
        self.seconds = 0.0
        """What the record cost in the last round: digests, signatures, storing and the transaction."""
        self._parent: str | None = None
        if isinstance(strategy, SignedStrategy):
            self.ledger = strategy.ledger
        elif out is None:
            raise SettingError('Recorded needs a folder for the record, as in Recorded(strategy, "runs/mine").')
        else:
            settings = LedgerSettings(name="ganache" if rpc or ipfs else "embedded", rpc=rpc, ipfs=ipfs, key=key)
            folder = RunFolder(Path(out))
            folder.create()
            signer = Signer(read_key(Path(account)) if account else write_key(folder.coordinator / "key"))
            self.ledger = Ledger(settings, folder.ledger, folder.journal, signer, FOREIGN_DIGEST, rounds=0)

    def _record_model(self, arrays: ArrayRecord) -> None:
        model, history = encode(arrays.to_torch_state_dict()), self.ledger.history
        manifest = Manifest(
            round=len(history.entries),
            previous=history.heads[-1].hex(),
            parent=self._parent,
            model=self.ledger.describe(model),
        )
        self.ledger.commit(Checkpoint(manifest, model))
        self._parent, self._arrays = manifest.model.digest, arrays

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        if not self.ledger.history.entries:
            self._record_model(arrays)
        return self.strategy.configure_train(server_round, arrays, config, grid)

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        strategy, received = self.strategy, list(replies)
        start = time.perf_counter()
        arrays, metrics = strategy.aggregate_train(server_round, received)
        if not isinstance(strategy, SignedStrategy):
            start = time.perf_counter()
            self._record_model(self._arrays if arrays is None else arrays)
            self.seconds = time.perf_counter() - start
        elif (proposal := strategy.proposal) is not None:
            self.ledger.commit(proposal)
            self.seconds = time.perf_counter() - start - strategy.computing_seconds
            strategy.accept(proposal)
        return arrays, metrics

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        return self.strategy.configure_evaluate(server_round, arrays, config, grid)

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> MetricRecord | None:
        return self.strategy.aggregate_evaluate(server_round, replies)

    def summary(self) -> None:
        self.strategy.summary()
