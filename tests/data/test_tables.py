"""A table gives the same records however it was saved, or a message that names the cause."""

import csv
import io
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hedgerow.core.errors import DataError, SettingError
from hedgerow.data.table import table
from hedgerow.data.tables import encoding, grid
from hypothesis import given, settings
from hypothesis import strategies as st

SCHEMA = """\
label: outcome
columns:
  age: {type: number, range: [0, 100]}
  blood sugar: {type: number, range: [0, 2000], missing: [-1]}
  ward: {type: category, values: [Süd, Nord]}
  seen: {type: date, range: [2024-01-01, 2024-01-21]}
  outcome: {type: category, values: {no: 0, yes: 1}}
"""
HEADER = "age,blood sugar,ward,seen,outcome\n"
BODY = "25,1500.5,Süd,2024-01-06,yes\n50,,Nord,2024-01-16,no\n75,500,,,yes\n"
CLEAN = HEADER + BODY
INPUTS = [[-0.5, 0, 0.5005, 0, 1, 0, -0.5, 0], [0, 0, 0, 1, 0, 1, 0.5, 0], [0.5, 0, -0.5, 0, 0, 0, 0, 1]]
NATIVE = {
    "age": [25, 50, 75],
    "blood sugar": [1500.5, None, 500.0],
    "ward": ["Süd", "Nord", None],
    "seen": [date(2024, 1, 6), date(2024, 1, 16), None],
    "outcome": [1, 0, 1],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def dated(first, second):
    return CLEAN.replace("2024-01-06", first).replace("2024-01-16", second)


def each_row(change, text=CLEAN):
    return "".join(",".join(change(line.split(","))) + "\n" for line in text.splitlines())


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "points between thousands": EUROPEAN.replace("1500", "1.500"),
    "commas between thousands": CLEAN.replace("1500.5", '"1,500.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Ward list, January\n\n" + CLEAN,
    "padded title": "Ward list,,,,\n,,,,\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + EUROPEAN,
    "no header": BODY,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "capitals": CLEAN.upper(),
    "underscores": CLEAN.replace("blood sugar", "Blood_Sugar"),
    "stray spaces": CLEAN.replace(",", " ,\u00a0"),
    "decomposed letters": CLEAN.replace("ü", "u\u0308"),
    "other order": each_row(reversed),
    "more columns": each_row(lambda row: ["note", *row]),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "all quoted": each_row(lambda row: [f'"{cell}"' for cell in row]),
    "marks": CLEAN.replace("50,,", "50,?,").replace(",,,", ",NA,n/a,"),
    "the column's own mark": CLEAN.replace("50,,", "50,-1.0,"),
    "codes": CLEAN.replace("yes", "1.0").replace(",no", ",0"),
    "day first": dated("06.01.2024", "16.01.2024"),
    "month first": dated("1/6/2024", "1/16/2024"),
    "month names": dated("6 Jan 2024", '"January 16, 2024"'),
    "time stamps": dated("2024-01-06T00:00:00Z", "2024-01-16 01:00:00+01:00"),
}
REFUSED = {
    "a word for a number": (CLEAN.replace("50,,", "fifty,,"), "t.csv, row 3, column age: 'fifty' is not a number"),
    "infinity": (CLEAN.replace("50,,", "inf,,"), "row 3, column age: 'inf' is not a number"),
    "row numbers count empty rows": ("\n\n" + CLEAN.replace("Nord", "West"), "row 5, column ward: 'West' is not one"),
    "no label": (CLEAN.replace(",no", ",?"), "row 3, column outcome: '\\?' is no label"),
    "unclear date": (dated("06/01/2024", "07/01/2024"), "row 2, column seen.* day or the month first"),
    "two-digit year": (dated("06/01/24", "16/01/24"), "row 2, column seen.* four-digit year"),
    "unclear number": (CLEAN.replace("1500.5", '"1,500"'), "row 2, column blood sugar.* decimal mark"),
    "short row": (CLEAN.replace("50,,", "50,"), "row 3 has 4 fields where the table has 5"),
    "long row": (CLEAN.replace("1500.5", "1500,5"), "row 2 has 6 fields where the table has 5"),
    "open quote": (CLEAN.replace("Süd", '"Süd'), "quotation mark"),
    "misspelt column": (CLEAN.replace("ward", "wart"), "no column ward.* If it is 'wart'"),
    "column twice": (each_row(lambda row: [row[0], *row]), "2 columns named age"),
    "totals": (CLEAN + "Total,2000.5,,,\n", "row 5 is a row of totals"),
    "no header and too few columns": (each_row(lambda row: row[1:], BODY), "needs 5"),
    "short first row without a header": ("25,\n" + BODY, "row 1"),
    "header only": (HEADER, "a header and no data"),
    "empty": ("", "is empty"),
}


@pytest.fixture(autouse=True)
def schema(in_empty_folder):
    Path("schema.yaml").write_text(SCHEMA)


def read(text=None, name="t.csv", saved_as="utf-8", **options):
    if text is not None:
        Path(name).write_bytes(text.encode(saved_as))
    return table(path=name, schema="schema.yaml", **options).train


def assert_clean(records):
    np.testing.assert_allclose(records.inputs, INPUTS, atol=1e-6)
    assert records.labels.tolist() == [1, 0, 1]


@pytest.mark.parametrize("variant", SAME)
def test_an_ordinary_variant_gives_the_same_records(variant):
    assert_clean(read(SAME[variant]))


@pytest.mark.parametrize("fault", REFUSED)
def test_a_fault_is_named(fault):
    text, message = REFUSED[fault]
    with pytest.raises(DataError, match=message):
        read(text)


def test_what_a_file_leaves_open_can_be_said():
    assert read(dated("06/01/2024", "07/01/2024"), dates="day-first").inputs[1, 6] == pytest.approx(-0.4)
    unclear = CLEAN.replace("1500.5", '"1,500"')
    assert read(unclear, decimal="point").inputs[0, 2] == pytest.approx(0.5)
    assert read(unclear, decimal="comma").inputs[0, 2] == pytest.approx(-0.9985)


@pytest.mark.parametrize("name", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(name):
    with pytest.raises(DataError, match=r"data\.encoding="):
        read(CLEAN, saved_as=name)
    assert_clean(read(encoding=name))


def test_parquet_and_workbooks_keep_their_own_types():
    pl.DataFrame(NATIVE).write_parquet("t.parquet")
    assert_clean(read(name="t.parquet"))
    with xlsxwriter.Workbook("t.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Exported in January")
        pl.DataFrame(NATIVE).write_excel(book, "Patients", position="B3")
    assert_clean(read(name="t.xlsx", sheet="Patients"))
    with pytest.raises(DataError, match="Choose from: 'Notes', 'Patients'"):
        read(name="t.xlsx", sheet="Visits")


def test_another_kind_of_file_is_named():
    with pytest.raises(DataError, match="is not a table"):
        read("\x89PNG", "t.png", "latin-1")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_a_damaged_file_is_named(name):
    with pytest.raises(DataError, match=f"{name} is not a whole"):
        read(CLEAN, name)


def test_nothing_is_skipped_or_clipped_silently(caplog):
    records = read(CLEAN.replace(",no", ",").replace("75,", "140,"), unlabelled="skip")
    assert records.inputs[:, 0].tolist() == [-0.5, 1]
    assert "row 3, column outcome: '' is no label, so the row is skipped" in caplog.text
    assert "row 4, column age: '140' is outside 0 to 100" in caplog.text


def test_a_record_does_not_depend_on_the_others():
    assert read(CLEAN + "100,2000,Süd,2024-01-21,no\n").inputs[:3].equal(read(CLEAN).inputs)


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (grid, "MOST_BYTES", "over 4 bytes"),
        (grid, "MOST_COLUMNS", "over 4 columns"),
        (grid, "MOST_CELLS", "over 4 cells"),
        (encoding, "MOST_VALUES", "24 input values"),
    ],
)
def test_limits(monkeypatch, module, limit, message):
    monkeypatch.setattr(module, limit, 4)
    with pytest.raises(DataError, match=message):
        read(CLEAN)


