"""`hedgerow report` and `hedgerow export`. Only a site's own commands load torch."""

from argparse import Namespace

from ..core.errors import SettingError
from ..report.publish import publish
from .text import printable, table


def report(options: Namespace) -> None:
    if options.site:
        return _site_report(options)
    published = publish(options.paths, options.out)
    for found in published.tables:
        print(printable(found.title), table([[printable(cell) for cell in row] for row in found.text]), "", sep="\n")
    for name in published.unfinished:
        print(f"Unfinished: {printable(name)}")
    for file in published.files:
        print(f"Wrote {file}")


def _site_report(options: Namespace) -> None:
    from ..runtime.own import Participant

    if len(options.paths) > 1:
        raise SettingError(f"--site takes one run, and {len(options.paths)} were given. Report on them in turn.")
    found, file = Participant.find(options.paths[0], options.site).write_page(options.out)
    print(f"Did joining help? {found.answer}\n\n{table(found.rows)}\n")
    print(f"Wrote {file} (exact figures on the site's records: do not share)")


def export(options: Namespace) -> None:
    from ..runtime.own import Participant

    Participant.find(options.path, options.site).export(options.out)
    print(f"Wrote {options.out} (no ε covers a personal model: keep it at the site)")
