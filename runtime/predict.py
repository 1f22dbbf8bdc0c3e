"""Using a finished run's model. This needs no chain, no store and no key."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import polars as pl
import torch
from torch import Tensor

from ..client.finishing import PERSONAL
from ..core.catalogue import Catalogue, suggest
from ..core.errors import RecordError, SettingError
from ..core.folders import RunFolder
from ..core.layout import decode
from ..data.fresh import number_of, read_fresh
from ..data.tables.encoding import unscaled
from ..data.tables.grid import Dialect
from ..models.network import Network, pick_device
from ..report.card import JSON, read_card

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


@dataclass(frozen=True)
class Predictor:
    network: Network

    @classmethod
    def load(cls, run: Path, weights: Path | None = None, parts: Path | None = None) -> Predictor:
        """The global model, or other `weights` of the same run. Code comes from `parts`, never from the run."""
        if not run.is_dir() or (card := read_card(run)) is None:
            raise SettingError(f"{run} has no {JSON}. Give the folder of a finished run.")
        catalogue, file = Catalogue(parts and parts.resolve()), weights or RunFolder(run).model
        if card.task.model.name not in catalogue.files("model"):
            raise SettingError(
                f"{run} has the custom model {card.task.model.name!r}. Give its code with --parts FOLDER."
            )
        network = Network.build(card.task, card.spec, catalogue, pick_device("auto"))
        try:
            network.load(decode(file.read_bytes()))
        except RecordError, RuntimeError:
            raise RecordError(f"{file} is damaged, or is not a model of the run {run}. Give that run's file.") from None
        return cls(network)

    def __call__(self, paths: Sequence[Path], dialect: Dialect | None = None) -> pl.DataFrame:
        """A row for each record in these files or folders: where it came from, and what the model says."""
        network, batches = self.network, list(read_fresh(self.network.spec, paths, dialect or Dialect()))
        if len({batch.inputs.dtype for batch in batches}) > 1:
            raise SettingError("Some inputs are pixels and others are scaled numbers. Give one kind at a time.")
        outputs = network.outputs(network.features(torch.cat([batch.inputs for batch in batches]))).cpu()
        return pl.concat([batch.origin for batch in batches], how="diagonal").hstack(self._answers(outputs))

    def _answers(self, outputs: Tensor) -> list[pl.Series]:
        spec = self.network.spec
        if spec.target == "number":
            values = outputs.numpy()
            if number := number_of(spec):
                values = unscaled(values, number).astype(values.dtype)
            return [pl.Series(f"predicted {name}", column) for name, column in zip(spec.outputs, values.T, strict=True)]
        if spec.target == "class":
            chances, words = outputs.softmax(1), pl.Series(spec.outputs)[outputs.argmax(1).numpy()]
        else:
            found = (outputs > 0).tolist()
            chances, words = outputs.sigmoid(), pl.Series(["; ".join(compress(spec.outputs, row)) for row in found])
        columns = zip(spec.outputs, chances.double().numpy().round(4).T, strict=True)
        return [words.alias("prediction"), *(pl.Series(f"p({name})", column) for name, column in columns)]


def personal_weights(run: Path, site: str) -> Path:
    """The personal model of a site that was simulated on this machine."""
    private = RunFolder(run).private
    files = {file.parts[-4]: file for file in private.glob(f"sites/*/runs/*/{PERSONAL}")}
    if not files:
        raise SettingError(f"{private} holds no personal model. At a real site, give yours with --model FILE.")
    if site not in files:
        raise SettingError(f"--site {site} has no personal model. {suggest(site, files)}")
    return files[site]


def as_csv(predictions: pl.DataFrame) -> bytes:
    """UTF-8, with an apostrophe before any text that a spreadsheet would take for a formula."""
    text = pl.col(pl.String)
    harmless = text.str.contains(r"^-\d+(\.\d+)?$")
    safe = pl.when(harmless).then(text).otherwise(text.str.replace(_FORMULA, "'${1}"))
    return predictions.with_columns(safe).write_csv().encode()
