"""Normalisation of a photo or drawing of a digit to MNIST's format."""

import numpy as np
from PIL import Image
from scipy import ndimage


def normalize_digit_image(image: Image.Image) -> np.ndarray:
    """Return uint8 [28, 28]: light on black, 20 pixels long, and centred by centre of mass."""
    grayscale = image.convert("L")
    grayscale.thumbnail((256, 256))
    pixels = np.asarray(grayscale, np.float32)
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    if pixels.shape == (28, 28) and np.median(border) == 0 and _is_centred(pixels):
        return pixels.astype(np.uint8)
    foreground = pixels - _estimate_background(pixels)
    if -foreground.min() > foreground.max():
        foreground = -foreground
    if foreground.max() < 8:
        return np.zeros((28, 28), np.uint8)
    foreground = foreground / foreground.max()
    # Most pixels are background, so the median magnitude estimates the noise.
    noise_level = min(3 * float(np.median(np.abs(foreground))), 0.4)
    foreground = ((foreground - noise_level) / (1 - noise_level)).clip(0, 1)

    components, component_count = ndimage.label(foreground > 0.25, np.ones((3, 3)))
    component_sizes = np.bincount(components.ravel(), minlength=component_count + 1)[1:]
    is_stroke = component_sizes >= 0.05 * component_sizes.max()  # Smaller components are noise.
    stroke_mask = np.isin(components, 1 + np.flatnonzero(is_stroke))
    bounding_box = ndimage.find_objects(stroke_mask.astype(np.uint8))[0]
    foreground, stroke_mask = foreground[bounding_box], stroke_mask[bounding_box]
    # Dilate thin strokes: MNIST's stroke width is about an eighth of the digit's length.
    stroke_width = 2 * np.percentile(ndimage.distance_transform_edt(np.pad(stroke_mask, 1)), 99.5)
    if (dilation_radius := round((max(foreground.shape) / 10 - stroke_width) / 2)) > 0:
        foreground = ndimage.grey_dilation(
            np.pad(foreground, dilation_radius), size=2 * dilation_radius + 1
        )

    height, width = (max(1, round(20 * side / max(foreground.shape))) for side in foreground.shape)
    resized = Image.fromarray(foreground).resize((width, height), Image.Resampling.LANCZOS)
    digit = np.pad(np.asarray(resized).clip(0, 1), ((0, 28 - height), (0, 28 - width)))
    digit = ndimage.shift(digit, np.rint(14 - np.array(ndimage.center_of_mass(digit))), order=0)
    return np.rint(255 * digit / digit.max()).astype(np.uint8)


def _is_centred(pixels: np.ndarray) -> bool:
    """Return whether a 28 × 28 image already has MNIST's digit size and centre of mass."""
    if not pixels.any():
        return True
    max_extent = max(np.ptp(indices) + 1 for indices in np.nonzero(pixels))
    return bool(18 <= max_extent <= 20) and np.allclose(ndimage.center_of_mass(pixels), 14, atol=1)


def _estimate_background(pixels: np.ndarray) -> np.ndarray:
    """Return a plane fitted to the border pixels, which models uneven illumination."""
    y, x = np.indices(pixels.shape)
    design_matrix = np.stack([np.ones_like(x), x, y], axis=-1)
    border_mask = np.ones(pixels.shape, bool)
    border_mask[1:-1, 1:-1] = False
    deviations = np.abs(pixels - np.median(pixels[border_mask]))
    border_mask &= deviations <= 3 * np.median(
        deviations[border_mask]
    )  # Exclude strokes on the border.
    return (
        design_matrix @ np.linalg.lstsq(design_matrix[border_mask], pixels[border_mask])[0]
    ).astype(np.float32)
