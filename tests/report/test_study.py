"""Comparisons, on run folders whose figures are known."""

import csv
import itertools
from pathlib import Path

import pytest
from hedgerow.core.results import SiteMetrics
from hedgerow.report.charts import Line, chart
from hedgerow.report.runs import Result, find_runs
from hedgerow.report.study import Study
from hedgerow.report.tables import heat_maps, overview
from support import hedgerow
from support.pages import Page, write_run

USED, OUTLIER = SiteMetrics(status="used", weight=0.5), SiteMetrics(status="outlier")
_numbers = itertools.count()


def add(overrides, *accuracies, **figures):
    write_run(f"sweep/{next(_numbers):03}", *overrides.split(), accuracies=(0.1, *accuracies), **figures)


def study():
    return Study([Result.read(folder) for folder in find_runs([Path("sweep")])])


def plotted(found):
    return {stroke.label: [text for _, _, text in stroke.dots] for stroke in found.strokes}


def test_rule_by_attack():
    attacked = {"attackers": ["c"], "sites": {"a": USED, "b": OUTLIER, "c": OUTLIER}}
    add("strategy=krum", 0.9)
    add("strategy=krum attack=backdoor seed=0", 0.8, attack_success=0.1, **attacked)
    add("strategy=krum attack=backdoor seed=1", 0.6, attack_success=0.3, **attacked)
    add("strategy=krum attack=backdoor seed=2", 0.1, finished=False)
    add("strategy=dummy_contrastive strategy.before=[nnm] strategy.variant=code", 0.95)
    found, other = study(), "nnm + dummy_contrastive (variant=code)"
    [matrix] = found.matrices
    accuracy, success, excluded = heat_maps(found, matrix)
    assert accuracy.text == [
        ["Rule", "Worst case", "none", "backdoor", "Honest excluded"],
        ["krum", "70.0% ± 14.1", "90.0%", "70.0% ± 14.1", "33.3%"],
        [other, "95.0% (incomplete)", "95.0%", "–", "0.0%"],
    ]
    assert accuracy.rows[0][3].harm > accuracy.rows[0][2].harm > accuracy.rows[1][2].harm == 0
    assert success.text == [["Rule", "backdoor"], ["krum", "20.0% ± 14.1"], [other, "–"]]
    assert excluded.text[1] == ["krum", "0.0%", "50.0% ± 0.0"]


def test_error_against_attackers_and_skew():
    add("partition.alpha=1", 0.95)
    for count, alpha, final in ((1, 1, 0.8), (2, 1, 0.7), (2, 0.1, 0.5), (2, 10, 0.85)):
        add(f"attack=ipm attack.count={count} partition.alpha={alpha}", 0.9, final, attackers=["x", "y"][:count])
    found = study()
    panels = found.against_settings()
    [attackers], [skew] = panels["attack.count"], panels["partition.alpha"]
    assert plotted(attackers.charts[0]) == {"guarded": ["0: 5.0%", "1: 20.0%", "2: 30.0%"]}
    assert plotted(attackers.charts[1]) == {"guarded": ["0: 5.0%", "1: 10.0%", "2: 10.0%"]}
    assert skew.title == "attack=ipm, attack.count=2"
    assert skew.charts[0].x.ticks == [(0, "0.1"), (50, "1"), (100, "10")]
    assert [matrix.title for matrix in found.matrices] == [f"partition.alpha=1, attack.count={n}" for n in (1, 2)]


def test_rounds_are_averaged_over_seeds_and_name_a_true_epsilon_that_differs():
    add("privacy.epsilon=1 seed=0", 0.6, epsilon=0.999)
    add("privacy.epsilon=1 seed=1", 0.8, epsilon=0.999)
    add("privacy.epsilon=8", 0.9, epsilon=41.5)
    [panel] = study().by_round()
    assert plotted(panel.charts[0]) == {"ε=1": ["2: 70.0%"], "ε=8 (true ε=41.5)": ["2: 90.0%"]}


def test_settings_that_follow_from_a_part_are_not_named():
    add("model=linear privacy=none", 0.9)
    add("model=mlp", 0.8, epsilon=8)
    assert study().keys == ["model", "privacy"]


def test_without_accuracy_the_loss_is_compared_and_divergence_is_the_worst_case():
    for attack, loss in (("none", 0.2), ("ipm", None)):
        write_run(f"sweep/{attack}", f"attack={attack}", accuracies=(None, None), loss=loss)
    found = study()
    assert heat_maps(found, found.matrices[0])[0].text[1][:4] == ["guarded", "undefined", "0.2", "undefined"]
    assert "Accuracy" not in overview(found).header


def test_the_command_prints_and_writes_and_text_stays_text(capsys):
    write_run("sweep/=1+1", "model.note='@SUM(A1)'")
    write_run("sweep/b", "model.note='<b>'", finished=False)
    Path("sweep/b.private").mkdir()
    code, printed = hedgerow(capsys, "report", *Path("sweep").iterdir(), "sweep")
    assert (code, "90.0%" in printed, "Unfinished: sweep/b" in printed) == (0, True, True)
    assert "Comparison of 2 runs" in Page("comparison.html").text
    rows = csv.DictReader(Path("comparison.csv").read_text("utf-8-sig").splitlines())
    cells = sorted((row["run"], row["model.note"], row["accuracy"]) for row in rows)
    assert cells == [("'=1+1", "'@SUM(A1)", "0.9"), ("b", "<b>", "")]


@pytest.mark.parametrize("values", [[0.0], [5e-324, 1], [0.3, 1e30, None, 1e308, 0.2], [-2, 3], [1] * 100_000])
def test_a_chart_keeps_any_values_inside_its_frame(values):
    [stroke] = chart("", [Line("", list(enumerate(values, 1)))]).strokes
    numbers = [float(word) for word in stroke.path.replace("M", " ").replace("L", " ").split()]
    assert 2 <= len(numbers) <= 1000
    assert all(0 <= number <= 100 for number in numbers)
