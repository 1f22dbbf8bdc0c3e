"""Which site has which records, and which of them it holds out."""

from pathlib import Path

import pytest
import torch
from hedgerow.core.catalogue import Catalogue
from hedgerow.core.errors import DataError, SettingError
from hedgerow.data.holdout import hold_out
from hedgerow.data.records import Records
from hedgerow.data.table import table
from hedgerow.runtime.configure import configure
from hedgerow.runtime.consortium import Consortium
from hedgerow.runtime.run import simulated_terms

COLUMNS = """\
label: y
columns:
  x: {type: number, range: [0, 1000]}
  y: {type: category, values: [0, 1]}
  who: text
  ward: text
"""


def write(name, numbers, ward="a"):
    """Three rows a patient."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with Path(name).open("a") as file:
        file.writelines(f"{number},{number % 2},p{number // 3},{ward}\n" for number in numbers)


def read(path, roles="", **options):
    Path("s.yaml").write_text(roles + COLUMNS)
    return table(path=path, schema="s.yaml", **options)


def sizes(dataset):
    return {name: len(records) for name, records in dataset.train.items()}


def simulated(*overrides):
    settings = configure(["data=table", "data.schema=s.yaml", *overrides], Catalogue())
    return settings, Consortium.simulate(settings, Catalogue())


def test_a_file_or_a_folder_is_a_site():
    write("all/St Mary's.csv", range(3))
    write("all/Zürich/2023.csv", range(3, 9))
    write("all/Zürich/2024.csv", range(9, 12))
    for clutter in (".DS_Store", "README.txt", "~$open.xlsx"):
        Path("all", clutter).write_bytes(b"\0\xff")
    assert sizes(read("all")) == {"St-Mary-s": 3, "Zurich": 9}
    assert sizes(read("all/Z*/*.csv")) == {"2023": 6, "2024": 3}
    assert len(read("all", pool=True).train) == 12


def test_files_of_one_name_take_that_of_their_folder():
    write("a/data.csv", range(3))
    write("b/data.csv", range(6))
    assert sizes(read("*/data.csv")) == {"a": 3, "b": 6}


def test_a_site_column():
    write("t.csv", range(3), "North")
    write("t.csv", range(3, 9), "south")
    write("t.csv", range(9, 12), " NORTH")
    assert sizes(read("t.csv", "site: ward\n")) == {"north": 6, "south": 6}
    write("t.csv", [12], "")
    with pytest.raises(DataError, match="row 13, column ward"):
        read("t.csv", "site: ward\n")


def test_a_patient_is_in_one_place():
    write("a.csv", range(7))
    write("b.csv", range(7, 12))
    with pytest.raises(DataError, match="1 of the patients in site b are also in site a"):
        read("?.csv", "patient: who\n")
    with pytest.raises(DataError, match=r"in data\.test are also in the training data"):
        read("a.csv", "patient: who\n", test="b.csv")
    with pytest.raises(DataError, match=r"b\.csv is under data\.path and is also to evaluate on"):
        read("?.csv", test="b.csv")
    assert sizes(read("?.csv", "patient: who\n", local_ids=True)) == {"a": 7, "b": 5}


@pytest.mark.parametrize("partition", ["iid", "dirichlet", "quantity", "class_mix"])
def test_partition_and_hold_out_keep_patients_whole(partition):
    write("t.csv", range(600))
    read("t.csv", "patient: who\n")
    settings, consortium = simulated("data.path=t.csv", "sites=3", f"partition={partition}")
    parts = [part for pair in consortium.sites.values() for part in pair]
    patients = torch.cat([part.patients.unique() for part in parts])
    assert len(patients) == len(patients.unique()) == 200
    assert sum(map(len, parts)) == 600
    assert 20 < sum(held.units for _, held in consortium.sites.values()) < 60
    terms = simulated_terms(settings, consortium, bytes(32))
    assert terms.spec.unit == "patient"
    assert [3 * member.units for member in terms.roster] == [len(kept) for kept, _ in consortium.sites.values()]


def test_a_folder_may_be_named_by_a_number():
    write("2024/a.csv", range(9))
    write("2024/b.csv", range(9))
    read("2024")
    assert list(simulated("data.path=2024")[1].sites) == ["a", "b"]


def test_the_number_of_sites_must_fit_the_data():
    write("a.csv", range(9))
    write("b.csv", range(9))
    read("a.csv")
    with pytest.raises(SettingError, match="the data name 2 sites"):
        simulated("data.path=[a.csv,b.csv]", "sites=3")
    with pytest.raises(SettingError, match="sites=10 is more than the 9"):
        simulated("data.path=a.csv")
    with pytest.raises(DataError, match="nothing to train on"):
        simulated("data.path=a.csv", "sites=9", "data.holdout=0.9")


@pytest.mark.parametrize("patients", [None, torch.arange(1000) // 4])
def test_one_patient_more_moves_nobody_else(patients):
    records = Records(torch.arange(1000.0)[:, None], torch.arange(1000), patients)
    held = hold_out(records, 0.2, b"key")[1].labels
    assert 140 < len(held) < 260
    assert hold_out(records[4:], 0.2, b"key")[1].labels.equal(held[held >= 4])
    assert not hold_out(records, 0.2, b"other")[1].labels.equal(held)
