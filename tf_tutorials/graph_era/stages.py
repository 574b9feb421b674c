"""Measures the error of a port at each stage of one training step."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tf_tutorials.graph_era.tf1_program import GradientArrays

TOLERANCES = {"loss": 2e-5, "gradients": 1e-4, "update": 2e-3, "state": 2e-3}


class Measurement(NamedTuple):
    stage: str
    variable: str | None
    error: float  # Infinite for NaN, or if only one of the programs has the quantity.
    expected: np.ndarray | None  # TF1's loss or gradient, or the change of its variable.
    actual: np.ndarray | None

    @property
    def passed(self) -> bool:
        return self.error <= TOLERANCES[self.stage]


def compute_norm(array: np.ndarray) -> float:
    # In float64, since the squares of Adam's second moments underflow float32.
    flat = np.asarray(array, np.float64).ravel()
    return float(np.sqrt(np.einsum("i,i", flat, flat)))


def _measure(
    stage: str,
    variable: str | None,
    expected: np.ndarray | None,
    actual: np.ndarray | None,
    floor: float,
) -> Measurement:
    """Measure the difference relative to the norm of `expected` plus `floor`."""
    error = np.inf
    if expected is not None and actual is not None and np.shape(expected) == np.shape(actual):
        with np.errstate(invalid="ignore"):
            error = compute_norm(actual - expected) / (compute_norm(expected) + floor + 1e-30)
    return Measurement(stage, variable, np.inf if np.isnan(error) else error, expected, actual)


def measure_loss(expected: np.ndarray, actual: np.ndarray) -> Measurement:
    # A cross-entropy near zero is a difference of numbers near one, and has their rounding error.
    return _measure("loss", None, np.squeeze(expected), np.squeeze(actual), floor=1e-2)


def _densify(arrays: GradientArrays, shape: tuple[int, ...]) -> np.ndarray:
    if len(arrays) == 1:
        return arrays[0]
    dense = np.zeros(shape, arrays[0].dtype)
    np.add.at(dense, arrays[1], arrays[0])
    return dense


def measure_gradients(
    expected: Mapping[str, GradientArrays],
    actual: Mapping[str, GradientArrays],
    shapes: Mapping[str, tuple[int, ...]],
) -> list[Measurement]:
    dense_expected, dense_actual = (
        {name: _densify(gradients[name], shapes[name]) for name in shapes if name in gradients}
        for gradients in (expected, actual)
    )
    # Some gradients are only rounding error, such as that of a bias before batch normalization.
    floor = 1e-2 * compute_global_norm(dense_expected.values())
    return [
        _measure("gradients", name, dense_expected.get(name), dense_actual.get(name), floor)
        for name in shapes
        if name in expected or name in actual
    ]


def measure_change(
    stage: str,
    name: str,
    before: np.ndarray,
    expected: np.ndarray,
    actual: np.ndarray,
    floor: float = 0.0,
) -> Measurement:
    """Compare two changes of a variable. Each is rounded to the precision of its value."""
    floor += 1e-4 * compute_norm(before)
    dtype = np.promote_types(np.asarray(before).dtype, np.float32)
    changes = (np.subtract(after, before, dtype=dtype) for after in (expected, actual))
    return _measure(stage, name, next(changes), next(changes), floor)


def measure_learning_rate(
    expected: float, actual: float, updates: Sequence[Measurement], variables: Iterable[np.ndarray]
) -> Measurement | None:
    """Return a failure if the rates differ, which small updates can hide within their rounding.

    Rates may differ if the updates show that a scaled gradient compensates for that.
    """
    measurement = _measure("update", None, np.array(expected), np.array(actual), floor=1e-6)
    if measurement.passed:
        return None
    pairs = [(np.asarray(each.expected), np.asarray(each.actual)) for each in updates]
    rounding = 1e-7 * compute_global_norm(variables)
    difference = compute_global_norm(new - old for old, new in pairs)
    predicted = measurement.error * compute_global_norm(old for old, _ in pairs)
    if difference + rounding < predicted / 2:
        return None
    return measurement._replace(variable=updates[0].variable)


def compute_global_norm(arrays: Iterable[np.ndarray]) -> float:
    return float(np.linalg.norm([compute_norm(array) for array in arrays]))
