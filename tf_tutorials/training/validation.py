"""Validation of a custom model, loss or optimizer, for faults that would train without an error.

Each check probes behaviour, so it also finds a fault inside a wrapper or in hand-written code.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import tensorflow as tf

from tf_tutorials.data import Dataset
from tf_tutorials.errors import ConfigError
from tf_tutorials.training.batches import to_model_input
from tf_tutorials.training.models import call_model, get_all_variables, get_trainable_variables
from tf_tutorials.training.optimizers import SGD
from tf_tutorials.training.protocols import Gradient, LossFn, Model, ModelInput, Optimizer
from tf_tutorials.training.tracing import USE_TENSORFLOW_HINT

# The attribute that each component needs, and an example for the error message.
_INTERFACES = {
    "model": ("trainable_variables", "keras.Sequential([...])"),
    "loss": ("__call__", "keras.losses.Huber()"),
    "optimizer": ("apply_gradients", "keras.optimizers.Adam(0.01)"),
}
_RANGE_PROBE_COUNT = 24
# The settings by which a Keras SGD's update differs from learning_rate * gradient.
_KERAS_SGD_MODIFIERS = (
    "momentum",
    "weight_decay",
    "clipnorm",
    "clipvalue",
    "global_clipnorm",
    "gradient_accumulation_steps",
    "ema_overwrite_frequency",
)


def get_component_names(components: Mapping[str, object]) -> dict[str, str]:
    """Return the name of each component that is not None, after checking its interface."""
    names = {}
    for role, component in components.items():
        if component is None:
            continue
        attribute, example = _INTERFACES[role]
        if isinstance(component, type) or not hasattr(component, attribute):
            raise ConfigError(f"{role} must be an object such as {example}; got {component!r}.")
        if role != "loss" and not _is_checkpointable(component):
            raise ConfigError(f"{role} must be a tf.Module or a Keras object; got {component!r}.")
        names[role] = getattr(component, "__name__", type(component).__name__)
    return names


def _is_checkpointable(component: object) -> bool:
    with suppress(ValueError):
        return bool(tf.train.Checkpoint(component=component))
    return False


def validate_model(model: Model, data: Dataset) -> None:
    """Build `model`, and check its variables and the shape and range of its outputs."""
    features = to_model_input(data.train.features[:8])
    try:
        outputs = call_model(model, features)
    except tf.errors.InvalidArgumentError as error:
        raise ConfigError(
            f"The model fails on features of shape {list(features.shape)}: {error.message}"
        ) from error
    # Outputs of shape [batch] would broadcast against targets of shape [batch, 1].
    expected_shape = [features.shape[0], count_outputs(data)]
    if (actual_shape := list(outputs.shape)) != expected_shape:
        raise ConfigError(
            f"The model must return shape [batch, {expected_shape[1]}], but for features of shape "
            f"{list(features.shape)} it returned {actual_shape}."
        )
    if not get_trainable_variables(model):
        raise ConfigError("The model has no trainable variables.")
    if data.classes and (activation := _detect_output_activation(model, features)):
        raise ConfigError(
            f"The model must return logits, but its outputs are bounded: remove its {activation}."
        )


def count_outputs(data: Dataset) -> int:
    """Return one for a regression or a binary text classifier, and otherwise the class count."""
    is_binary_text = data.encoder.kind == "text" and len(data.classes) == 2
    return 1 if is_binary_text else len(data.classes) or 1


def _detect_output_activation(model: Model, features: ModelInput) -> str | None:
    """Return the activation that bounds the outputs, or None if they are logits.

    Logits fall below -1 for some large random weights. The outputs of a sigmoid, softmax, tanh or
    ReLU never do, however the model computes them. A single logit must also exceed 0, which is its
    decision threshold. Every variable is restored afterwards.
    """
    rng, probes = np.random.default_rng(0), []
    initial_values = [(variable, variable.numpy()) for variable in get_all_variables(model)]
    has_negative = has_positive = False
    try:
        for _ in range(_RANGE_PROBE_COUNT):
            for variable in get_trainable_variables(model):
                dtype = tf.as_dtype(variable.dtype).as_numpy_dtype
                variable.assign(rng.uniform(-8, 8, variable.shape).astype(dtype))
            probes.append(outputs := call_model(model, features).numpy())
            has_negative |= bool((outputs < -1.001).any())
            has_positive |= outputs.shape[1] > 1 or bool((outputs > 0).any())
            if has_negative and has_positive:
                return None
    finally:
        for variable, value in initial_values:
            variable.assign(value)
    outputs = np.concatenate(probes)
    # A deep or half-precision model can overflow on these weights.
    if not len(outputs := outputs[np.isfinite(outputs).all(axis=1)]):
        return None
    if has_negative:
        return "log_sigmoid or other final activation"
    if outputs.min() < 0:
        return "tanh or other final activation, or scale normalized outputs beyond [-1, 1]"
    if outputs.shape[1] > 1 and np.allclose(outputs.sum(axis=1), 1, atol=0.01):
        return "softmax"
    return "sigmoid" if outputs.max() <= 1.001 else "relu, softplus or other final activation"


def validate_loss(loss: LossFn, data: Dataset) -> None:
    """Check that `loss` takes the lesson's targets and outputs, and pairs them row by row."""
    if hasattr(loss, "get_config") and loss.get_config().get("from_logits") is False:
        raise ConfigError("The model returns logits: construct the loss with from_logits=True.")
    rng, output_count = np.random.default_rng(0), count_outputs(data)
    row_count = 7 if output_count != 7 else 8  # Distinct from the other axis.
    outputs = tf.constant(rng.uniform(0.05, 0.95, (row_count, output_count)), tf.float32)
    if data.classes:
        targets = tf.range(row_count) % len(data.classes)
    else:
        targets = tf.constant(rng.uniform(0.05, 0.95, (row_count, 1)), tf.float32)

    if (value := _try_loss(loss, targets, outputs)) is None:
        one_hot = tf.one_hot(targets, output_count) if output_count > 1 else None
        if one_hot is not None and _try_loss(loss, one_hot, outputs) is not None:
            raise ConfigError(
                f"The loss expects one-hot labels of shape [batch, {output_count}], but labels are "
                "class indices of shape [batch]. Use keras.losses.SparseCategoricalCrossentropy, "
                "or call tf.one_hot in the loss."
            )
        return  # It may need a real batch. If it fails on that too, training raises its error.
    validate_loss_value(value)
    if _broadcasts_rows(loss, targets, outputs):
        target_shape = "[batch]" if data.classes else "[batch, 1]"
        raise ConfigError(
            "The loss broadcasts to [batch, batch], which pairs every row with every other: its "
            f"targets have shape {target_shape} and its outputs [batch, {output_count}]. Give both "
            "operands one shape, as with outputs[:, 0] or labels[:, None]."
        )
    if data.classes and _expects_probabilities(loss, targets, outputs):
        raise ConfigError(
            "The loss treats outputs as probabilities in (0, 1), but the model returns logits. "
            "Use from_logits=True, or apply the sigmoid or softmax in the loss."
        )


