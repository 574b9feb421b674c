"""The summaries that every run has: the graph, long curves, figures and hyperparameters."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorboard.plugins.hparams import summary_v2 as hparams

from tf_tutorials.configs import Setting
from tf_tutorials.runs.sweeps import get_swept_settings
from tf_tutorials.training.tracing import trace_function

MAX_CURVE_POINTS = 1000
# HParams opens on the first five settings and metrics in ASCII order, where a capital comes first.
# hparams_config could select them too, but one run's selection would apply to the whole logdir.
SWEEP_PREFIX = "Sweep/"


def create_curve_writer(tag: str, step_count: int) -> Callable[[np.ndarray, int], None]:
    """Return `write(values, first_step)` for a curve of `step_count` steps, thinned evenly.

    The loop is compiled, since an eager `tf.summary.scalar` takes half a millisecond.
    """
    stride = 1 + step_count // (MAX_CURVE_POINTS + 1)

    def write_points(steps: tf.Tensor, values: tf.Tensor) -> None:
        def write_point(index: tf.Tensor) -> list[tf.Tensor]:
            with tf.name_scope(""):  # Otherwise the loop's scope, "while/", prefixes the tag.
                tf.summary.scalar(tag, tf.gather(values, index), step=tf.gather(steps, index))
            return [index + 1]

        tf.while_loop(lambda index: index < tf.size(steps), write_point, [0], parallel_iterations=1)

    signature = tf.TensorSpec([None], tf.int64), tf.TensorSpec([None], tf.float32)
    compiled = trace_function(tf.function(write_points, autograph=False), signature)

    def write_curve(values: np.ndarray, first_step: int) -> None:
        steps = np.arange(first_step + -first_step % stride, len(values), stride)
        compiled(tf.constant(steps, tf.int64), tf.constant(values[steps], tf.float32))

    return write_curve


def write_curve(tag: str, values: np.ndarray) -> None:
    """Write one value for each step, thinned to at most `MAX_CURVE_POINTS`."""
    create_curve_writer(tag, len(values))(values, 0)


def write_graph(function: tf.types.experimental.ConcreteFunction) -> None:
    """Write a step's graph, with its anonymous return values grouped under `outputs`."""
    names = {tensor.op.name: f"outputs/{key}" for key, tensor in _get_outputs(function).items()}
    definition = function.graph.as_graph_def()
    for node in definition.node:
        node.name = names.get(node.name, node.name)
    tf.summary.graph(definition)


def _get_outputs(function: tf.types.experimental.ConcreteFunction) -> dict[str, tf.Tensor]:
    return dict(zip(sorted(function.structured_outputs), function.outputs, strict=True))


def write_image(tag: str, path: Path) -> None:
    tf.summary.image(tag, tf.io.decode_png(path.read_bytes(), channels=3)[None], step=0)


def write_hyperparameters(
    trial_id: str, settings: Mapping[str, Setting], metrics: Mapping[str, object]
) -> None:
    """Write a row of the HParams page: the settings, and the numeric metrics as `final/...`.

    A sweep's settings and validation metrics are repeated under `SWEEP_PREFIX`.
    """
    swept = {SWEEP_PREFIX + name: value for name, value in get_swept_settings().items()}
    hparams.hparams({**settings, **swept}, trial_id=trial_id)
    for name, value in metrics.items():
        if isinstance(value, int | float):
            tf.summary.scalar(f"final/{name}", float(value), step=0)
            if swept and name.startswith("validation_"):
                tf.summary.scalar(SWEEP_PREFIX + name, float(value), step=0)
