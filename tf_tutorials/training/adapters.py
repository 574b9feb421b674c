"""Wrappers that let a lesson's plain TensorFlow step train Keras's objects and custom ones."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import tensorflow as tf

from tf_tutorials.training import models
from tf_tutorials.training.protocols import Gradient, LossFn, Model, ModelInput, Optimizer
from tf_tutorials.training.validation import validate_gradients, validate_loss_value


@tf.autograph.experimental.do_not_convert
def adapt_components(
    model: Model, optimizer: Optimizer, loss: LossFn
) -> tuple[Model, Optimizer, LossFn]:
    """Return the components with the behaviour that a step expects. Built-in ones are unchanged."""
    has_builtin_model = type(model).__module__.startswith("tf_tutorials.")
    has_builtin_loss = getattr(loss, "__module__", "").startswith("tf_tutorials.")
    return (
        model if has_builtin_model else _TrainingModel(model),
        _CheckedOptimizer(optimizer),
        loss if has_builtin_loss and has_builtin_model else _RegularizedLoss(loss, model),
    )


class _TrainingModel:
    """Calls a model with dropout and batch normalization in training mode."""

    def __init__(self, model: Model) -> None:
        self._model = model
        call: Callable[..., tf.Tensor] = model
        self._call = call
        if models.accepts_training_argument(model):
            self._call = partial(call, training=True)
        elif layers := models.find_keras_layers(model):
            self._call = partial(_wrap_in_keras_layer(model, layers), training=True)

    @property
    def trainable_variables(self) -> Sequence[tf.Variable]:
        return models.get_trainable_variables(self._model)

    def __call__(self, features: ModelInput) -> tf.Tensor:
        return models.cast_outputs(self._call(features))


def _wrap_in_keras_layer(module: Model, layers: list[Model]) -> Callable[..., tf.Tensor]:
    """Return a layer that calls `module`. Keras passes its `training` on to the nested layers."""

    class ModuleLayer(tf.keras.layers.Layer):
        def __init__(self) -> None:
            super().__init__(autocast=False, name="module")
            self.nested_layers = layers  # Tracked, so that each call clears their losses.

        def call(self, features: ModelInput, training: bool = False) -> tf.Tensor:
            return module(features)

        def build(self, input_shape: object) -> None:
            """Do nothing. By default, Keras would call the module an extra time to build it."""

    return ModuleLayer()


class _RegularizedLoss:
    """Adds the penalties of Keras's regularizers, from the model's last call, to a loss."""

    def __init__(self, loss: LossFn, model: Model) -> None:
        self._loss, self._model = loss, model

    def __call__(self, targets: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
        return self._add_penalties(self._loss(targets, outputs))

    @tf.autograph.experimental.do_not_convert
    def _add_penalties(self, value: tf.Tensor) -> tf.Tensor:
        validate_loss_value(value)
        # `tf.py_function` returns a tensor of unknown shape.
        value = value if value.shape.rank == 0 else tf.ensure_shape(value, [])
        layers = models.find_keras_layers(self._model)
        penalties = [penalty for layer in layers for penalty in getattr(layer, "losses", [])]
        return sum(map(models.cast_outputs, penalties), models.cast_outputs(value))


class _CheckedOptimizer:
    """Rejects a loss without gradients, and applies a Keras optimizer's loss scale."""

    def __init__(self, optimizer: Optimizer) -> None:
        self._optimizer = optimizer

    @property
    def learning_rate(self) -> float | tf.Tensor:
        return self._optimizer.learning_rate

    @tf.autograph.experimental.do_not_convert
    def apply_gradients(self, pairs: Iterable[tuple[Gradient, tf.Variable]]) -> None:
        gradients, variables = zip(*pairs, strict=True)
        validate_gradients(gradients)
        if scale_loss := getattr(self._optimizer, "scale_loss", None):
            # Keras divides the gradients by a scale that it expects the loss to have had.
            scale = scale_loss(1.0)
            if tf.is_tensor(scale) or scale != 1.0:
                gradients = tuple(_scale_gradient(gradient, scale) for gradient in gradients)
        self._optimizer.apply_gradients(zip(gradients, variables, strict=True))


def _scale_gradient(gradient: Gradient, scale: float | tf.Tensor) -> Gradient:
    if gradient is None:
        return None
    return tf.convert_to_tensor(gradient) * tf.cast(scale, gradient.dtype)
