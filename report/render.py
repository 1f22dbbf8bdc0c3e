"""Templates. Every value is escaped, and a page may load nothing and run no script."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from . import words


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
    )
    environment.globals["words"] = words
    return environment


def render(page: str, **values: object) -> bytes:
    lines = _environment().get_template(f"{page}.jinja").render(values).split("\n")
    return "\n".join(filter(None, lines)).encode(errors="replace")
