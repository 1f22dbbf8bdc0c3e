"""`hedgerow plan`."""

from argparse import Namespace
from pathlib import Path

from ..core.catalogue import Catalogue
from ..runtime.configure import configure
from ..runtime.forecast import estimate_seconds
from ..runtime.lifecycle import foresee
from .text import duration, size, table

_MOST_ROWS = 50


def plan(options: Namespace) -> None:
    catalogue = Catalogue(Path.cwd())
    settings = configure(options.overrides, catalogue)
    consortium, forecast = foresee(settings, catalogue)
    roster, privacy = forecast.terms.roster, settings.privacy
    rows: list[tuple[object, ...]] = [("site", f"{forecast.terms.spec.unit}s", "σ", "q", "steps", "ε")]
    for member in roster[:_MOST_ROWS]:
        figures: tuple[object, ...] = ("-",) * 4
        if site := forecast.plans[member.name]:
            training = site.releases[1]
            figures = f"{training.sigma:.3f}", f"{training.rate:.4f}", training.steps, f"{site.epsilon:.3f}"
        rows.append((member.name, member.units, *figures))
    print(
        table(rows),
        f"\n... and {len(roster) - _MOST_ROWS} more\n" if len(roster) > _MOST_ROWS else "\n",
        sep="",
    )
    overview = [
        (
            "Privacy",
            "none" if privacy.name == "none" else f"{privacy.name}, δ = {privacy.delta:g}, clip {privacy.clip:g}",
        ),
        ("Model", f"{settings.model.name}, {forecast.parameters:,} trained values, {settings.rounds} rounds"),
        (
            "Attackers tolerated",
            f"{forecast.f} of {forecast.asked} sites a round, by {settings.strategy.name}",
        ),
        ("Disk", f"about {size(forecast.disk_bytes)} with ledger.keep={settings.ledger.keep}"),
        ("Time", f"about {duration(estimate_seconds(forecast, consortium, settings, catalogue))}"),
    ]
    print(table(overview))
    for warning in forecast.warnings:
        print(f"\nWarning: {warning}")
