"""The model card: what a model is, what it was trained under, and how it did."""

import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from ..conf.schema import Spec, Task
from ..core.assessment import Assessment
from ..core.errors import RecordError
from ..core.files import write_atomically
from . import words

JSON, MARKDOWN = "model-card.json", "model-card.md"
_CAUTION = "The model has not been clinically validated. Test it on your own population before relying on it."


class ModelCard(BaseModel):
    """`model-card.json`. With the model file, it is enough to build the model and run it on new data."""

    format: Literal[1] = 1
    task: Task
    spec: Spec
    data: str
    sites: dict[str, int]
    """The size that each site declared when it enrolled."""
    epsilon: float | None
    delta: float | None
    model_cid: str
    head: str
    chain_id: int
    contract: str
    split: str
    evaluation: Assessment | None
    """The final model on that split of the public or coordinator-owned data."""
    personal: str | None = None
    """The site whose personal model this is. The CID and head are then those of the global model that it came from."""


def read_card(folder: Path) -> ModelCard | None:
    """None for a run that has not finished."""
    try:
        return ModelCard.model_validate_json((folder / JSON).read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError as error:
        cause = error.errors()[0]["msg"]
        raise RecordError(f"{folder / JSON} is damaged or from a newer Hedgerow: {cause}. Restore it.") from None


def write_card(folder: Path, card: ModelCard) -> None:
    write_atomically(folder / JSON, card.model_dump_json(indent=1).encode())
    write_atomically(folder / MARKDOWN, _markdown(card).encode())


def _text(value: str) -> str:
    """`value` with nothing that Markdown would act on."""
    return re.sub(r"([\\`*_\[\]<>|&~!$@:])", r"\\\1", " ".join(value.split()))


def _table(rows: list[tuple[str, str]]) -> str:
    return "\n".join(["| | |", "|---|---|", *(f"| {name} | {_text(value)} |" for name, value in rows)])


def _markdown(card: ModelCard) -> str:
    task, spec = card.task, card.spec
    facts = [
        ("Model", words.part(task.model)),
        ("Input shape", " × ".join(map(str, spec.shape))),
        (words.OUTPUTS[spec.target], ", ".join(spec.outputs)),
        ("Data", f"{card.data}: {sum(card.sites.values()):,} {spec.unit}s at {len(card.sites):,} sites"),
        ("Training", f"{task.rounds} rounds, rule {words.part(task.strategy)}"),
        ("Privacy", words.guarantee(task.privacy, spec.unit, card.epsilon)),
        ("Model CID", card.model_cid),
        ("Head", card.head),
    ]
    if card.personal:
        facts[-3:-1] = [
            ("Privacy", f"None: this is the personal model of {card.personal}, adapted without noise. Keep it there."),
            ("CID of the global model", card.model_cid),
        ]
        return f"# Model card\n\n{_table(facts)}\n\n{_CAUTION}\n"
    results = "The coordinator has no evaluation data. Figures on a site's own records stay with that site."
    if card.evaluation:
        figures = [(name, words.estimate(value, kind)) for name, value, kind in words.figures(card.evaluation, spec)]
        results = f"On {card.evaluation.records:,} {card.split} records, with 95 % intervals.\n\n{_table(figures)}"
    return (
        f"# Model card\n\n{_table(facts)}\n\n## Results\n\n{results}\n\n## Use\n\n"
        "In this folder, `hedgerow verify .` replays the training record, and `hedgerow predict . INPUT` runs the "
        f"model.\n{_CAUTION}\n"
    )
