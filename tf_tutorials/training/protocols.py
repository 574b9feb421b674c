"""The interfaces of a model, a loss and an optimizer. Keras's objects satisfy them too."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

import numpy as np
import tensorflow as tf

type ModelInput = tf.Tensor | tf.SparseTensor
type Gradient = tf.Tensor | tf.IndexedSlices | None
type Metrics = dict[str, tf.Tensor]  # What a step returns, by name.
type StepFn = Callable[..., Metrics]
type StepOutputs = dict[str, np.ndarray]  # The metrics of consecutive steps, stacked on axis 0.
type Schedule = Callable[[tf.Tensor], tf.Tensor]  # From the step count to the learning rate.


class Model(Protocol):
    """A `tf.Module` or a Keras model that maps a batch of features to `[batch, outputs]`."""

    @property
    def trainable_variables(self) -> Sequence[tf.Variable]: ...

    def __call__(self, features: ModelInput, /) -> tf.Tensor: ...


class LossFn(Protocol):
    """Maps a batch's labels or targets, and the model's outputs, to a scalar."""

    def __call__(self, targets: tf.Tensor, outputs: tf.Tensor, /) -> tf.Tensor: ...


class Optimizer(Protocol):
    @property
    def learning_rate(self) -> float | tf.Tensor:
        """The learning rate of the next update."""

    def apply_gradients(self, pairs: Iterable[tuple[Gradient, tf.Variable]], /) -> None:
        """Update each variable from its gradient."""
