"""Real data, unedited. benchmarks/real_data.py has the full figures."""

from pathlib import Path

import numpy as np
from hedgerow.data.images import images
from hedgerow.data.medmnist import medmnist
from hedgerow.data.table import table
from support import ROOT, shared

from benchmarks.real_data import held_out, through_broker, write_folders


def test_four_hospitals():
    path, schema = f"{shared('heart')}/*.data", f"{ROOT}/examples/heart.yaml"
    assert [len(site) for site in table(path=path, schema=schema).train.values()] == [303, 294, 123, 200]
    found = held_out(["data=table", f"data.path={path}", f"data.schema={schema}", "seed=7"], Path("run"))
    assert found.accuracy.value > 0.72


def test_two_rooms_of_wearables(mosquitto):
    assert sum(through_broker(room, Path.cwd()) for room in shared("wearable").iterdir()) == 75_128
    data = "data=sensor", "data.path=sites", f"data.schema={ROOT}/examples/wearable.yaml"
    found = held_out([*data, "privacy=none", "rounds=4", "personalization=none"], Path("run"))
    assert found.balanced_accuracy.value > 0.6


def test_blood_cells_as_folders():
    with np.load(shared("blood.npz")) as arrays:
        np.savez("some.npz", **{name: arrays[name][:200] for name in arrays.files})
    write_folders(Path("some.npz"), Path("png"))
    packed, loose = medmnist(path="some.npz"), images(path="png")
    assert packed.spec == loose.spec
    assert packed.train.inputs.equal(loose.train.inputs)
    assert packed.train.labels.equal(loose.train.labels)
