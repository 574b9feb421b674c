"""The rules by which `verify` compares a metric with its published value.

An unseeded original is not reproducible, so its rule is a range that contains both the published
value and the port's values over many seeds. docs/lessons.md gives the spread over those seeds.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Check(NamedTuple):
    metric: str
    published: float | None
    actual: float
    rule: str
    passed: bool


def check_range(metric: str, published: float, actual: float, low: float, high: float) -> Check:
    """Check that both `published` and `actual` are in `[low, high]`."""
    passed = low <= actual <= high and low <= published <= high
    return Check(metric, published, actual, f"{low:g} to {high:g}", passed)


def check_close(metric: str, published: float, actual: float, rtol: float = 0.0) -> Check:
    """Check that `actual` is within the relative tolerance `rtol` of `published`."""
    rule = f"within {rtol:g}, relative" if rtol else "equal"
    return Check(metric, published, actual, rule, abs(actual - published) <= rtol * abs(published))


def check_max_error(metric: str, errors: ArrayLike, limit: float) -> Check:
    """Check that no absolute value in `errors` exceeds `limit`."""
    max_error = float(np.max(np.abs(errors)))
    return Check(metric, None, max_error, f"at most {limit:g}", max_error <= limit)
