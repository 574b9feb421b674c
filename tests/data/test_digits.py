"""Photos and drawings of digits are classified about as accurately as MNIST images."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps
from sklearn.linear_model import LogisticRegression

from tf_tutorials import data


def draw_on_canvas(digit, rng):
    """Return `digit` enlarged and at a random offset, light on black."""
    canvas, side = Image.new("L", (200, 160)), int(rng.integers(70, 140))
    offset = int(rng.integers(200 - side)), int(rng.integers(160 - side))
    canvas.paste(Image.fromarray(digit).resize((side, side)), offset)
    return canvas


def encode_image(image, image_format="PNG", **options):
    image.save(file := io.BytesIO(), image_format, **options)
    return file.getvalue()


def create_transparent_renderer(color):
    def render_digit(digit, rng):
        image = Image.new("RGBA", (200, 160), color)
        image.putalpha(draw_on_canvas(digit, rng))
        return encode_image(image)

    return render_digit


def render_photo(digit, rng):
    """Return a JPEG with blue strokes, noise, uneven illumination and an EXIF rotation."""
    canvas = np.asarray(ImageOps.colorize(draw_on_canvas(digit, rng), "ivory", "navy"))
    canvas = canvas * np.linspace(0.65, 0.95, 200)[:, None] + rng.normal(0, 4, canvas.shape)
    image, exif = Image.fromarray(canvas.clip(0, 255).astype(np.uint8)), Image.Exif()
    exif[0x0112] = 6
    return encode_image(image.rotate(90, expand=True), "JPEG", exif=exif)


RENDERERS = {
    "dark on light": lambda digit, rng: encode_image(Image.fromarray(255 - digit)),
    "enlarged, off centre": lambda digit, rng: encode_image(draw_on_canvas(digit, rng)),
    "black on transparent": create_transparent_renderer("black"),
    "white on transparent": create_transparent_renderer("white"),
    "photo": render_photo,
}


@pytest.fixture(scope="module")
def classifier():
    """Fit a linear model, which is the most sensitive to translation of a digit."""
    digits = data.load_mnist_fallback()
    model = LogisticRegression(alpha=10, max_iter=500)
    model.fit(digits.train.features.reshape(-1, 784) / 255, digits.train.labels)
    test_split = digits.test[:500]
    return (
        digits.encoder,
        test_split,
        lambda x: model.score(x.reshape(-1, 784) / 255, test_split.labels),
    )


@pytest.mark.parametrize("variant", RENDERERS)
def test_encode_loses_at_most_three_accuracy_points(classifier, variant):
    encoder, test_split, compute_accuracy = classifier
    rng = np.random.default_rng(0)
    files = [RENDERERS[variant](digit[..., 0], rng) for digit in test_split.features]
    assert compute_accuracy(encoder.encode(files)) >= compute_accuracy(test_split.features) - 0.03


def test_encode_preserves_mnist_images(classifier):
    encoder, test_split, _ = classifier
    np.testing.assert_array_equal(encoder.encode(test_split.features), test_split.features)


def test_normalize_digit_image_returns_zeros_for_blank_image(classifier):
    assert not classifier[0].encode([Image.new("RGB", (90, 40), "white")]).any()
