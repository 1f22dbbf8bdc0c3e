"""From image files of any size and kind to uint8 tensors of one shape."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from ..core.errors import DataError

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp")
MOST_PIXELS = 80_000_000
MOST_BYTES = 16 * 2**30
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")


def resized(images: Tensor, size: Sequence[int]) -> Tensor:
    """A batch stretched to this height and width."""
    if images.shape[2:] == tuple(size):
        return images
    stretched: Tensor = torch.nn.functional.interpolate(images, tuple(size), mode="bilinear", antialias=True)
    return stretched


def read_images(files: Sequence[Path], shape: Sequence[int], bits: int = 16) -> Tensor:
    """`shape` is channels, height and width. `bits` is how many bits of a 16-bit grey image are in use."""
    if (size := len(files) * int(np.prod(shape))) > MOST_BYTES:
        raise DataError(
            f"{len(files):,} images of this size take {size / 2**30:.0f} GiB, and the limit is {MOST_BYTES >> 30} GiB. "
            "Use fewer images or a smaller data.size."
        )
    images = torch.empty(len(files), *shape, dtype=torch.uint8)
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        for at, file in enumerate(files):
            pixels = np.atleast_3d(np.array(_opened(file, bits).convert("L" if shape[0] == 1 else "RGB")))
            images[at] = resized(torch.from_numpy(pixels).permute(2, 0, 1)[None], shape[1:])[0]
    return images


def _opened(file: Path, bits: int) -> Image.Image:
    """Upright, with 8 bits a channel, and black where it is transparent."""
    try:
        with Image.open(file, formats=_FORMATS) as stored:
            if stored.width * stored.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            if stored.format != "MPO" and getattr(stored, "is_animated", False):
                raise DataError(f"{file} holds several frames. Save each as its own image.")
            image = ImageOps.exif_transpose(stored)
    except Image.DecompressionBombError:
        raise DataError(
            f"{file} has over {MOST_PIXELS:,} pixels, which is the limit. Shrink it or cut it up."
        ) from None
    except (OSError, SyntaxError, ValueError) as error:
        raise DataError(f"{file} is not a whole {', '.join(_FORMATS)} image ({error}). Replace or remove it.") from None
    if image.mode.startswith("I"):
        values, white = np.array(image), 2**bits - 1
        if values.min() < 0 or values.max() > white:
            raise DataError(f"{file} has values outside 0 to {white}. Rescale it, or set data.bits to fit.")
        return Image.fromarray(np.round(values * (255 / white)).astype(np.uint8))
    if image.mode == "F":
        raise DataError(f"{file} holds floating-point values, whose range is unknown. Save it with 8 or 16 bits.")
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return image
