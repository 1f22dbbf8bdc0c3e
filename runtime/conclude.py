"""What a run leaves behind once its last round is recorded."""

from ..conf.schema import Data
from ..core.files import write_atomically
from ..core.results import Summary
from ..models.assessment import assess
from ..report.card import ModelCard, write_card
from ..report.runs import Result
from ..report.single import run_page
from ..server.coordinator import Coordinator


def conclude(coordinator: Coordinator, summary: Summary) -> None:
    """The summary comes last, since it marks the run as finished."""
    folder = coordinator.folder
    result = Result.read(folder, summary)
    write_card(folder.path, _card(coordinator, result.settings.data, summary))
    write_atomically(folder.report, run_page(result))
    write_atomically(folder.summary, summary.model_dump_json(indent=1).encode())


def _card(coordinator: Coordinator, data: Data, summary: Summary) -> ModelCard:
    strategy, evaluator = coordinator.strategy, coordinator.evaluator
    terms = strategy.terms
    return ModelCard(
        task=terms.task,
        spec=terms.spec,
        data=data.name,
        sites={member.name: member.units for member in terms.roster},
        split=data.split,
        evaluation=assess(evaluator.outputs(strategy.model), evaluator.features, terms.spec) if evaluator else None,
        **summary.model_dump(include={"epsilon", "delta", "model_cid", "head", "chain_id", "contract"}),
    )