def test_a_huge_file_is_refused_unread():
    with Path("t.csv").open("wb") as file:
        file.truncate(grid.MOST_BYTES + 1)
    with pytest.raises(DataError, match="which is the limit"):
        read()


def test_blocks_join_up(monkeypatch):
    """The fast reader hands over to `csv` in the middle of this file."""
    monkeypatch.setattr(grid, "_BLOCK", 1)
    monkeypatch.setattr(grid, "_BATCH", 1)
    text = "Title\n" + CLEAN.replace("Süd", '"Süd"').replace("Nord", '"Nord\n"').replace("75", "\n75")
    assert_clean(read(text))
    with pytest.raises(DataError, match="row 6, column age"):
        read(text.replace("75", "old"))


def test_a_column_may_be_empty():
    assert read(dated("", "")).inputs[:, 6:].tolist() == [[0, 1]] * 3


def test_a_million_rows():
    records = read(HEADER + BODY * 333_334)
    assert len(records) == 1_000_002
    assert_clean(records[-3:])


def test_missing_paths():
    with pytest.raises(SettingError, match=r"data\.path is not set"):
        table(schema="schema.yaml")
    with pytest.raises(DataError, match=r"absent\.csv does not exist"):
        read(name="absent.csv")


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(["ab ", 'a"', 'ab ,"\n']).flatmap(
        lambda letters: st.lists(st.text(letters, max_size=3), max_size=8)
    )
)
def test_cells_come_back_as_the_csv_module_wrote_them(tmp_path_factory, words):
    rows = [("x", "y"), *zip(words[::2], words[1::2], strict=False)]
    text, file = io.StringIO(), tmp_path_factory.mktemp("cells") / "t.csv"
    csv.writer(text).writerows(rows)
    file.write_bytes(text.getvalue().encode())
    cells = [tuple(cell.strip() or None for cell in row) for row in rows]
    found = grid.read_grid(file, grid.Dialect())
    assert list(zip(found.rows, found.cells.rows(), strict=True)) == [
        (number, row) for number, row in enumerate(cells, 1) if any(row)
    ]
