"""The commands of the README and of the pages that no other test follows."""

import re

import pytest
from support import ROOT
from support.pages import follow


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("../README.md", "VERIFIED: 20 of 20"),
        ("configuration.md", "report.html"),
        ("strategies.md", "round 6/6"),
        ("privacy.md", "Attackers tolerated"),
    ],
)
def test_the_commands_work(capsys, page, expected):
    assert expected in follow(capsys, page)


def test_the_python_example_works(capsys):
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/configuration.md").read_text(), re.DOTALL)[1], {})
    accuracy, epsilon, _ = capsys.readouterr().out.split()
    assert float(accuracy) > 0.7
    assert 3.9 < float(epsilon) <= 4


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
