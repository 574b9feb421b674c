"""The forms in which `predict` accepts images."""

import math
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tf_tutorials.data import sources
from tf_tutorials.data.images import ImageBatch
from tf_tutorials.errors import DataError


def collect_images(inputs: Any, shape: list[int]) -> tuple[ImageBatch, list[Path]]:
    """Return `inputs` as a batch of images, and their paths if they are files."""
    if isinstance(inputs, np.ndarray):
        if not 2 <= inputs.ndim <= 4:
            raise DataError(
                f"Expected an image array with 2 to 4 dimensions; got shape {inputs.shape}."
            )
        if inputs.ndim == 2 and inputs.shape[1] == math.prod(shape) != shape[1]:
            raise DataError(
                f"These rows look like flattened images: reshape them to {(-1, *shape)}. "
                "If the array is a single image, wrap it in a list."
            )
        is_single_image = inputs.ndim == 2 or (inputs.ndim == 3 and inputs.shape[-1] in (1, 3, 4))
        return inputs[None] if is_single_image else inputs, []
    items = [inputs] if isinstance(inputs, str | PathLike | Image.Image) else list(inputs)
    paths = [item for item in items if isinstance(item, str | PathLike)]
    if len(paths) < len(items):
        return items, []
    files = sources.expand_paths(paths, "images")
    return files, files
