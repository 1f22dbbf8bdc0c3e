"""`hedgerow predict` on new raw files."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hedgerow.cli.main import main
from hedgerow.core.folders import RunFolder
from hedgerow.runtime.consortium import pooled_scores
from sklearn.datasets import load_breast_cancer
from support import ROOT, hedgerow, train

from benchmarks.real_data import held_out

SCHEMA = """\
label: outcome
patient: patient
columns:
  patient: text
  age: {type: number, range: [18, 100]}
  smoker: {type: category, values: [no, yes]}
  glucose: {type: number, range: [2, 14]}
  outcome: {type: category, values: [home, admitted]}
"""


@pytest.fixture(scope="module")
def clinics(tmp_path_factory, samples):
    """A run that was tested on the west clinic, and its summary."""
    folder = tmp_path_factory.mktemp("clinics")
    (folder / "s.yaml").write_text(SCHEMA)
    *sites, west = sorted(samples.glob("clinics/*"))
    data = f"data.path=[{','.join(map(str, sites))}]", f"data.test={west}", f"data.schema={folder}/s.yaml"
    summary = train("data=table", *data, "sites=3", "privacy=none", "personalization=finetune", out=folder / "run")
    assert main(["export", str(folder / "run"), "--site", "east", "-o", str(folder / "exported")]) == 0
    (folder / "s.yaml").unlink()
    return folder / "run", summary


def predicted(capsys, *arguments):
    code, printed = hedgerow(capsys, "predict", *arguments, "-o", "p.csv")
    assert code == 0, printed
    found = pl.read_csv(Path("p.csv").read_bytes())
    Path("p.csv").unlink()
    return found


def test_predictions_are_those_that_the_run_was_scored_on(capsys, clinics, samples):
    (run, summary), west = clinics, samples / "clinics" / "west.csv"
    found, truth = predicted(capsys, run, west), pl.read_csv(west)
    assert found.columns == ["file", "row", "input patient", "prediction", "p(home)", "p(admitted)"]
    assert found["row"].to_list() == list(range(2, len(truth) + 2))
    assert (found["prediction"] == truth["outcome"]).mean() == pytest.approx(summary.accuracy)
    assert summary.accuracy > 0.8


def test_the_public_folder_is_enough_and_the_layout_does_not_matter(capsys, clinics, samples):
    shutil.copytree(clinics[0], "copy", ignore=shutil.ignore_patterns("ledger"))
    new = pl.read_csv(samples / "new.csv", null_values="NA")
    new.select("glucose", "smoker", "age").write_csv("other.csv", separator=";", decimal_comma=True)
    new.write_csv("bare.csv", include_header=False)
    expected = predicted(capsys, clinics[0], samples / "new.csv")["p(home)"]
    for file in ("other.csv", "bare.csv"):
        assert predicted(capsys, "copy", file)["p(home)"].equals(expected)


def test_a_personal_model(capsys, clinics, samples):
    run, new = clinics[0], samples / "new.csv"
    personal = predicted(capsys, run, new, "--site", "east")["p(home)"]
    assert not personal.equals(predicted(capsys, run, new)["p(home)"])
    np.testing.assert_allclose(predicted(capsys, run.with_name("exported"), new)["p(home)"], personal, atol=2e-4)
    assert "Did you mean east?" in hedgerow(capsys, "predict", run, new, "--site", "eats")[1]


def test_text_stays_text_in_a_spreadsheet(capsys, clinics):
    Path("t.csv").write_text("patient,age,smoker,glucose\n=1+1,50,no,5\n@a,50,no,5\n-7,50,no,5\n")
    assert predicted(capsys, clinics[0], "t.csv")["input patient"].to_list() == ["'=1+1", "'@a", "-7"]


def test_faults_are_named(capsys, clinics):
    run = clinics[0]
    Path("t.csv").write_text("age,smoker\n50,no\n")
    np.save("t.npy", np.zeros((2, 3)))
    for arguments, message in [
        ([run, "t.csv"], "no column glucose"),
        ([run, "t.npy"], "shape (count, 6)"),
        ([run, "absent.csv"], "does not exist"),
        ([run, "t.csv", "-o", "t.csv"], "never overwritten"),
        ([run, "t.csv", "--model", "t.csv"], "not a model of the run"),
        ([".", "t.csv"], "folder of a finished run"),
    ]:
        code, printed = hedgerow(capsys, "predict", *arguments)
        assert code
        assert message in printed


def test_regression_answers_in_the_labels_unit(capsys):
    weights = np.random.default_rng(0).uniform(40, 120, 400)
    pl.DataFrame({"weight": weights, "dose": 3 * weights + 100}).write_csv("t.csv")
    Path("s.yaml").write_text(
        "label: dose\ncolumns:\n  weight: {type: number, range: [40, 120]}\n  dose: {type: number, range: [0, 500]}\n"
    )
    train("data=table", "data.path=t.csv", "data.schema=s.yaml", "privacy=none", "rounds=8", "train.epochs=10")
    assert np.abs(predicted(capsys, "run", "t.csv")["predicted dose"].to_numpy() - 3 * weights - 100).max() < 10
    overrides = "data=table", "data.path=t.csv", "data.schema=s.yaml", "sites=4", "rounds=2"
    scaled = held_out(overrides, Path("short")).root_mean_square_error.value
    assert pooled_scores(RunFolder(Path("short")))["global"].error == pytest.approx(250 * scaled, rel=1e-4)


def test_images(capsys, samples):
    train("data=images", f"data.path={samples}/images", "data.size=16", "model=linear", "privacy=none")
    found = predicted(capsys, "run", samples / "images")
    assert (found["prediction"] == pl.Series([Path(file).parent.name for file in found["file"]])).mean() > 0.9
    assert len(found) == 80


def test_readings(capsys, samples):
    data = f"data.path={samples}/recordings/east", f"data.schema={ROOT}/examples/wearable.yaml"
    train("data=sensor", *data, "privacy=none", "data.holdout=0")
    readings = pl.read_csv(samples / "recordings" / "north" / "north-0.csv", has_header=False)
    readings[:, :-1].write_csv("new.csv", include_header=False)
    found, names = predicted(capsys, "run", "new.csv"), ["sit on bed", "sit on chair", "lying", "ambulating"]
    assert found["seconds"].to_list() == list(range(60))
    assert np.mean(found["prediction"].to_numpy() == np.array(names)[readings[::2, -1].to_numpy() - 1]) > 0.85


def test_a_bundled_table(capsys):
    train("privacy=none")
    tumours = load_breast_cancer()
    pl.DataFrame(tumours.data, tumours.feature_names.tolist()).write_csv("t.csv")
    assert (
        np.mean(predicted(capsys, "run", "t.csv")["prediction"].to_numpy() == tumours.target_names[tumours.target])
        > 0.9
    )
