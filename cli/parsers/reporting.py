"""`report` and `export`."""

from pathlib import Path

from . import Commands, command


def register(commands: Commands) -> None:
    report = command(commands, "report", "reporting.report", "draw a run, or compare several, as one HTML file")
    report.add_argument("paths", nargs="+", type=Path, metavar="RUN_DIR", help="run folders, or a sweep's folder")
    report.add_argument("-o", "--out", type=Path, metavar="FILE", help="where to write the page")
    report.add_argument("--site", help="train this site alone, and write its private page: did joining help?")
    export = command(commands, "export", "reporting.export", "save a site's personal model with its model card")
    export.add_argument("path", type=Path, metavar="RUN_DIR")
    export.add_argument("--site", required=True, help="the site whose model it is")
    export.add_argument("-o", "--out", type=Path, required=True, metavar="FOLDER", help="a new folder")
