"""What a run leaves behind once its last round is recorded."""

from ..core.files import write_atomically
from ..core.results import Summary
from ..server.coordinator import Coordinator


def conclude(coordinator: Coordinator, summary: Summary) -> None:
    """The summary comes last, since it marks the run as finished."""
    write_atomically(coordinator.folder.summary, summary.model_dump_json(indent=1).encode())
