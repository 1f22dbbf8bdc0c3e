"""`hedgerow predict`."""

from argparse import Namespace

from ..data.places import expand, require_new
from ..runtime.predict import Predictor, as_csv, personal_weights
from .drafting import dialect_of, emit


def predict(options: Namespace) -> None:
    require_new(options.out)
    weights = personal_weights(options.path, options.site) if options.site else options.model
    predictions = Predictor.load(options.path, weights, options.parts)(expand(options.inputs), dialect_of(options))
    emit(as_csv(predictions), options.out, f"{len(predictions):,} predictions")
