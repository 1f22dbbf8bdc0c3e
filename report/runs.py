"""Run folders, as a report reads them: only what is fit for an auditor."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from ..conf.schema import Settings
from ..core.errors import RecordError, SettingError
from ..core.folders import RunFolder
from ..core.results import RoundMetrics, Summary, read_metrics, read_summary

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True)
class Result:
    folder: RunFolder
    settings: Settings
    rounds: list[RoundMetrics]
    summary: Summary | None
    """None while the run is unfinished."""

    @classmethod
    def read(cls, folder: RunFolder, summary: Summary | None = None) -> Result:
        summary = summary or (read_summary(folder.summary) if folder.summary.exists() else None)
        return cls(folder, read_settings(folder), read_metrics(folder.metrics), summary)

    @property
    def name(self) -> str:
        return self.folder.path.resolve().name

    @property
    def honest_excluded(self) -> float | None:
        """Of the updates that honest sites sent in training rounds, the share that had no part in the model."""
        attackers = set(self.summary.attackers if self.summary else ())
        excluded = [
            site.weight == 0
            for row in self.rounds
            if not row.calibration
            for name, site in row.sites.items()
            if name not in attackers and site.status not in ("silent", "declined")
        ]
        return sum(excluded) / len(excluded) if excluded and self.summary else None


def read_settings(folder: RunFolder) -> Settings:
    try:
        values = dict(yaml.load(folder.config.read_bytes(), _LOADER))
        if (version := values.pop("format")) != 1:
            raise RecordError(f"{folder.config} has format {version}, and this Hedgerow reads 1. Upgrade Hedgerow.")
        return Settings.model_validate(values)
    except yaml.YAMLError, ValueError, TypeError, KeyError:
        raise RecordError(f"{folder.config} is damaged. Restore it from a copy of the run.") from None


def _is_run(path: Path) -> bool:
    folder = RunFolder(path)
    return folder.config.is_file() and (folder.metrics.exists() or folder.ledger.is_dir())


def find_runs(paths: Sequence[Path]) -> list[RunFolder]:
    """Each path is a run, or a folder of runs such as a sweep makes. A run that is named twice counts once."""
    found: dict[Path, RunFolder] = {}
    for path in paths:
        runs = [path] if _is_run(path) else sorted(filter(_is_run, path.glob("*/")))
        if not runs and path.suffix == ".private" and len(paths) > 1:
            continue  # A shell pattern such as runs/* matches these too.
        if not runs:
            cause = "is not a run and holds none" if path.exists() else "does not exist"
            raise SettingError(f"{path} {cause}. Give the out folder of `hedgerow run`.")
        found |= {run.resolve(): RunFolder(run) for run in runs}
    if not found:
        raise SettingError("These are private folders. Give the run folders beside them.")
    return list(found.values())
