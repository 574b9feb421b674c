import numpy as np
import pytest

from tf_tutorials import data
from tf_tutorials.data import builtin, downloads


def test_load_boston_scales_by_training_rows_and_drops_column_b():
    boston, original = data.load_boston(), data.load_boston(original=True)
    assert boston.train.features.mean(axis=0) == pytest.approx(0, abs=1e-5)
    assert boston.train.features.std(axis=0) == pytest.approx(1, abs=1e-5)
    assert set(original.encoder.feature_names) - set(boston.encoder.feature_names) == {"B"}


def test_load_mnist_fallback_stratifies_splits():
    for split, count in zip(
        data.load_mnist_fallback().splits.values(), (350, 50, 100), strict=True
    ):
        assert np.bincount(split.labels).tolist() == [count] * 10


@pytest.mark.full_data
def test_load_mnist_uses_first_5000_images_for_validation():
    mnist = data.load_mnist()
    assert [len(split) for split in mnist.splits.values()] == [55_000, 5000, 10_000]
    assert mnist.validation.labels[:5].tolist() == [5, 0, 4, 1, 9]


@pytest.mark.full_data
def test_load_reviews_fallback_matches_full_text_counts():
    full, fallback = data.load_reviews(), data.load_reviews_fallback()
    assert full.encoder.words == fallback.encoder.words
    for name, split in full.splits.items():
        assert (split.features != fallback.splits[name].features).nnz == 0
    assert (builtin.EMBEDDED_DIRECTORY / "reviews.npz.xz").stat().st_size < 1.5e6


def test_mnist_urls_and_checksums_match_tensorflow_datasets():
    import tensorflow_datasets as tfds

    url_infos = tfds.image_classification.MNIST.url_infos
    actual = {download for name, download in downloads.DOWNLOADS.items() if "ubyte" in name}
    assert actual == {(url, url_info.checksum) for url, url_info in url_infos.items()}
    assert len(actual) == 4
