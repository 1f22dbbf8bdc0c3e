"""A site's own page and its exported model."""

import json
from pathlib import Path

import pytest
import torch
from hedgerow.client.benefit import train_alone
from hedgerow.core.assessment import Assessment, Benefit, Estimate
from hedgerow.core.layout import decode
from hedgerow.models.evaluation import confusion
from hedgerow.report.card import read_card
from hedgerow.report.site import SiteReport
from hedgerow.runtime.own import Participant
from support import hedgerow, train
from support.pages import Page


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = tmp_path_factory.mktemp("site") / "run"
    train("data=digits", "data.holdout=0.3", "partition.alpha=0.5", out=path)
    return path


def contents(*paths):
    return {path: path.read_bytes() for path in paths if path.is_file()}


def test_the_page_is_private_costs_no_privacy_and_agrees_with_the_sites_scores(run, capsys):
    own = Participant.find(run, "site-01")
    before = contents(*run.rglob("*"), own.site.vault.path)
    code, printed = hedgerow(capsys, "report", run, "--site", "site-01")
    assert (code, contents(*run.rglob("*"), own.site.vault.path)) == (0, before)
    assert str(page := own.results / "report.html") in printed
    assert page.stat().st_mode & 0o077 == 0
    scores = json.loads((own.results / "scores.json").read_text())
    benefit = Benefit.model_validate_json((own.results / "benefit.json").read_text())
    for name in ("global", "personal"):
        assert benefit.models[name].confusion == scores[name]["confusion"]
        assert f"{scores[name]['accuracy']:.1%}" in Page(page).text
        expected = scores[name]["accuracy"] - benefit.models["alone"].accuracy.value
        assert benefit.gains[name].value == pytest.approx(expected)
    assert benefit.models["alone"].accuracy.value > 0.7
    assert "alone_private" in benefit.models


def test_training_alone_is_a_run_of_one_site():
    train("sites=1", "privacy=none", "strategy=fedavg", "personalization=none")
    own = Participant.find(Path("run"), next(iter(read_card(Path("run")).sites)))
    torch.testing.assert_close(train_alone(own.site, own.card.task), decode(Path("run/model.safetensors").read_bytes()))


@pytest.mark.parametrize(("low", "high", "answer"), [(0.01, 0.2, "Yes"), (-0.2, -0.01, "No"), (-0.01, 0.2, "Cannot")])
def test_the_answer_follows_the_interval(run, low, high, answer):
    models = dict.fromkeys(("alone", "global"), Assessment(records=9, units=9))
    gains = {"global": Estimate(value=(low + high) / 2, low=low, high=high)}
    report = SiteReport(Benefit(site="a", trained_on=9, models=models, gains=gains), read_card(run))
    assert report.answer.startswith(answer)


@pytest.mark.parametrize("model", ["linear", "mlp"])
def test_the_exported_model_predicts_as_the_personal_one(model, capsys):
    train("data=digits", "partition.alpha=0.5", f"model={model}", out=(run := Path("run")))
    assert hedgerow(capsys, "export", run, "--site", "site-02", "-o", "mine")[0] == 0
    own, card = Participant.find(run, "site-02"), read_card(Path("mine"))
    network, held_out = own.site.workshops.get(card.task, card.spec).network, own.site.held_out
    network.load(decode((own.results / "personal.safetensors").read_bytes()))
    expected = network.outputs(features := network.features(held_out.inputs))
    exported = decode(Path("mine/model.safetensors").read_bytes())
    assert exported.keys() == network.module.state_dict().keys()
    network.load(exported)
    torch.testing.assert_close(network.outputs(features), expected)
    scores = json.loads((own.results / "scores.json").read_text())
    assert confusion(expected, held_out.labels, card.spec) == scores["personal"]["confusion"]
    assert (card.personal, card.epsilon) == ("site-02", None)


def test_mistakes_are_explained(run, capsys):
    train("personalization=none", "data.holdout=0", "privacy=none", out="bare")
    for arguments, message in [
        (("report", run, "--site", "site-1"), "Did you mean site-01"),
        (("report", run, run, "--site", "site-01"), "one run"),
        (("report", "absent", "--site", "site-01"), "not a finished run"),
        (("report", run, "--site", "site-01", "-o", run / "site.html"), "goes to auditors"),
        (("export", run, "--site", "site-01", "-o", run / "mine"), "goes to auditors"),
        (("export", run, "--site", "site-01", "-o", "bare"), "not empty"),
        (("export", "bare", "--site", "site-01", "-o", "mine"), "no personal model"),
        (("report", "bare", "--site", "site-01"), "Raise data.holdout"),
    ]:
        code, printed = hedgerow(capsys, *arguments)
        assert (code != 0, message in printed) == (True, True), printed
