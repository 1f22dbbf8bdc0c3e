import pytest
import torch
from hedgerow.core.errors import RefusedError
from hedgerow.core.layout import Layout, decode

STATE = {"weight": torch.ones(2, 3), "norm.running_var": torch.ones(3).half(), "norm.steps": torch.tensor(7)}
LAYOUT = Layout.of(STATE)
GOOD = LAYOUT.pack(torch.arange(9.0))


def test_an_update_is_a_safetensors_file():
    assert decode(GOOD)["weight"].tolist() == [[0, 1, 2], [3, 4, 5]]
    LAYOUT.unpack(GOOD, out := torch.empty(9))
    assert out.tolist() == list(range(9))


def test_buffers_keep_their_dtype_and_variances_stay_positive():
    moved = LAYOUT.add(STATE, torch.full((9,), -5.0))
    assert {name: value.dtype for name, value in moved.items()} == {name: value.dtype for name, value in STATE.items()}
    assert moved["norm.running_var"].tolist() == [0, 0, 0]
    assert moved["norm.steps"] == 7
    assert moved["weight"].eq(-4).all()


@pytest.mark.parametrize(
    "data",
    [
        b"",
        GOOD[:-1],
        GOOD + b"\0\0\0\0",
        GOOD.replace(b"F32", b"I32"),
        Layout({"weight": (3, 2), "norm.running_var": (3,)}).pack(torch.zeros(9)),
        Layout({"norm.running_var": (3,), "weight": (2, 3)}).pack(torch.zeros(9)),
        Layout({"weight": (2, 3)}).pack(torch.zeros(6)),
        Layout({**LAYOUT.shapes, "more": (1,)}).pack(torch.zeros(10)),
        *(LAYOUT.pack(torch.tensor([0.0] * 8 + [value])) for value in (torch.nan, torch.inf, -1e38)),
    ],
    ids=range(11),
)
def test_anything_else_is_refused(data):
    with pytest.raises(RefusedError):
        LAYOUT.unpack(data, torch.empty(9))
