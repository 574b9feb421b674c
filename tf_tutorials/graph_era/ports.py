"""Compares a lesson with its TF1 reference model, by `lockstep` and by `check_port`."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import partial

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tf_tutorials.configs import Config, EpochConfig
from tf_tutorials.data import Dataset, Split
from tf_tutorials.errors import ConfigError
from tf_tutorials.graph_era.comparison import Comparison, lockstep
from tf_tutorials.graph_era.originals import import_original
from tf_tutorials.graph_era.port_check import check_port
from tf_tutorials.graph_era.reference import Port
from tf_tutorials.graph_era.report import PortReport
from tf_tutorials.lessons import import_lesson
from tf_tutorials.training import SGD
from tf_tutorials.training.batches import to_model_input
from tf_tutorials.training.protocols import Gradient


class _RecordingSGD(SGD):
    """Records the gradients, which a lesson's step does not return."""

    def apply_gradients(
        self, gradients_and_variables: Iterable[tuple[Gradient, tf.Variable]]
    ) -> None:
        pairs = list(gradients_and_variables)
        self.gradients = {variable.ref(): gradient for gradient, variable in pairs}
        super().apply_gradients(pairs)


def has_reference_model(config: Config) -> bool:
    """Return whether the lesson has an original that was written in TensorFlow."""
    has_original = config.original_values is not None
    return has_original and hasattr(import_original(config.lesson), "build_graph")


def compare_with_original(
    config: Config, data: Dataset | None = None, steps: int = 200, **changes: object
) -> Comparison:
    """Run a lesson and its TF1 reference model on the same batches, for `steps` updates.

    `changes`, such as `loss=`, are keyword arguments of the lesson's `step`.
    """
    if not (isinstance(config, EpochConfig) and has_reference_model(config)):
        raise ConfigError(
            f"{config.lesson} has no TF1 reference model: it ports no TensorFlow notebook."
        )
    original = import_original(config.lesson)
    train = (import_lesson(config.lesson).load_data(config) if data is None else data).train
    get_batch = partial(_get_batch, train, config)
    port: Port = original.create_port(config)
    reference, variables = port.reference, [port.model.weights, port.model.bias]
    optimizer = _RecordingSGD(port.learning_rate)
    optimizer.build(variables)

    def run_reference_step(index: int) -> dict[str, ArrayLike]:
        fetches = [reference.loss, reference.learning_rate, reference.gradients, reference.update]
        feeds = original.create_feeds(get_batch(index))
        loss, learning_rate, gradients, _ = reference.run(fetches, *feeds)
        weights = reference.session.run(reference.variables)
        return _collect_quantities(loss, learning_rate, gradients, weights)

    @tf.function(autograph=False)
    def train_step(features: tf.Tensor, targets: tf.Tensor) -> list[tf.Tensor]:
        learning_rate = tf.convert_to_tensor(optimizer.learning_rate)
        metrics = port.step(port.model, optimizer, to_model_input(features), targets, **changes)
        gradients = [optimizer.gradients[variable.ref()] for variable in variables]
        return [metrics["loss"], learning_rate, gradients]

    def convert_layouts(tensors: Sequence[tf.Tensor]) -> list[np.ndarray]:
        return [port.convert_layout(tensor.numpy()) for tensor in tensors]

    def run_port_step(index: int) -> dict[str, ArrayLike]:
        batch = get_batch(index)
        inputs = tf.constant(batch.features), tf.constant(batch.targets)
        loss, learning_rate, gradients = compiled_step(*inputs)
        return _collect_quantities(
            loss, learning_rate, convert_layouts(gradients), convert_layouts(variables)
        )

    with closing(reference.session):  # Entering the session would make its graph the default.
        first_batch = get_batch(0)
        compiled_step = train_step.get_concrete_function(first_batch.features, first_batch.targets)
        return lockstep(run_reference_step, run_port_step, steps)


def check_original_port(config: EpochConfig, data: Dataset, steps: int = 200) -> PortReport:
    """Run `check_port` on a lesson's model, loss and optimizer, and its TF1 reference model."""
    original = import_original(config.lesson)
    port: Port = original.create_port(config)
    reference = port.reference
    batches = (original.create_feeds(_get_batch(data.train, config, i)) for i in range(steps))
    module = tf.Module()  # Holds the weights in the reference model's layout.
    module.weights = [tf.Variable(tf.zeros(each.shape)) for each in reference.variables]
    with closing(reference.session):
        return check_port(
            reference.session,
            reference.update,
            reference.loss,
            ({reference.features: x, reference.targets: y} for x, y in batches),
            model=module,
            optimizer=SGD(port.learning_rate),
            compute_loss=partial(original.compute_port_loss, port.model, module.weights),
        )


def _get_batch(train: Split, config: EpochConfig, index: int) -> Split:
    batch_size = config.batch_size or len(train)
    return train[np.arange(index * batch_size, (index + 1) * batch_size) % len(train)]


def _collect_quantities(
    loss: ArrayLike,
    learning_rate: ArrayLike,
    gradients: Sequence[np.ndarray],
    weights: Sequence[np.ndarray],
) -> dict[str, ArrayLike]:
    """Flatten the gradients and the weights, since a reference may store its bias as a weight."""
    return {
        "loss": loss,
        "learning_rate": learning_rate,
        "gradient": np.concatenate(gradients, axis=None),
        "weight": np.concatenate(weights, axis=None),
    }
