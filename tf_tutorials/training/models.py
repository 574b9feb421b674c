"""Uniform access to a `tf.Module`, a Keras model, or a `tf.Module` that holds Keras layers."""

import inspect
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tf_tutorials.training.protocols import Model, ModelInput

MAX_HISTOGRAM_VALUES = 10_000  # `tf.summary.histogram` allocates 30 floats for each value.


def find_keras_layers(model: Model) -> list[Model]:
    """Return a Keras model itself, or the layers in a `tf.Module`, which does not track them."""
    if not isinstance(model, tf.Module):
        return [model]
    modules = (model, *model.submodules)
    values = tf.nest.flatten([list(vars(module).values()) for module in modules])
    layers = [
        value
        for value in values
        if hasattr(value, "trainable_variables") and not isinstance(value, tf.Module)
    ]
    return list({id(layer): layer for layer in layers}.values())


def get_trainable_variables(model: Model) -> list[tf.Variable]:
    """Return `model.trainable_variables`, plus those of any Keras layers that it holds."""
    owners = (model, *find_keras_layers(model))
    variables = [variable for owner in owners for variable in owner.trainable_variables]
    return list({id(variable): variable for variable in variables}.values())


def get_all_variables(model: Model) -> list[tf.Variable]:
    """Return the trainable variables and the others, such as moving averages."""
    owners = (model, *find_keras_layers(model))
    return [variable for owner in owners for variable in getattr(owner, "variables", ())]


def accepts_training_argument(model: Callable[..., tf.Tensor]) -> bool:
    """Return whether `model(features, training=...)` is a valid call."""
    # Keras accepts it even if `call` does not, and passes it on to the nested layers.
    if not isinstance(model, tf.Module) and hasattr(model, "call"):
        return True
    return "training" in inspect.signature(model).parameters


def sample_values(values: np.ndarray | tf.Variable) -> np.ndarray:
    """Return evenly spaced finite entries of `values`, few enough for a histogram."""
    # An odd stride, so that it does not select the same few columns of a matrix.
    stride = (1 + int(np.prod(values.shape)) // MAX_HISTOGRAM_VALUES) | 1
    sample = np.ravel(values.numpy() if hasattr(values, "numpy") else values)[::stride]
    return sample[np.isfinite(sample)]


def sample_variables(model: Model) -> dict[str, np.ndarray]:
    """Return each trainable variable by a unique name, subsampled for a histogram."""
    samples: dict[str, np.ndarray] = {}
    for variable in get_trainable_variables(model):
        name = getattr(variable, "path", variable.name).removesuffix(":0")
        samples[f"{name}_{len(samples)}" if name in samples else name] = sample_values(variable)
    return samples


def cast_outputs(outputs: tf.Tensor) -> tf.Tensor:
    """Return `outputs` as float32, which those of a mixed-precision layer are not."""
    return tf.cast(outputs, tf.float32)


def call_model(model: Callable[..., tf.Tensor], features: ModelInput) -> tf.Tensor:
    """Return the model's float32 outputs in inference mode."""
    keywords = {"training": False} if accepts_training_argument(model) else {}
    return cast_outputs(model(features, **keywords))
