"""Images of more than 8 bits."""

import io
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from tf_tutorials import DataError, data, load
from tf_tutorials.data import images
from tf_tutorials.data.migration import migrate_from_v1
from tf_tutorials.lessons import softmax


def encode_image(pixels):
    if pixels.dtype == np.uint16:  # Pillow cannot write 16-bit RGB.
        return tf.io.encode_png(pixels).numpy()
    Image.fromarray(pixels[..., 0]).save(buffer := io.BytesIO(), "TIFF")
    return buffer.getvalue()


def write_classes(pixels):
    """Write even images to the class directory "0" and odd ones to "1". Return their paths."""
    suffix = "png" if pixels.dtype == np.uint16 else "tif"
    paths = [Path(f"set/{index % 2}/{index:02}.{suffix}") for index in range(len(pixels))]
    for path, image in zip(paths, pixels, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode_image(image))
    return paths


@pytest.mark.parametrize(
    ("dtype", "low", "high", "channels"),
    [
        (np.uint16, 0, 1023, 1),
        (np.uint16, 0, 1023, 3),
        (np.uint16, 30_000, 30_100, 1),
        (np.int32, -1000, 100_000, 1),
        (np.float32, 0, 1, 1),
        (np.float32, -1e-3, 1e-3, 1),
    ],
)
def test_load_standardizes_deep_images_without_losing_levels(dtype, low, high, channels):
    pixels = np.random.default_rng(0).uniform(low, high, (12, 5, 4, channels)).astype(dtype)
    write_classes(pixels)
    train = data.load("set", "softmax").train
    expected = np.concatenate([pixels[::2], pixels[1::2]])[train.rows].astype(float)
    expected -= expected.mean(axis=(0, 1, 2))
    assert train.features == pytest.approx(expected / (3 * expected.std()), abs=1e-3)


@pytest.mark.parametrize(("dtype", "high"), [(np.uint16, 1000), (np.float32, 1)])
def test_saved_run_applies_training_scale_to_each_image(dtype, high):
    # Scaling each image by its own maximum would make the two classes alike.
    levels = np.resize([high / 4, high], 24)[:, None, None, None]
    pixels = (np.random.default_rng(0).random((24, 8, 8, 1)) * levels).astype(dtype)
    paths = write_classes(pixels)
    result = softmax.train(softmax.Config(epochs=20), data.load("set", "softmax"))
    assert result.metrics["test_accuracy"] == 1
    run = load(result.run_dir)
    for inputs in paths[:2], pixels[:2]:
        assert run.predict(inputs)["prediction"].tolist() == ["0", "1"]


def test_from_arrays_accepts_uint16():
    pixels = np.arange(4 * 16 * 16, dtype=np.uint16).reshape(4, 16, 16)
    assert len(np.unique(data.from_arrays(pixels, [0, 1] * 2, "convnet").train.features)) == 1024


def test_decode_pixels_rejects_nan():
    with pytest.raises(DataError, match="NaN"):
        images.ImageEncoder([1, 1, 1]).encode([encode_image(np.float32([[[np.nan]]]))])


def test_digit_encoder_normalizes_ten_bit_image_like_eight_bit():
    digit = data.load_mnist_fallback().test.features[0].repeat(3, 0).repeat(3, 1)
    encoder = images.ImageEncoder([28, 28, 1], normalize_digits=True)
    actual, expected = encoder.encode([encode_image(4 * digit.astype(np.uint16)), digit])
    assert np.abs(actual.astype(int) - expected).mean() < 1


def test_migrate_from_v1_keeps_truncation():
    stored = {"shape": [1, 1, 1], "digits": False, "mean": [], "scale": 255.0}
    migrated = migrate_from_v1({"kind": "images", "inputs": stored})
    encoder = images.ImageEncoder.from_json(migrated["inputs"])
    pixels = np.uint16([[[1000]]]), np.uint16([[[1000] * 3]]), np.float32([[[0.9]]])
    assert encoder.encode(list(map(encode_image, pixels))).ravel().tolist() == [3, 3, 0]
