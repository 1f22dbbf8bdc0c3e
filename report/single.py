"""The page of one run."""

import shlex
import statistics
from collections.abc import Iterable

from . import words
from .card import read_card
from .charts import Line, chart
from .render import render
from .runs import Result
from .verdicts import STATUSES, standings, verdict_map


def run_page(result: Result) -> bytes:
    def by_round(key: str, label: str = "", style: int = 0) -> Line:
        return Line(label, [(row.round, getattr(row, key)) for row in result.rounds], style)

    sites = standings(result.rounds)
    card = read_card(result.folder.path) if result.summary else None
    epsilon = result.rounds[-1].epsilon if result.rounds else None
    return render(
        "run",
        run=result,
        card=card,
        argument=shlex.quote(result.name),
        epsilon=epsilon,
        guarantee=words.guarantee(result.settings.privacy, card.spec.unit if card else "unit of data", epsilon),
        learning=[
            chart("Accuracy", [by_round("accuracy")], share=True),
            chart("Loss", [by_round("loss")]),
            chart("Attack success", [by_round("attack_success", style=1)], share=True),
        ],
        spending=chart("ε of the site that spent most", [by_round("epsilon")]),
        latency=chart("Seconds", [by_round("seconds", "whole round"), by_round("ledger_seconds", "recording", 1)]),
        costs=_costs(result),
        sites=sites,
        most_spent=max((site.epsilon or 0 for site in sites), default=0),
        map=verdict_map(result.rounds, sites),
        statuses=STATUSES,
        calibration=sum(row.calibration for row in result.rounds),
    )


def _costs(result: Result) -> list[tuple[str, list[str]]]:
    """The median, largest and total of each cost."""

    def spread(values: Iterable[float | None]) -> list[float]:
        known = [value for value in values if value is not None]
        return [statistics.median(known), max(known), sum(known)] if known else []

    rounds = result.rounds
    rows = [
        ("Whole round", [f"{words.number(value)} s" for value in spread(row.seconds for row in rounds)]),
        ("Recording", [f"{words.number(value)} s" for value in spread(row.ledger_seconds for row in rounds)]),
        ("Gas", [f"{value:,.0f}" for value in spread(row.gas for row in rounds)]),
        ("Artifact size", [words.size(value) for value in spread(row.artifact_bytes for row in rounds)]),
    ]
    return [row for row in rows if row[1]]
