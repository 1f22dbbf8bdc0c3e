"""Figures and settings as text."""

from collections.abc import Mapping
from typing import Any, Literal

from ..conf.schema import Part, Privacy, Spec
from ..core.assessment import Assessment, Estimate

Kind = Literal["share", "area", "number", "points"]
OUTPUTS = {"class": "Classes", "labels": "Labels", "number": "Targets"}
UNDEFINED = "undefined"


def number(value: float | None, kind: Kind = "number") -> str:
    if value is None:
        return UNDEFINED
    if kind == "number":
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"
    return {"share": f"{value:.1%}", "area": f"{value:.3f}", "points": f"{100 * value:+.1f}"}[kind]


def interval(found: Estimate, kind: Kind) -> str:
    return f"{number(found.low, kind)} to {number(found.high, kind)}"


def estimate(found: Estimate | None, kind: Kind) -> str:
    return UNDEFINED if found is None else f"{number(found.value, kind)} ({interval(found, kind)})"


def size(count: float) -> str:
    unit, scale = next(pair for pair in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)) if count >= pair[1] or pair[1] == 1e3)
    return f"{count / scale:,.1f} {unit}"


def figures(found: Assessment, spec: Spec) -> list[tuple[str, Estimate | None, Kind]]:
    """The figures that suit the target, the main one first."""
    if spec.target == "number":
        return [
            ("Mean absolute error", found.mean_absolute_error, "number"),
            ("Root mean square error", found.root_mean_square_error, "number"),
        ]
    return [
        ("Accuracy", found.accuracy, "share"),
        ("Balanced accuracy", found.balanced_accuracy, "share"),
        ("AUROC", found.auroc, "area"),
    ]


def setting(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(setting, value))}]"
    return "default" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def settings(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={setting(value)}" for key, value in values.items())


def part(chosen: Part) -> str:
    """The name, with every option that is set."""
    options = chosen.model_dump(exclude={"name"}, exclude_defaults=True)
    return f"{chosen.name} ({settings(options)})" if options else chosen.name


def guarantee(privacy: Privacy, unit: str, epsilon: float | None) -> str:
    """`epsilon` is what the worst site has spent."""
    if privacy.name == "none":
        return "None: this run has no differential privacy."
    if epsilon is None:
        return f"No site has reported an ε. The target is {privacy.epsilon:g}."
    covered = "site" if privacy.name == "client" else unit
    text = f"ε = {number(epsilon)}, δ = {privacy.delta:g} for each {covered}, at the site that spent most."
    if privacy.noise == "feddpa":
        text += f" The noise follows FedDPA, whose nominal ε = {privacy.epsilon:g} is no guarantee."
    return text
