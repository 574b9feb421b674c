"""The built-in data sets. Only `load_with_fallback` substitutes one for another."""

import functools
import inspect
import io
import lzma
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from tf_tutorials.configs import Config
from tf_tutorials.console import print_notice
from tf_tutorials.data import downloads
from tf_tutorials.data.dataset import Dataset, Split
from tf_tutorials.data.encoders import ClassName, Target
from tf_tutorials.data.images import ImageEncoder, read_idx
from tf_tutorials.data.tabular.columns import Column, TableEncoder
from tf_tutorials.data.text import TextEncoder, count_words

EMBEDDED_DIRECTORY = Path(__file__).parent / "embedded"
LINE_WEIGHT, LINE_BIAS = 0.5, 0.1


def _record_origin[**P](loader: Callable[P, Dataset]) -> Callable[P, Dataset]:
    """Decorate a loader so that its data set records the call, which `resume` repeats."""

    @functools.wraps(loader)
    def load_with_origin(*args: P.args, **kwargs: P.kwargs) -> Dataset:
        arguments = inspect.signature(loader).bind(*args, **kwargs).arguments
        return loader(*args, **kwargs).with_origin(loader.__name__, **arguments)

    return load_with_origin


def load_with_fallback(
    config: Config, load: Callable[..., Dataset], load_fallback: Callable[[], Dataset]
) -> Dataset:
    """Return `load(offline=...)` or, if its download is unavailable, the embedded fallback.

    The `original` preset raises instead, since a fallback cannot reproduce published values.
    """
    try:
        return load(offline=config.offline)
    except downloads.DownloadError as error:
        if config.preset == "original":
            raise
        data = load_fallback()
        print_notice(f"{str(error).splitlines()[0]} Using the embedded {data.name} instead.")
        return data


def _create_point_dataset(
    name: str, x: np.ndarray, y: np.ndarray, dtype: type, is_fallback: bool
) -> Dataset:
    train = Split.from_arrays(x[:, None].astype(dtype), y[:, None].astype(dtype))
    return Dataset(name, TableEncoder([Column("x")]), Target("y"), train, is_fallback=is_fallback)


@_record_origin
def generate_line(seed: int = 0) -> Dataset:
    """Return 51 points on y = 0.5x + 0.1, with Gaussian noise of standard deviation 0.1."""
    x = np.linspace(-2, 2, 51)
    # A separate random stream, so that the noise differs from the model's initial values.
    noise = np.random.default_rng([seed, 1]).normal(0, 0.1, len(x))
    return _create_point_dataset("line", x, LINE_WEIGHT * x + LINE_BIAS + noise, np.float32, False)


@_record_origin
def load_iris(original: bool = False) -> Dataset:
    """Return Fisher's Iris data with a 33% test split. `original` drops the last of 150 rows."""
    from sklearn import datasets  # Slow to import, and prediction does not need it.
    from sklearn.model_selection import train_test_split

    iris = datasets.load_iris()
    all_examples = Split.from_arrays(iris.data.astype(np.float32), iris.target.astype(np.int32))
    indices = all_examples.rows[:-1] if original else all_examples.rows
    train_indices, test_indices = train_test_split(indices, test_size=0.33, random_state=42)
    encoder = TableEncoder([Column(name.removesuffix(" (cm)")) for name in iris.feature_names])
    target = Target("species", iris.target_names.tolist())
    return Dataset("iris", encoder, target, all_examples[train_indices], all_examples[test_indices])


@_record_origin
def load_boston(original: bool = False) -> Dataset:
    """Return 506 census tracts from 1970, standardised, with a 20% test split.

    `original` fits the scaling on all rows, including test rows, and keeps `B`, a column derived
    from the fraction of Black residents on the premise that segregation raises prices.
    """
    table = pd.read_csv(EMBEDDED_DIRECTORY / "boston_house_prices.csv", skiprows=1, dtype=float)
    prices = table.pop("MEDV").to_numpy(np.float32)[:, None]
    is_train = np.random.RandomState(1).rand(len(table)) < 0.8
    reference_rows = table if original else table[is_train].drop(columns="B")
    encoder = TableEncoder(
        [
            Column(name, reference_rows[name].mean(), reference_rows[name].std(ddof=0))
            for name in reference_rows
        ]
    )
    all_examples = Split.from_arrays(encoder.encode_columns(table), prices)
    return Dataset(
        "boston", encoder, Target("MEDV"), all_examples[is_train], all_examples[~is_train]
    )


def _create_digit_dataset(
    name: str, is_fallback: bool, train: Split, validation: Split, test: Split
) -> Dataset:
    encoder, target = (
        ImageEncoder([28, 28, 1], normalize_digits=True),
        Target("digit", list(range(10))),
    )
    return Dataset(name, encoder, target, train, test, validation, is_fallback=is_fallback)


