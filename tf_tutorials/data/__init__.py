"""Built-in data sets, their embedded fallbacks, and custom data sets."""

from tf_tutorials.data.builtin import (
    generate_line,
    load_boston,
    load_course_points,
    load_course_points_fallback,
    load_iris,
    load_mnist,
    load_mnist_fallback,
    load_reviews,
    load_reviews_fallback,
    load_with_fallback,
)
from tf_tutorials.data.custom import from_arrays, load
from tf_tutorials.data.dataset import Dataset, Split
from tf_tutorials.data.images import ImageEncoder
from tf_tutorials.data.tabular.columns import TableEncoder
from tf_tutorials.data.text import TextEncoder

__all__ = [
    "Dataset",
    "ImageEncoder",
    "Split",
    "TableEncoder",
    "TextEncoder",
    "from_arrays",
    "generate_line",
    "load",
    "load_boston",
    "load_course_points",
    "load_course_points_fallback",
    "load_iris",
    "load_mnist",
    "load_mnist_fallback",
    "load_reviews",
    "load_reviews_fallback",
    "load_with_fallback",
]
