"""Where each site stands after the rounds so far."""

from collections import defaultdict

from .manifest import ADMITTED, Manifest, Terms


class Standing:
    def __init__(self, terms: Terms) -> None:
        self._privacy = terms.task.privacy
        self.signed: dict[str, float] = defaultdict(float)
        """The ε in each site's last admitted update."""
        self.asked: dict[str, list[int]] = defaultdict(list)
        """The rounds in which each site was asked, from the last in which it signed an update."""
        self.listed: dict[str, int] = defaultdict(int)
        """That last round, or 0."""
        self._unheard: set[str] = set()

    def add(self, manifest: Manifest) -> None:
        for verdict in manifest.sites:
            site = verdict.site
            if verdict.status in ADMITTED:
                self.signed[site] = verdict.epsilon or 0.0
                self._unheard.discard(site)
            elif verdict.status != "declined":
                self._unheard.add(site)
            if verdict.signature:
                self.asked[site].clear()
                self.listed[site] = manifest.round
            self.asked[site].append(manifest.round)

    def epsilon(self) -> float | None:
        """The worst site's ε. A site whose reply was lost or refused may have spent up to the run's limit."""
        if self._privacy.name == "none":
            return None
        return max([*self.signed.values(), self._privacy.epsilon if self._unheard else 0.0])
