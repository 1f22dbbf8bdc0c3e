"""From readings to windows."""

import random
from pathlib import Path

import numpy as np
import pytest
from hedgerow.core.errors import DataError
from hedgerow.data.sensor import sensor

SCHEMA = """\
label: state
time: t
window: {seconds: 2, step: 1}
columns:
  t: text
  pulse: {type: number, range: [-1, 1]}
  state: {type: category, values: [rest, walk]}
"""
READINGS = [(0, 0.2, "rest"), (0.5, 0.6, "rest"), (1.5, "", "walk"), (7, -1, "walk")]
# Mean, spread, lowest, highest and share missing, of the windows from 0, 1, 6 and 7 s.
WINDOWS = [[0.4, 0.2, 0.2, 0.6, 1 / 3], [0, 0, 0, 0, 1], [-1, 0, -1, -1, 0], [-1, 0, -1, -1, 0]]


def read(rows, schema=SCHEMA, **options):
    Path("s.yaml").write_text(schema)
    Path("r.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return sensor(path="r.csv", schema="s.yaml", **options).train


@pytest.mark.parametrize(
    "rows",
    [
        READINGS,
        READINGS[::-1],
        [*READINGS, READINGS[0]],
        [(time + 1_700_000_000, *rest) for time, *rest in READINGS],
        [(f"2024-03-01T10:00:{time:04.1f}", *rest) for time, *rest in READINGS],
    ],
    ids=["clean", "unsorted", "repeated", "since 1970", "time stamps"],
)
def test_windows(rows):
    records = read(rows)
    np.testing.assert_allclose(records.inputs, WINDOWS, atol=1e-6)
    assert records.labels.tolist() == [0, 1, 1, 1]
    assert records.units == 1


def test_windows_match_a_plain_loop():
    chance = random.Random(0)
    rows = [(tick / 8, round(chance.uniform(-1, 1), 3), "rest") for tick in [0, *chance.sample(range(1, 800), 150)]]
    windows = [[value for time, value, _ in rows if start <= time < start + 2] for start in range(100)]
    expected = [[np.mean(values), np.std(values), min(values), max(values), 0] for values in windows if values]
    np.testing.assert_allclose(read(rows).inputs, expected, atol=1e-6)


def test_a_window_holds_one_patient():
    schema = f"patient: who\n{SCHEMA}  who: text\n"
    mine = [(*row, "a") for row in READINGS]
    records = read([*mine, (0.25, 1, "walk", "b"), (-0.3, 1, "walk", "b")], schema)
    assert records.units == 2
    assert records[:4].inputs.equal(read(mine, schema).inputs)


def test_regression_takes_the_mean_label():
    schema = SCHEMA.replace("category, values: [rest, walk]", "number, range: [0, 10]")
    assert read([(0, 0, 5), (0.5, 0, 10)], schema).labels.tolist() == [[0.5]]


def test_unlabelled_readings_count_only_as_inputs():
    records = read([(0, 0.2, "walk"), (0.5, 0.6, ""), (0.7, 0.4, ""), (7, 0, "")], unlabelled="skip")
    assert records.labels.tolist() == [1]
    assert records.inputs[0, 0] == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("time", "message"),
    [("", "is not a time"), ("noon", "is not a time"), (1_700_000_000_000, "milliseconds")],
)
def test_a_bad_time_is_named(time, message):
    with pytest.raises(DataError, match=f"row 5, column t.*{message}"):
        read([*READINGS, (time, 0, "rest")])


def test_times_in_another_unit_are_noticed(caplog):
    with pytest.raises(DataError, match="a spreadsheet's count of days"):
        read([(45365 + time / 86400, *rest) for time, *rest in READINGS])
    assert len(read([(45365 + time, *rest) for time, *rest in READINGS])) == 4
    assert not caplog.text
    read([(250 * tick, 0, "rest") for tick in range(30)])
    assert "Check that t is in seconds" in caplog.text


def test_the_schema_needs_a_window():
    with pytest.raises(DataError, match="needs `time: COLUMN` and `window"):
        read(READINGS, SCHEMA.replace("window:", "#"))
    with pytest.raises(DataError, match="1 to 32 times step"):
        read(READINGS, SCHEMA.replace("step: 1", "step: 3"))


def test_folders_are_sites_and_files_are_patients(samples, examples):
    schema = str(examples / "wearable.yaml")
    sites = sensor(path=str(samples / "recordings"), schema=schema).train
    assert {name: records.units for name, records in sites.items()} == {"east": 8, "north": 8}
    assert sensor(path=str(samples / "recordings" / "east"), schema=schema).train.units == 8