def _try_loss(loss: LossFn, targets: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor | None:
    """Return the loss on a probe batch, or None if it raises."""
    with suppress(Exception):
        return loss(targets, outputs)
    return None


def _broadcasts_rows(loss: LossFn, targets: tf.Tensor, outputs: tf.Tensor) -> bool:
    """Return whether the loss combines shapes [n] and [n, 1], or ignores how rows are paired."""
    row_count, graph = len(targets), None
    with suppress(Exception):  # A loss that runs only eagerly gets the second check alone.
        graph = tf.function(loss, autograph=False).get_concrete_function(targets, outputs).graph
    for operation in graph.get_operations() if graph else ():
        shapes = [tensor.shape for tensor in operation.inputs if tensor.shape.is_fully_defined()]
        is_square = any(tensor.shape == [row_count] * 2 for tensor in operation.outputs)
        if is_square and [row_count] in shapes and [row_count, 1] in shapes:
            return True

    def is_unchanged(other_targets: tf.Tensor) -> bool:
        return bool(np.isclose(loss(other_targets, outputs), value, rtol=1e-6, atol=0))

    value = loss(targets, outputs)
    ignores_order = all(is_unchanged(tf.roll(targets, shift, 0)) for shift in (1, 2, 3))
    return ignores_order and not is_unchanged(tf.zeros_like(targets))


def _expects_probabilities(loss: LossFn, labels: tf.Tensor, probabilities: tf.Tensor) -> bool:
    """Return whether the loss has a gradient in (0, 1), but none towards negative logits."""

    def compute_gradient(outputs: tf.Tensor) -> np.ndarray:
        with tf.GradientTape() as tape:
            tape.watch(outputs)
            value = loss(labels, outputs)
        gradient = tape.gradient(value, outputs)
        if gradient is None or not np.isfinite(value):
            return np.zeros(outputs.shape)
        return tf.convert_to_tensor(gradient).numpy()

    if not compute_gradient(probabilities).any():
        return False
    if probabilities.shape[1] == 1:  # Class 0 must be pushed below the decision threshold of 0.
        return not (compute_gradient(-0.01 * probabilities)[labels == 0] > 0).any()
    return not compute_gradient(-probabilities).any()


def validate_loss_value(value: object) -> None:
    """Check that a loss returned a scalar tensor."""
    if not tf.is_tensor(value):
        raise ConfigError(
            f"The loss must return a tensor; got {type(value).__name__}. {USE_TENSORFLOW_HINT}"
        )
    if (shape := tf.convert_to_tensor(value).shape).rank:
        raise ConfigError(f"The loss must be a scalar; got shape {shape}. Apply tf.reduce_mean.")


def validate_gradients(gradients: Sequence[Gradient]) -> None:
    """Check that the loss depends on at least one variable."""
    if all(gradient is None for gradient in gradients):
        raise ConfigError(
            f"The loss has no gradient for any of the model's variables. {USE_TENSORFLOW_HINT}"
        )


def validate_plain_sgd(optimizer: Optimizer) -> None:
    """Check that an update is `learning_rate * gradient`, as soft thresholding assumes."""
    modifiers = [name for name in _KERAS_SGD_MODIFIERS if getattr(optimizer, name, None)]
    name = type(optimizer).__name__
    if modifiers or not (isinstance(optimizer, SGD) or name == "SGD"):
        actual = f"{name} with {', '.join(modifiers)}" if modifiers else name
        raise ConfigError(f"penalty='lasso' requires plain SGD with momentum=0; got {actual}.")
