"""Folders of images, and .npz files."""

import re
from pathlib import Path

import numpy as np
import pytest
from hedgerow.core.errors import DataError
from hedgerow.data import pixels
from hedgerow.data.images import images
from hedgerow.data.medmnist import medmnist
from hedgerow.data.pixels import read_images
from PIL import Image

GREY = (np.arange(64, dtype=np.uint8) * 4).reshape(8, 8)
UPRIGHT = Image.Exif()
UPRIGHT[0x0112] = 6
KINDS = {
    "grey.png": (Image.fromarray(GREY), {}),
    "colour.BMP": (Image.fromarray(GREY).convert("RGB"), {}),
    "alpha.png": (Image.fromarray(GREY).convert("RGBA"), {}),
    "grey-alpha.png": (Image.fromarray(GREY).convert("LA"), {}),
    "palette.png": (Image.fromarray(GREY).convert("P"), {}),
    "deep.png": (Image.fromarray(GREY.astype(np.uint16) * 257), {}),
    "deep.tif": (Image.fromarray(GREY.astype(np.uint16) * 257), {}),
    "turned.png": (Image.fromarray(np.rot90(GREY)), {"exif": UPRIGHT}),
}


def save(*names, values=GREY):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(values).save(name)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", KINDS)
def test_every_kind_gives_the_same_pixels(name, channels):
    image, options = KINDS[name]
    image.save(name, **options)
    assert read_images([Path(name)], (channels, 8, 8))[0].tolist() == [GREY.tolist()] * channels


def test_twelve_bits():
    save("a.png", values=np.full((8, 8), 4095, np.uint16))
    assert read_images([Path("a.png")], (1, 8, 8), bits=12).unique().tolist() == [255]
    with pytest.raises(DataError, match="outside 0 to 1023"):
        read_images([Path("a.png")], (1, 8, 8), bits=10)


def test_mixed_sizes_and_clutter():
    save("d/10/a.png", values=np.full((50, 9), 70, np.uint8))
    save("d/2/deeper/b.png", values=np.full((3, 3, 3), 200, np.uint8))
    for clutter in (".DS_Store", "2/.DS_Store", "2/._b.png", "10/Thumbs.db"):
        Path("d", clutter).write_bytes(b"\0")
    dataset = images(path="d", size=8)
    assert dataset.spec.outputs == ("2", "10")
    assert [image.unique().tolist() for image in dataset.train.inputs] == [[70], [200]]
    assert dataset.train.labels.tolist() == [1, 0]


def test_sites_share_the_classes():
    save("d/a/Cat/1.png", "d/a/dog/2.png", "d/b/dog/3.png", "held/cat/4.png")
    dataset = images(path="d", test="held")
    assert {name: part.labels.tolist() for name, part in dataset.train.items()} == {"a": [0, 1], "b": [1]}
    assert dataset.test.labels.tolist() == [0]
    assert images(path="d/b", classes=["cat", "dog"]).train.labels.tolist() == [1]


def test_folders_inside_classes_are_not_taken_for_classes():
    save("d/ill/ann/1.png", "d/ill/bob/2.png", "d/well/cy/3.png")
    with pytest.raises(DataError, match="may be sites or classes"):
        images(path="d")
    assert images(path="d", classes=["well", "ill"]).train.labels.tolist() == [1, 1, 0]


def test_patients_in_file_names():
    save("d/train/a/p1_left.png", "d/train/b/p1_right.png", "d/train/b/p2_left.png", "d/test/a/p3_left.png")
    assert images(path="d", patient=re.compile(r"p\d+")).train.units == 2
    save("d/test/a/p2_right.png")
    with pytest.raises(DataError, match=r"patients in data\.test"):
        images(path="d", patient=re.compile(r"p\d+"))


def test_faults_are_named(monkeypatch):
    save("d/a/1.png", "d/b/2.png")
    with monkeypatch.context() as patch:
        patch.setattr(pixels, "MOST_PIXELS", 63)
        with pytest.raises(DataError, match=r"1\.png has over 63 pixels"):
            images(path="d")
        patch.setattr(pixels, "MOST_BYTES", 63)
        with pytest.raises(DataError, match="2 images of this size"):
            images(path="d")
    Path("d/b/2.png").write_bytes(Path("d/a/1.png").read_bytes()[:50])
    with pytest.raises(DataError, match=r"2\.png is not a whole"):
        images(path="d")
    save("d/stray.png")
    with pytest.raises(DataError, match=r"stray\.png is not in the folder of a class"):
        images(path="d")


def test_an_npz_file_and_its_folders_give_the_same_records():
    chance, arrays = np.random.default_rng(0), {}
    for split in ("train", "val", "test"):
        arrays[f"{split}_images"] = chance.integers(0, 256, (24, 8, 8, 3), np.uint8)
        arrays[f"{split}_labels"] = chance.permutation(24)[:, None] % 12
        for at, (image, label) in enumerate(zip(arrays[f"{split}_images"], arrays[f"{split}_labels"], strict=True)):
            save(f"d/{split}/{label[0]}/{at}.png", values=image)
    np.savez("d.npz", **arrays)
    packed, loose = medmnist(path="d.npz"), images(path="d", size=8)
    assert packed.spec == loose.spec
    for split in ("train", "val", "test"):
        assert getattr(packed, split).inputs.equal(getattr(loose, split).inputs)
        assert getattr(packed, split).labels.equal(getattr(loose, split).labels)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"train_images": GREY[None]}, "no array train_labels"),
        ({"train_images": GREY[None] / 255, "train_labels": [0]}, "Save uint8 images"),
        ({"train_images": GREY[None], "train_labels": [0, 1]}, "for 1 images"),
        ({"train_images": GREY[None], "train_labels": [-1]}, "whole numbers from 0"),
        ({"train_images": GREY[None], "train_labels": [None]}, "plain arrays"),
    ],
)
def test_a_bad_npz_file_is_named(arrays, message):
    np.savez("d.npz", **arrays)
    with pytest.raises(DataError, match=message):
        medmnist(path="d.npz")