@_record_origin
def load_mnist(offline: bool = False) -> Dataset:
    """Return 55,000 training, 5,000 validation and 10,000 test images of digits."""

    def read_split(prefix: str) -> Split:
        names = f"{prefix}-images-idx3-ubyte.gz", f"{prefix}-labels-idx1-ubyte.gz"
        pixels, labels = (read_idx(downloads.read_file(name, offline), name) for name in names)
        return Split.from_arrays(pixels[..., None], labels.astype(np.int32))

    train = read_split("train")
    return _create_digit_dataset(
        "mnist", False, train=train[5000:], validation=train[:5000], test=read_split("t10k")
    )


def _load_embedded_arrays(name: str) -> Mapping[str, np.ndarray]:
    return np.load(
        io.BytesIO(lzma.decompress((EMBEDDED_DIRECTORY / f"{name}.npz.xz").read_bytes()))
    )


@_record_origin
def load_mnist_fallback() -> Dataset:
    """Return 5,000 MNIST images: per class, 350 training, 50 validation and 100 test images."""
    arrays = _load_embedded_arrays("digits")
    all_examples = Split.from_arrays(arrays["pixels"][..., None], arrays["labels"].astype(np.int32))
    interleaved_indices = all_examples.rows.reshape(
        10, 500
    ).T.ravel()  # The file is sorted by label.
    train, validation, test = (
        all_examples[indices] for indices in np.split(interleaved_indices, [3500, 4000])
    )
    return _create_digit_dataset(
        "mnist-stand-in", True, train=train, validation=validation, test=test
    )


def load_review_texts(offline: bool = False) -> dict[str, str]:
    """Return Pang and Lee's reviews by file name: 1,000 positive, then 1,000 negative."""
    archive = zipfile.ZipFile(io.BytesIO(downloads.read_file("movie_reviews.zip", offline)))
    names = sorted(name for name in archive.namelist() if name.endswith(".txt"))
    return {
        name: archive.read(name).decode()
        for directory in ("/pos/", "/neg/")
        for name in names
        if directory in name
    }


def _create_review_dataset(
    name: str, counts: sparse.csr_array, encoder: TextEncoder, original: bool, is_fallback: bool
) -> Dataset:
    classes: list[ClassName] = ["pos", "neg"] if original else ["neg", "pos"]
    labels = np.repeat([classes.index("pos"), classes.index("neg")], 1000).astype(np.int32)
    all_examples = Split.from_arrays(counts, labels)
    is_test = all_examples.rows % 1000 >= 900  # The files cv900 to cv999.
    target = Target("sentiment", classes)
    return Dataset(
        name,
        encoder,
        target,
        all_examples[~is_test],
        all_examples[is_test],
        is_fallback=is_fallback,
    )


@_record_origin
def load_reviews(original: bool = False, offline: bool = False) -> Dataset:
    """Return word counts of 1,800 training and 200 test reviews. With `original`, 1 is negative."""
    counts, words = count_words(documents := list(load_review_texts(offline).values()))
    encoder = TextEncoder(list(words), documents=documents)
    return _create_review_dataset("reviews", counts, encoder, original, False)


@_record_origin
def load_reviews_fallback(original: bool = False) -> Dataset:
    """Return the same word counts as `load_reviews`, from the embedded archive."""
    arrays = _load_embedded_arrays("reviews")
    words = arrays["words"].tobytes().decode().split()
    offsets = np.cumsum([0, *arrays["lengths"]])
    # Each word's row indices are delta-encoded, which improves compression.
    cumulative_gaps = np.cumsum([0, *arrays["gaps"].tolist()])
    row_indices = cumulative_gaps[1:] - np.repeat(cumulative_gaps[offsets[:-1]], arrays["lengths"])
    counts = sparse.csc_array(
        (arrays["counts"].astype(np.float32), row_indices, offsets), (2000, len(words))
    )
    return _create_review_dataset(
        "reviews-stand-in", counts.tocsr(), TextEncoder(words), original, True
    )


def load_nltk_stop_words(offline: bool = False) -> frozenset[str]:
    """Return the 179 English stop words in the NLTK version that the original used."""
    archive = zipfile.ZipFile(io.BytesIO(downloads.read_file("stopwords.zip", offline)))
    return frozenset(archive.read("stopwords/english").decode().split())


@_record_origin
def load_course_points(offline: bool = False) -> Dataset:
    """Return the twelve points from Harvard's AM 207, in two separate clusters."""
    content = io.BytesIO(downloads.read_file("HW8_data.csv", offline))
    x, y = np.loadtxt(content, delimiter=",", skiprows=1, unpack=True)
    return _create_point_dataset("course-points", x, y, np.float64, False)


@_record_origin
def load_course_points_fallback() -> Dataset:
    """Return twelve generated points with the x values of `load_course_points`."""
    x = np.concatenate([np.linspace(-6, -4, 6), np.linspace(4, 6, 6)])
    y = np.minimum(1.4 * x + 4.9, 1.5) + np.random.default_rng(0).normal(0, 0.5, len(x))
    return _create_point_dataset("course-points-stand-in", x, y, np.float64, True)
