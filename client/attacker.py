"""A site that attacks, because its own operator told it to."""

from collections.abc import Callable

from torch import Tensor

from ..conf.schema import Attack
from ..core.catalogue import Catalogue
from ..core.errors import SettingError
from ..core.randomness import Stream
from ..data.records import Records
from ..ledger.manifest import Terms
from .attacks.view import Poison, View
from .training import Lesson
from .wiretap import Wiretap


class Attacker:
    def __init__(
        self, site: str, settings: Attack, catalogue: Catalogue, seed: int, wiretap: Wiretap | None = None
    ) -> None:
        self._site, self._settings, self._seed, self._wiretap = site, settings, seed, wiretap
        self._attack: Callable[[View], Tensor | bytes | None] = catalogue.bind(
            "attack", settings.name, settings.options
        )
        self._poisoned: Records | None = None

    def acts_in(self, round_: int) -> bool:
        """Attackers act together. In other rounds they are honest."""
        chance = Stream.public(self._seed, "attack", round_).uniform(1)[0]
        return round_ >= self._settings.start and bool(chance < self._settings.probability)

    def update(self, lesson: Lesson, terms: Terms, records: Records, features: Records) -> bytes | None:
        network = lesson.workshop.network
        layout = network.layout(lesson.round)

        def train(poison: Poison | None) -> Tensor:
            if poison is None:
                return lesson.noiseless(features)
            if self._poisoned is None:
                poisoned = poison(records)
                self._poisoned = Records(network.features(poisoned.inputs), poisoned.labels).to(network.device)
            return lesson.noiseless(self._poisoned)

        view = View(
            self._site,
            lesson.round,
            layout,
            layout.flatten(lesson.parent),
            terms.spec,
            max(1, round(terms.task.fraction * len(terms.roster))),
            self._settings.count or 1,
            Stream.public(self._seed, "attack", self._site, lesson.round),
            lambda label: Stream.public(self._seed, "attackers", label),
            train,
            self._wiretap,
        )
        sent = self._attack(view)
        if isinstance(sent, Tensor):
            return layout.pack(sent)
        if sent is not None and not isinstance(sent, bytes):
            raise SettingError(f"attack={self._settings.name} must return a tensor, bytes or None.")
        return sent
