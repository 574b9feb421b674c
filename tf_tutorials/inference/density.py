"""The gradient and validation of a log-density, which HMC and variational inference share."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tf_tutorials.errors import ConfigError
from tf_tutorials.training.tracing import USE_TENSORFLOW_HINT

type LogDensity = Callable[[tf.Tensor], tf.Tensor]


def compute_gradient(log_density: LogDensity, position: tf.Tensor) -> tf.Tensor:
    """Return each chain's gradient. Chains are independent, so it is that of their sum."""
    with tf.GradientTape() as tape:
        tape.watch(position)
        value = log_density(position)
    return tape.gradient(value, position)


def validate_start(log_density: LogDensity, start: ArrayLike) -> np.ndarray:
    """Return `start` as floats. Raise ConfigError unless `log_density` is valid there."""
    start = np.asarray(start)
    start = start if start.dtype.kind == "f" else start.astype(np.float32)
    if start.ndim != 2:
        raise ConfigError(f"start must have shape [dimensions, chains]; got {list(start.shape)}.")
    output = log_density(position := tf.constant(start))
    if not tf.is_tensor(output) or compute_gradient(log_density, position) is None:
        raise ConfigError(f"log_density has no gradient. {USE_TENSORFLOW_HINT}")
    values = np.asarray(output)
    if values.shape != start.shape[1:]:
        raise ConfigError(
            f"log_density must return shape {list(start.shape[1:])} for positions of shape "
            f"{list(start.shape)}; got {list(values.shape)}. Sum over axis 0 only."
        )
    if (is_non_finite := ~np.isfinite(values)).any():
        index = is_non_finite.argmax()
        raise ConfigError(
            f"log_density must be finite at start; got {values[index]} for column {index}."
        )
    return start
