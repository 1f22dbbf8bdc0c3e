"""What a site does for itself after a run: its own page, and its personal model as files."""

from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from ..client.benefit import measure_benefit
from ..client.finishing import PERSONAL
from ..client.site import Site
from ..conf.schema import Train
from ..core.catalogue import Catalogue, suggest
from ..core.errors import RecordError, SettingError, StateError
from ..core.files import write_atomically
from ..core.folders import RunFolder
from ..core.layout import State, decode, encode
from ..ledger.signing import Domain
from ..models.folding import fold_offsets
from ..report.card import ModelCard, read_card, write_card
from ..report.publish import page_path
from ..report.site import SiteReport
from .configure import configure
from .run import Run


@dataclass(frozen=True)
class Participant:
    """A site, real or simulated, and the public folder of a finished run that it took part in."""

    site: Site
    folder: RunFolder

    @classmethod
    def find(cls, path: Path, name: str) -> Participant:
        """A simulated site of the run at `path`, by name."""
        folder = RunFolder(path.resolve())
        if name not in (card := _card(folder)).sites:
            raise SettingError(f"{name} is not a site of {path}. {suggest(name, card.sites)}")
        if not folder.site(name).is_dir():
            raise StateError(f"{folder.site(name)} is missing. Only the site that holds that state can do this.")
        saved = Run.saved(folder)
        directory = Path(saved.directory) if Path(saved.directory).is_dir() else Path.cwd()
        with chdir(directory):
            run = Run(saved.settings, folder, Catalogue(directory))
            run.prepare()
            return cls(run.site(name), folder)

    @property
    def card(self) -> ModelCard:
        return _card(self.folder)

    @property
    def results(self) -> Path:
        card = self.card
        return self.site.results(Domain(card.chain_id, card.contract))

    def write_page(self, out: Path | None = None) -> tuple[SiteReport, Path]:
        """Train alone, compare, and write the page: by default among the site's private results."""
        card, page = self.card, self._private(page_path(out or self.results / "report.html"))
        if card.spec != self.site.spec or self.site.name not in card.sites:
            raise SettingError(f"{self.site.name} did not take part in {self.folder.path} with these data.")
        joined = {"global": _read_model(self.folder.model)}
        if (self.results / PERSONAL).exists():
            joined["personal"] = _read_model(self.results / PERSONAL)
        report = SiteReport(measure_benefit(self.site, card.task, self._plain_recipe(card), joined), card)
        write_atomically(self.results / "benefit.json", report.benefit.model_dump_json(indent=1).encode(), private=True)
        write_atomically(page, report.page(), private=True)
        return report, page

    def export(self, out: Path) -> None:
        """Write the personal model and its card into a new folder."""
        card, target = self.card, RunFolder(self._private(out))
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise SettingError(f"{out} is not empty. Choose a new folder.")
        if not (self.results / PERSONAL).exists():
            raise StateError(
                f"{self.site.name} has no personal model of this run (personalization="
                f"{card.task.personalization.name}). The global one is {self.folder.model}."
            )
        network = self.site.workshops.get(card.task, card.spec).network
        model = fold_offsets(network, _read_model(self.results / PERSONAL))
        write_atomically(target.model, encode(model), private=True)
        personal = {"personal": self.site.name, "epsilon": None, "delta": None, "evaluation": None}
        write_card(out, card.model_copy(update=personal))

    def _private(self, path: Path) -> Path:
        if path.resolve().is_relative_to(self.folder.path.resolve()):
            raise SettingError(f"{path} is in the run folder, which goes to auditors. Choose a place outside it.")
        return path

    def _plain_recipe(self, card: ModelCard) -> Train:
        """A recipe made for DP noise would handicap training without it."""
        if card.task.privacy.name != "record":
            return card.task.train
        return configure([f"model={card.task.model.name}", "privacy=none"], self.site.workshops.catalogue).train


def _card(folder: RunFolder) -> ModelCard:
    if (card := read_card(folder.path)) is None:
        raise SettingError(f"{folder.path} is not a finished run. Check the path, or use `hedgerow resume`.")
    return card


def _read_model(path: Path) -> State:
    try:
        return decode(path.read_bytes())
    except RecordError:
        raise RecordError(f"{path} is not a readable model. Restore it from a copy.") from None
