"""Decoding, resizing and scaling images."""

import gzip
import io
import math
import os
import re
import time
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, Self

import numpy as np
from PIL import Image, ImageFile, ImageOps

from tf_tutorials.data.digits import normalize_digit_image
from tf_tutorials.data.encoders import Json
from tf_tutorials.errors import DataError

# A file path, the bytes of a file, pixels, or a PIL image.
type ImageSource = str | os.PathLike[str] | bytes | np.ndarray | list[object] | Image.Image
type ImageBatch = Sequence[ImageSource] | np.ndarray
# How values of over 8 bits are read: cut to 8, by a stored white level, or by each image's own.
type DepthMode = Literal["truncate", "fixed", "auto"]

SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
SUFFIXES |= {".avif", ".jfif", ".pbm", ".pgm", ".ppm"}
MAX_SIDE_PIXELS = 48
MAX_PIXELS = 1_000_000_000  # Per data set, after resizing, counting each channel.
_STORED_KEYS = "shape", "digits", "mean", "scale", "white_level", "truncate_depth"


def read_idx(content: bytes, name: str) -> np.ndarray:
    """Return the uint8 array in an IDX file (MNIST's format), decompressing a `.gz` file."""
    try:
        file = io.BytesIO(content)
        stream = gzip.GzipFile(fileobj=file) if name.lower().endswith(".gz") else file
        if (magic := stream.read(4))[:3] != b"\0\0\x08":
            raise ValueError("wrong magic number")
        shape = np.frombuffer(stream.read(4 * magic[3]), ">u4", count=magic[3]).tolist()
        check_pixel_count(shape[0], math.prod(shape[1:]))
        return np.frombuffer(stream.read(math.prod(shape) + 1), np.uint8).reshape(shape)
    except (ValueError, IndexError, OSError, EOFError, zlib.error) as error:
        raise DataError(f"{name} is not a valid uint8 IDX file: {error}.") from None


def check_pixel_count(image_count: int, pixels_per_image: int) -> None:
    if image_count * pixels_per_image > MAX_PIXELS:
        raise DataError(f"{image_count:,} images exceed the limit of {MAX_PIXELS:,} total pixels.")


def open_image(source: ImageSource, min_side: int, depth: DepthMode) -> Image.Image | np.ndarray:
    """Return `source` as an opaque grayscale or RGB image, with its EXIF orientation applied.

    An image of over 8 bits is returned as floats [height, width, channels]. A large JPEG is decoded
    at reduced resolution, keeping at least `min_side` pixels per side.
    """
    try:
        if isinstance(source, np.ndarray | list):
            source = np.asarray(source)
            if source.ndim != 2 and (source.ndim != 3 or source.shape[-1] > 4):
                raise ValueError(f"its shape is {source.shape}, not (height, width, channels)")
            if _is_deep_array(source, depth):
                return _convert_to_float(source)
            image = Image.fromarray(
                convert_to_uint8(source[..., 0] if source.shape[-1] == 1 else source)
            )
        elif isinstance(source, Image.Image):
            image = source
        else:
            content = source if isinstance(source, bytes) else Path(source).read_bytes()
            image = Image.open(io.BytesIO(content))
            if depth != "truncate" and (pixels := _read_48_bit_rgb(image, content)) is not None:
                return _convert_to_float(pixels)
            image.draft(None, (min_side, min_side))
        image.load()
        if image.info or image.format != "PNG":  # A PNG's orientation would be in `info`.
            image = ImageOps.exif_transpose(image)
        if depth != "truncate" and image.mode[0] in "IF":
            return _convert_to_float(np.asarray(image))
        return _convert_to_opaque(image)
    except (OSError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError) as error:
        name = source if isinstance(source, str | Path) else "An input"
        is_unknown_format = isinstance(error, Image.UnidentifiedImageError)
        cause = (
            "its format is unknown"
            if is_unknown_format
            else getattr(error, "strerror", None) or error
        )
        raise DataError(f"{name} cannot be read as an image: {cause}.") from None


