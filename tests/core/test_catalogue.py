import importlib
from pathlib import Path

import pytest
from hedgerow.core.catalogue import check_options
from hedgerow.core.errors import SettingError

PART = """
from typing import TYPE_CHECKING
from hedgerow.conf.schema import Count
if TYPE_CHECKING:
    from hedgerow.conf.schema import Name, Spec

def function(spec: Spec, *, width: Count = 1, name: Name = "a"): ...

class Class:
    def __init__(self, spec: Spec, *, width: Count = 1, name: Name = "a"): ...
"""


@pytest.mark.parametrize("name", ["function", "Class"])
@pytest.mark.parametrize("top", ["", "from __future__ import annotations"], ids=["deferred", "strings"])
def test_options_are_checked_beside_annotations_that_only_a_type_checker_can_read(name, top, monkeypatch):
    Path(f"{(module := f'part_{name}_{len(top)}')}.py").write_text(top + PART)
    monkeypatch.syspath_prepend(Path.cwd())
    part = getattr(importlib.import_module(module), name)
    assert check_options(part, "model", {"width": "3", "name": "b"}) == {"width": 3, "name": "b"}
    with pytest.raises(SettingError, match="width=0 is not allowed"):
        check_options(part, "model", {"width": 0})
