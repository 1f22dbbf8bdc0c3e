"""A site's own page: did joining help us?"""

from dataclasses import dataclass

from ..conf.schema import Spec
from ..core.assessment import Benefit
from . import words
from .card import ModelCard
from .charts import Axis
from .render import render

MODELS = {"alone": "Alone", "alone_private": "Alone, at the same ε", "global": "Global", "personal": "Personal"}


@dataclass(frozen=True)
class SiteReport:
    benefit: Benefit
    card: ModelCard

    @property
    def spec(self) -> Spec:
        return self.card.spec

    @property
    def gain_kind(self) -> words.Kind:
        return "number" if self.spec.target == "number" else "points"

    @property
    def answer(self) -> str:
        """About the model that the site is meant to use, whichever scored best: choosing would flatter joining."""
        name = "personal" if "personal" in self.benefit.models else "global"
        if (gain := self.benefit.gains[name]) is None:
            return "Cannot tell: there are too few held-out records, or a model gives outputs that are not finite."
        verdict = "Yes" if gain.low > 0 else "No" if gain.high < 0 else "Cannot tell"
        measure = "the error saved" if self.spec.target == "number" else "the gain in points of accuracy"
        figure = words.estimate(gain, self.gain_kind)
        return f"{verdict}. For the {name} model against training alone, {measure} is {figure}."

    @property
    def rows(self) -> list[list[str]]:
        """The figures of each model, under a header."""
        found = {name: words.figures(model, self.spec) for name, model in self.benefit.models.items()}
        rows = [[MODELS[name], *(words.estimate(value, kind) for _, value, kind in found[name])] for name in found]
        return [["Model", *(title for title, _, _ in found["alone"])], *rows]

    def page(self) -> bytes:
        main = [words.figures(model, self.spec)[0][1] for model in self.benefit.models.values()]
        ends = [end for found in main if found for end in (found.low, found.high)] or [0.0]
        axis = Axis(min(ends), max(ends), [])
        return render("site", report=self, benefit=self.benefit, names=MODELS, axis=axis)
