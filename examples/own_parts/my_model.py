"""A model is a function from the data's `Spec` to an `nn.Module`. Its keyword arguments are its settings."""

from hedgerow.conf.schema import Spec
from torch import Tensor, nn


class Gated(nn.Module):
    """One hidden layer whose units switch each other on and off."""

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.value = nn.Linear(inputs, width)
        self.gate = nn.Linear(inputs, width)
        self.head = nn.Linear(width, outputs)

    def forward(self, records: Tensor) -> Tensor:
        logits: Tensor = self.head(self.value(records) * self.gate(records).sigmoid())
        return logits


def gated(spec: Spec, *, width: int = 16) -> nn.Module:
    return Gated(spec.shape[0], width, len(spec.outputs))
