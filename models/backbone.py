"""Features from a frozen, public ResNet-18 (Wightman, Touvron and Jégou, 2021; trained on ImageNet)."""

import hashlib
from functools import cache
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import ResNet, resnet18

from ..core.errors import DataError
from ..core.layout import decode
from .scattering import Pooling, Scattering, windows

REPOSITORY = "timm/resnet18.a1_in1k"
_SHA256 = "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"


@cache
def _pretrained(device: torch.device) -> ResNet:
    try:
        weights = Path(hf_hub_download(REPOSITORY, "model.safetensors")).read_bytes()
    except Exception as error:  # The hub client raises the errors of whichever HTTP library it uses.
        raise DataError(
            f"{REPOSITORY} could not be fetched from huggingface.co ({error}). model=scattering needs no download."
        ) from None
    if hashlib.sha256(weights).hexdigest() != _SHA256:
        raise DataError(f"The weights of {REPOSITORY} are not the expected ones. Clear the Hugging Face cache.")
    network = resnet18()
    network.load_state_dict(decode(weights))
    return network.eval().requires_grad_(False).to(device, memory_format=torch.channels_last)


class Backbone(nn.Module):
    """The network's second and third stages on a 64-pixel image, beside the scattering features.

    The weights are pinned by digest and shared, so they are no part of the model's state.
    """

    def __init__(self, channels: int, pooling: Pooling) -> None:
        super().__init__()
        self.scattering = Scattering(channels, pooling)

    def forward(self, images: Tensor) -> Tensor:
        network = _pretrained(images.device)
        mean, deviation = images.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        maps = functional.interpolate(images, (64, 64), mode="bilinear")
        maps = (((maps + 1) / 2 - mean) / deviation).contiguous(memory_format=torch.channels_last)
        maps = network.layer1(network.maxpool(network.relu(network.bn1(network.conv1(maps)))))
        parts = [self.scattering(images)]
        for stage in (network.layer2, network.layer3):
            maps = stage(maps)
            pooled = maps.flatten(2) @ windows(maps.shape[-1], "rings", 1).to(maps.device)
            parts.append(pooled.flatten(1).sqrt() - 0.7)
        return torch.cat(parts, 1)
