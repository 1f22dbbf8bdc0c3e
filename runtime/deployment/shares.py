"""One simulated site's part of a data set, as a file that holds nobody else's records."""

from dataclasses import fields
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from ...conf.schema import Spec
from ...core.errors import DataError
from ...core.files import write_atomically
from ...data.records import Records

FORMAT = "1"
_PARTS = ("train", "held_out")


def write_share(path: Path, spec: Spec, train: Records, held_out: Records) -> None:
    tensors = {
        f"{part}.{field.name}": tensor.contiguous().clone()
        for part, records in zip(_PARTS, (train, held_out), strict=True)
        for field in fields(records)
        if (tensor := getattr(records, field.name)) is not None
    }
    write_atomically(path, save(tensors, {"format": FORMAT, "spec": spec.model_dump_json()}), private=True)


def read_share(path: Path) -> tuple[Spec, Records, Records]:
    try:
        with safe_open(path, "pt") as file:  # type: ignore[no-untyped-call, unused-ignore]
            notes, names = file.metadata(), file.keys()
            if notes["format"] != FORMAT:
                raise ValueError(f"it has format {notes['format']}")
            train, held_out = (
                Records(**{name.partition(".")[2]: file.get_tensor(name) for name in names if name.startswith(part)})
                for part in _PARTS
            )
        return Spec.model_validate_json(notes["spec"]), train, held_out
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DataError(f"The share {path} cannot be read ({error}). Run the stack's setup again.") from None