def _is_deep_array(pixels: np.ndarray, depth: DepthMode) -> bool:
    """Return whether `pixels` are raw values, and not in the range [0, 255] or [0, 1]."""
    if depth == "fixed":
        return pixels.dtype != np.uint8
    return depth == "auto" and pixels.dtype == np.uint16 and pixels.max() > 255


def _convert_to_float(pixels: np.ndarray) -> np.ndarray:
    """Return float32 [height, width, 1 or 3], without any alpha channel."""
    if not np.isfinite(pixels := np.atleast_3d(pixels).astype(np.float32)).all():
        raise ValueError("it has NaN or infinite pixels")
    return pixels[..., : 3 if pixels.shape[-1] > 2 else 1]


def _read_48_bit_rgb(image: ImageFile.ImageFile, content: bytes) -> np.ndarray | None:
    """Return the pixels of a PNG or TIFF of 16-bit RGB, or None for any other image.

    Pillow keeps each sample's high byte. Decoding in the opposite byte order gives the low byte.
    """
    if image.mode != "RGB" or not (match := re.search(r"RGB;16([BLN])", str(image.tile))):
        return None
    raw_mode, low_bytes = (
        "RGB;16L" if match[1] == "B" else "RGB;16B",
        Image.open(io.BytesIO(content)),
    )
    low_bytes.tile = [
        tile._replace(args=(raw_mode, *tile.args[1:]) if isinstance(tile.args, tuple) else raw_mode)
        for tile in image.tile
    ]
    high, low = (np.asarray(ImageOps.exif_transpose(part), int) for part in (image, low_bytes))
    return 256 * high + low


def _select_white_level(max_value: float) -> float:
    """Return the full scale of the smallest usual bit depth that holds `max_value`."""
    return next((2.0**bits - 1 for bits in (1, 8, 10, 12, 16) if max_value < 2**bits), max_value)


def convert_to_uint8(pixels: np.ndarray) -> np.ndarray:
    """Return `pixels`, in the range [0, 255] or [0, 1], as uint8."""
    if pixels.dtype == np.uint8:
        return pixels
    if not 0 <= pixels.min() <= pixels.max() <= 255:
        raise DataError(
            f"Expected pixel values in [0, 255] or [0, 1]; got [{pixels.min()}, {pixels.max()}]."
        )
    return np.rint(pixels * (255.0 if pixels.max() <= 1 else 1.0)).astype(np.uint8)


