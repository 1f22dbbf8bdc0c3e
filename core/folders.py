"""Where a run keeps things. The run folder is fit for an auditor; secrets live in its private sibling."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from .errors import SettingError
from .files import locked


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def model(self) -> Path:
        return self.path / "model.safetensors"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def summary(self) -> Path:
        """Written last: a run is finished once this exists."""
        return self.path / "summary.json"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def ledger(self) -> Path:
        return self.path / "ledger"

    @property
    def private(self) -> Path:
        resolved = self.path.resolve()
        return resolved.with_name(f"{resolved.name}.private")

    @property
    def coordinator(self) -> Path:
        return self.private / "coordinator"

    @property
    def journal(self) -> Path:
        return self.coordinator / "journal"

    @property
    def revocations(self) -> Path:
        """An empty file here, named after a site, takes that site off the roster before the next round."""
        return self.coordinator / "revoked"

    def site(self, name: str) -> Path:
        """The state of a simulated site."""
        return self.private / "sites" / name

    def require_unused(self) -> None:
        """A run that was killed before it wrote anything leaves only an empty `ledger/`, which is no obstacle."""
        if self.path.exists() and (not self.path.is_dir() or any(path != self.ledger for path in self.path.rglob("*"))):
            raise SettingError(
                f"out={self.path} is not empty, and a run is never overwritten. Choose another folder, or continue "
                f"that run with `hedgerow resume {self.path}`."
            )

    def create(self) -> None:
        """Claim the folder. The private state of a deleted run of the same name is moved aside, not lost."""
        self.require_unused()
        try:
            self.ledger.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SettingError(f"out={self.path} cannot be created: {error.strerror}. Choose another folder.") from None
        if self.private.exists():
            names = (Path(f"{self.private}.{number}") for number in itertools.count(1))
            with locked(self.private):
                self.private.rename(next(name for name in names if not name.exists()))
        self.private.mkdir(mode=0o700, exist_ok=True)
