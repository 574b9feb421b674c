"""The optimizer and session of a TF1 graph, and the pairing of that graph with a lesson."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_tutorials.training.protocols import Schedule, StepFn

tf1 = tf.compat.v1

type Feeds = tuple[np.ndarray, np.ndarray]  # The values of the features and targets placeholders.


class ReferenceModel:
    """Adds gradient descent to the default graph, and opens a session on it."""

    def __init__(
        self,
        features: tf.Tensor,
        targets: tf.Tensor,
        outputs: tf.Tensor,
        loss: tf.Tensor,
        learning_rate: float | tf.Tensor,
    ) -> None:
        self.features, self.targets, self.outputs, self.loss = features, targets, outputs, loss
        self.learning_rate = tf.convert_to_tensor(learning_rate)
        optimizer = tf1.train.GradientDescentOptimizer(learning_rate)
        self.gradients, self.variables = zip(*optimizer.compute_gradients(loss), strict=True)
        self.update = optimizer.apply_gradients(zip(self.gradients, self.variables, strict=True))
        self.session = tf1.Session(config=tf1.ConfigProto(device_count={"GPU": 0}))
        self.session.run(tf1.global_variables_initializer())

    def run(self, fetches: object, features: np.ndarray, targets: np.ndarray) -> Any:
        """Return the values of `fetches`, in the same nested structure."""
        return self.session.run(fetches, feed_dict={self.features: features, self.targets: targets})


class Port(NamedTuple):
    """A lesson's step and model, and a TF1 reference model with the same initial values."""

    step: StepFn
    model: tf.Module  # Has `weights` and `bias`.
    learning_rate: float | Schedule
    reference: ReferenceModel
    # Converts one of the model's variables, or its gradient, to the reference model's layout.
    convert_layout: Callable[[np.ndarray], np.ndarray] = np.asarray
