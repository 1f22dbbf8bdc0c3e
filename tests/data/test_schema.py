"""Reading a schema, and drafting one."""

from pathlib import Path

import pytest
from hedgerow.core.errors import DataError
from hedgerow.data.table import table
from hedgerow.data.tables.schema import checked, read_schema
from support import ROOT, hedgerow

SCHEMA = """\
label: ill
columns:
  age: {type: number, range: [0, 100]}
  code: {type: category, values: [no, 01, 1.50, NA]}
  ill: {type: category, values: [no, yes]}
"""


def read(text):
    Path("s.yaml").write_bytes(text.encode())
    return read_schema("s.yaml")


def drafted(capsys, text, *options):
    Path("t.csv").write_text(text)
    code, printed = hedgerow(capsys, "schema", "t.csv", "-o", "s.yaml", *options)
    assert code == 0, printed
    return read_schema("s.yaml")


def test_values_stay_as_they_were_typed():
    assert [value.name for value in read(SCHEMA)["code"].values] == ["no", "01", "1.50", "NA"]


def test_a_bare_question_mark_is_a_mark():
    assert read("missing: [?, none]\n" + SCHEMA).missing == ("?", "none")


def test_a_listed_value_is_not_a_missing_one():
    read(SCHEMA)
    Path("t.csv").write_text("1,NA,no\n1,?,no\n")
    assert table(path="t.csv", schema="s.yaml").train.inputs[:, 2:].tolist() == [[0, 0, 0, 1], [0, 0, 0, 0]]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SCHEMA.replace("\n", "\r\n"),
        SCHEMA.replace("label: ill", "label: ILL"),
        "---\n# Agreed in May\nformat: 1\n" + SCHEMA.replace("no", "'no'"),
        SCHEMA.replace("{type: number, range: [0, 100]}", "\n    range:\n    - 0.0\n    - 1e2\n    type: number"),
    ],
)
def test_sites_agree_whatever_the_layout(text):
    assert read(text).public() == read(SCHEMA).public()


@pytest.mark.parametrize("name", ["heart", "wearable"])
def test_the_saved_form_reads_back(name):
    schema = read_schema(ROOT / "examples" / f"{name}.yaml")
    assert checked(schema.public(), "saved") == schema


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("label: ill", "label: il", "'il' is not under columns. Did you mean ill"),
        ("label", "lable", "lable is not a key here. Did you mean label"),
        ("range", "rnge", "columns.age.rnge is not a key here. Did you mean range"),
        ("[0, 100]", "[100, 0]", "columns.age.range: Write .lowest, highest"),
        ("[0, 100]", "[0, inf]", "columns.age.range = 'inf'"),
        ("[0, 100]", "[-1e308, 1e308]", "columns.age.range"),
        ("number", "float", "columns.age needs a type"),
        ("  code:", "  age:", "line 4: age is given twice"),
        ("  code:", "  AGE:", "Two columns have the same name"),
        ("  code:", "\tcode:", "line 4"),
        ("[no, yes]", "[no, No]", "stands for two values"),
        ("[no, yes]", "[no]", "two values or more"),
        ("label: ill", "label: ill\npatient: age", "give that column the type text"),
        ("label: ill", "label: ill\nformat: 2", "reads format 1"),
        (SCHEMA, "", "holds no schema"),
    ],
)
def test_a_mistake_is_named(old, new, message):
    with pytest.raises(DataError, match=message):
        read(SCHEMA.replace(old, new))


def test_a_draft_asks_for_review_and_reads_its_own_file(capsys, samples):
    file = samples / "clinics" / "east.csv"
    code, printed = hedgerow(capsys, "schema", file, "-o", "s.yaml")
    assert code == 0
    assert "private data" in printed
    assert "private data" in Path("s.yaml").read_text()
    assert "east-" not in Path("s.yaml").read_text()
    schema = read_schema("s.yaml")
    assert (schema.label, schema.patient, schema["age"].range) == ("outcome", "patient", (30, 90))
    assert table(path=str(file), schema="s.yaml").train.units == 200
    assert hedgerow(capsys, "schema", file, "-o", "s.yaml")[0] == 2


def test_a_draft_keeps_odd_names_as_text(capsys):
    schema = drafted(capsys, 'a: b,#c,${d},"e, f"\n' + "1.5,no,null,x\n2.5,yes,2024-01-31,'y\n" * 3)
    assert [(column.name, column.type) for column in schema.columns] == [
        ("a: b", "number"),
        ("#c", "category"),
        ("${d}", "date"),
        ("e, f", "category"),
    ]
    assert [value.name for value in schema.target.values] == ["'y", "x"]


def test_a_draft_takes_no_value_for_a_missing_one(capsys):
    assert drafted(capsys, "x,y\n1.5,a\n2.5,b\n3.5,a\n<5,a\nunknown,b\n")["x"].missing == ("unknown",)
    with pytest.raises(DataError, match="row 5, column x: '<5' is not a number"):
        table(path="t.csv", schema="s.yaml")


def test_a_draft_without_a_header(capsys):
    schema = drafted(capsys, "1.5;0;7\n2.5;1;9.5\n3.5;0;8\n", "--label", "column2")
    assert [column.name for column in schema.columns] == ["column1", "column2", "column3"]
    assert table(path="t.csv", schema="s.yaml").train.labels.tolist() == [0, 1, 0]


def test_a_misspelt_role_is_named(capsys, samples):
    code, printed = hedgerow(capsys, "schema", samples / "new.csv", "--label", "smokes")
    assert code == 2
    assert "Did you mean smoker?" in printed
