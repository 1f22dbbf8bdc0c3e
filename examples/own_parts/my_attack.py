"""An attack is a function from what a site sees to the update that it sends."""

from hedgerow.client.attacks.view import View
from torch import Tensor


def undo(view: View, *, strength: float = 20.0) -> Tensor:
    """Send an update that takes the global model back through zero and out the other side."""
    return -strength * view.parent