def _convert_to_opaque(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow's `convert` clips 16-bit grayscale.
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    mode = "L" if Image.getmodebase(image.mode) == "L" else "RGB"
    if image.has_transparency_data:
        image = image.convert("RGBA")
        # A white foreground would be invisible on the default white background.
        gray, alpha = np.asarray(image.convert("LA")).transpose(2, 0, 1)
        is_light = alpha.any() and gray[alpha > 0].min() > 200
        background = Image.new("RGBA", image.size, "black" if is_light else "white")
        image = Image.alpha_composite(background, image)
    return image if image.mode == mode else image.convert(mode)


def _map_images[T](function: Callable[[ImageSource], T], images: ImageBatch) -> list[T]:
    """Return `function` applied to each image, switching to threads if the calls are slow.

    Pillow releases the GIL to decode and resize, so threads speed up large images. For very small
    images they double the time.
    """
    results: list[T] = []
    slow_call_count = 0
    while len(results) < len(images) and slow_call_count < 8:
        start_time = time.thread_time()
        results.append(function(images[len(results)]))
        slow_call_count = slow_call_count + 1 if time.thread_time() - start_time > 5e-4 else 0
    chunks = [images[start : start + 32] for start in range(len(results), len(images), 32)]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as executor:
        chunk_results = executor.map(lambda chunk: list(map(function, chunk)), chunks)
        return results + [result for chunk in chunk_results for result in chunk]


@dataclass(frozen=True)
class ImageEncoder:
    """Resizes images to `shape` and scales their pixel values."""

    kind: ClassVar = "images"

    shape: list[int]
    normalize_digits: bool = False
    # Per channel. If empty, features stay uint8 and are divided by 255 at the model's input.
    mean: list[float] = field(default_factory=list)
    scale: float = 255.0
    # The value in an image of over 8 bits that equals 255 in an 8-bit one. None if training had no
    # such image: each then has its own.
    white_level: float | None = None
    truncate_depth: bool = False  # Keep only the high byte of 16 bits, as format version 1 does.

    @classmethod
    def fit(cls, samples: ImageBatch) -> Self:
        """Return an encoder of the median shape of `samples`, capped at MAX_SIDE_PIXELS."""

        def measure_image(source: ImageSource) -> tuple[int, int, bool, float]:
            image, max_value = open_image(source, 2 * MAX_SIDE_PIXELS, "auto"), 0.0
            if isinstance(image, np.ndarray):
                pixels, size, max_value = image, image.shape[1::-1], np.abs(image).max()
            else:
                thumbnail, size = image.resize((64, 64), Image.Resampling.NEAREST), image.size
                pixels = np.atleast_3d(np.asarray(thumbnail))
            return size[0], size[1], bool((pixels != pixels[..., :1]).any()), max_value

        widths, heights, has_color, max_values = np.array(_map_images(measure_image, samples)).T
        sides = np.median([heights, widths], axis=1)
        shape = [max(1, round(side * min(1.0, MAX_SIDE_PIXELS / max(sides)))) for side in sides]
        white_level = _select_white_level(float(max_values.max())) if max_values.any() else None
        return cls([*shape, 3 if has_color.any() else 1], white_level=white_level)

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        return cls(*(stored[key] for key in _STORED_KEYS))

    def to_json(self) -> Json:
        return dict(zip(_STORED_KEYS, astuple(self), strict=True))

    def decode_pixels(self, images: ImageBatch) -> np.ndarray:
        """Return `images`, of any format and size, as [images, height, width, channels].

        White is 255. The result is uint8, or float32 if an image has more than 8 bits.
        """
        height, width, channels = self.shape
        check_pixel_count(len(images), math.prod(self.shape))
        depth: DepthMode = (
            "truncate" if self.truncate_depth else "fixed" if self.white_level else "auto"
        )
        if isinstance(images, np.ndarray) and not _is_deep_array(images, depth):
            images = convert_to_uint8(images).reshape(*images.shape[:3], -1)
            if list(images.shape[1:]) == self.shape and not self.normalize_digits:
                return images

        def resize_image(source: ImageSource) -> np.ndarray:
            image = open_image(source, 256 if self.normalize_digits else 2 * MAX_SIDE_PIXELS, depth)
            if isinstance(image, np.ndarray):
                return self._resize_deep_image(image)
            if self.normalize_digits:
                return normalize_digit_image(image)
            if image.mode != (mode := "RGB" if channels > 1 else "L"):
                image = image.convert(mode)
            if image.size != (width, height):
                image = image.resize((width, height), reducing_gap=3)
            return np.frombuffer(image.tobytes(), np.uint8).reshape(self.shape)

        return np.array(_map_images(resize_image, images)).reshape(-1, *self.shape)

    def _resize_deep_image(self, pixels: np.ndarray) -> np.ndarray:
        """Scale and resize without rounding or clipping, so a narrow range keeps its detail."""
        height, width, channels = self.shape
        pixels = pixels * (255 / (self.white_level or _select_white_level(np.abs(pixels).max())))
        if pixels.shape[-1] > channels:
            pixels = pixels @ np.array([[0.299], [0.587], [0.114]], np.float32)  # As Pillow's luma.
        planes = [Image.fromarray(plane) for plane in pixels.transpose(2, 0, 1)]
        if self.normalize_digits:
            return normalize_digit_image(planes[0])
        resized = [np.asarray(plane.resize((width, height), reducing_gap=3)) for plane in planes]
        return np.broadcast_to(np.dstack(resized), self.shape)

    def scale_pixels(self, pixels: np.ndarray) -> np.ndarray:
        if not self.mean:
            return pixels
        features = pixels - np.array(self.mean, np.float32)
        features /= np.float32(self.scale)
        return features

    def encode(self, images: ImageBatch) -> np.ndarray:
        return self.scale_pixels(self.decode_pixels(images))
