"""The page and the model card of one run."""

import json
from pathlib import Path

import pytest
from hedgerow.core.results import SiteMetrics
from hedgerow.report.card import read_card
from support import hedgerow, train
from support.pages import Page, edit_json, follow, write_run

SOURCE = """
import torch
from hedgerow.conf.schema import Spec
from hedgerow.data.records import Dataset, Records

def made(*, target: str, tested: bool):
    inputs = torch.rand(400, 3, generator=torch.Generator().manual_seed(0)) * 2 - 1
    labels = {"number": inputs[:, :2], "labels": (inputs[:, :2] > 0).float(), "class": (inputs[:, 0] > 0).long()}
    records, spec = Records(inputs, labels[target]), Spec(shape=(3,), outputs=("x", "y"), target=target)
    return Dataset(spec, records[:300], test=records[300:] if tested else None)
"""


def test_the_manual_works(capsys):
    printed = follow(capsys, "report.md")
    assert "Worst case" in printed
    assert "Did joining help?" in printed
    assert Path("first.html").read_bytes() == Path("runs/first/report.html").read_bytes()
    assert len(Path("all.csv").read_text().splitlines()) == 1 + 5


def test_a_run_leaves_a_page_and_a_card_that_agree_with_its_summary():
    summary = train("attack=untargeted")
    page, card = Page("run/report.html"), read_card(Path("run"))
    assert card.evaluation.accuracy.value == pytest.approx(summary.accuracy)
    assert (card.epsilon, card.delta, card.model_cid) == (summary.epsilon, summary.delta, summary.model_cid)
    for text in (f"{summary.accuracy:.1%}", summary.model_cid, summary.head, *card.spec.outputs):
        assert text in page.text
        assert text in Path("run/model-card.md").read_text()
    for text in ("Confusion matrix", "Gas", "hedgerow verify run", "site-03 attacker", "Round 1 calibrates"):
        assert text in page.text
    rows = [json.loads(line) for line in Path("run/metrics.jsonl").read_text().splitlines()]
    assert page.count("rect", "outlier") - 1 == sum(row["rejected"] for row in rows) > 0
    assert not any({"src", "href"} & set(attributes) or tag == "script" for tag, attributes in page.tags)


@pytest.mark.parametrize(
    ("target", "tested", "shown", "absent", "site"),
    [
        ("number", True, "Mean absolute error", "Accuracy", "the error saved"),
        ("labels", True, "Labels", "Confusion", "points of accuracy"),
        ("class", False, "no evaluation data", "Accuracy", "Confusion"),
    ],
)
def test_other_targets_and_no_evaluation_data(capsys, target, tested, shown, absent, site):
    Path("conf/data").mkdir(parents=True)
    Path("conf/data/made.yaml").write_text("_target_: report_source.made")
    Path("report_source.py").write_text(SOURCE)
    train("data=made", f"data.target={target}", f"data.tested={tested}", "privacy=none")
    assert shown in Page("run/report.html").text
    assert absent not in Page("run/report.html").text
    assert hedgerow(capsys, "report", "run", "--site", "site-00", "-o", "site.html")[0] == 0
    assert site in Page("site.html").text


@pytest.mark.parametrize("accuracies", [(), (0.5,), (0.5, None, 0.7)])
def test_an_unfinished_run_says_so(capsys, accuracies):
    write_run("run", accuracies=accuracies, finished=False)
    with Path("run/metrics.jsonl").open("a") as file:
        file.write('{"round": ')
    assert hedgerow(capsys, "report", "run") == (0, "Unfinished: run\nWrote run/report.html\n")
    assert f"unfinished: {len(accuracies)} of 20 rounds" in Page("run/report.html").text


def test_a_large_run_gives_a_small_page_that_shows_the_trouble(capsys):
    sites = {f"site-{index:04}": SiteMetrics(status="used", weight=1, epsilon=2) for index in range(1000)}
    sites["site-0777"] = SiteMetrics(status="refused", reason="bad signature")
    write_run("run", accuracies=[0.5] * 70, sites=sites)
    assert hedgerow(capsys, "report", "run")[0] == 0
    page = Page("run/report.html")
    assert page.count("rect", "refused") - 1 == 35
    assert "site-0999 2" in page.text
    assert "bad signature" in page.text
    assert Path("run/report.html").stat().st_size < 500_000


@pytest.mark.parametrize(
    ("damage", "arguments", "message"),
    [
        (lambda: None, ["absent"], "absent does not exist"),
        (lambda: Path("empty").mkdir(), ["empty"], "is not a run"),
        (lambda: None, ["run", "-o", "run/summary.json"], "not the name of an HTML file"),
        (lambda: Path("run/config.yaml").write_text("{"), ["run"], "config.yaml is damaged"),
        (lambda: Path("run/config.yaml").write_text("format: 2"), ["run"], "Upgrade"),
        (lambda: Path("run/model-card.json").write_text("{}"), ["run"], "model-card.json is damaged"),
        (lambda: edit_json(Path("run/summary.json"), lambda _: []), ["run"], "summary.json is damaged"),
    ],
)
def test_mistakes_are_explained(capsys, damage, arguments, message):
    write_run("run")
    damage()
    code, printed = hedgerow(capsys, "report", *arguments)
    assert code
    assert message in printed
