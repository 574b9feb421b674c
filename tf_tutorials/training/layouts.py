"""A second memory layout for the Bayesian network, which is faster when it is tiny."""

from collections.abc import Callable, Sequence

import tensorflow as tf

MAX_COPIES_LAST_POINTS, MAX_COPIES_LAST_WEIGHTS = 32, 160


def prefers_copies_last(weights: tf.Tensor, features: tf.Tensor) -> bool:
    """Return whether the layers are too small for matrix products to repay their overhead."""
    point_count = features.shape[0] or MAX_COPIES_LAST_POINTS + 1  # None if it is not static.
    return point_count <= MAX_COPIES_LAST_POINTS and weights.shape[0] <= MAX_COPIES_LAST_WEIGHTS


def apply_copies_last(
    parts: Sequence[tf.Tensor], inputs: tf.Tensor, activation: Callable[[tf.Tensor], tf.Tensor]
) -> tf.Tensor:
    """Return `[points, copies]` from `inputs` `[inputs, points]`, with vector lanes over copies.

    `parts` are each layer's flattened matrix and its bias, `[elements, copies]`.
    """
    units = inputs[..., None]
    for layer, (matrix, bias) in enumerate(zip(parts[::2], parts[1::2], strict=True)):
        matrix = tf.reshape(matrix, [bias.shape[0], units.shape[0], 1, -1])
        units = tf.reduce_sum(matrix * (activation(units) if layer else units), axis=1)
        units += bias[:, None]
    return units[0]
