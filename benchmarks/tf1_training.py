"""Trains a TF1 reference model, and writes its lesson's summaries through a `FileWriter`."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from benchmarks.harness import Timer
from tf_tutorials.configs import EpochConfig
from tf_tutorials.graph_era.reference import Feeds, ReferenceModel, tf1
from tf_tutorials.runs.summaries import MAX_CURVE_POINTS


class SummarySpec(NamedTuple):
    """How one lesson's summaries differ from those of the others."""

    # Returns the tensors by tag. It is called while the reference model's graph is the default.
    get_histograms: Callable[[ReferenceModel], Mapping[str, tf.Tensor]]
    loss_tag: str = "loss"
    block_size: int = 1  # Epochs in one iteration of the lesson's outer loop.


def get_named_variables(reference: ReferenceModel, bias_tag: str = "bias") -> dict[str, tf.Tensor]:
    return dict(zip(("weights", bias_tag), reference.variables, strict=True))


def train_reference(
    timer: Timer,
    build_graph: Callable[[], ReferenceModel],
    config: EpochConfig,
    spec: SummarySpec,
    epochs: Iterable[Iterable[Feeds]],
    row_count: int,
    validation_feeds: Feeds | None = None,
) -> tuple[ReferenceModel, float]:
    """Train on `epochs`. Each has `row_count` rows, in batches of equal size.

    Return the model and the last step's loss.
    """
    step_count = config.count_steps(row_count)
    stride = 1 + step_count // (MAX_CURVE_POINTS + 1)
    is_full_batch = step_count == config.epochs
    with _open_writer() as writer, timer.measure():
        reference = build_graph()
        session = reference.session
        with session.graph.as_default():
            metrics = {spec.loss_tag: reference.loss}
            if config.task == "classification":
                metrics["accuracy"] = _build_accuracy(reference)
            validation_summary = _merge_scalars(
                {f"validation_{tag}": tensor for tag, tensor in metrics.items()}
            )
            # A full batch's metrics are the epoch's. Means over several batches have to be fed.
            means = {tag: tf1.placeholder(tf.float32, []) for tag in metrics}
            epoch_scalars = metrics if is_full_batch else means
            epoch_summary = _merge_scalars(
                epoch_scalars | {"learning_rate": reference.learning_rate}
            )
            batch_summary = _merge_scalars({"batch_loss": reference.loss})
            histogram_summary = tf1.summary.merge(
                [tf1.summary.histogram(*item) for item in spec.get_histograms(reference).items()]
            )
        writer.add_graph(session.graph)

        step, step_fetches = 0, [reference.update, *metrics.values()]
        for epoch, batches in enumerate(epochs):
            batch_metrics: list[Sequence[float]] = []
            for feeds in batches:
                if is_full_batch or step % stride == 0:
                    summary_op = epoch_summary if is_full_batch else batch_summary
                    summary, _, *values = reference.run([summary_op, *step_fetches], *feeds)
                    writer.add_summary(summary, step)
                else:
                    _, *values = reference.run(step_fetches, *feeds)
                batch_metrics.append(values)
                step += 1
            if not is_full_batch:
                feed_dict = dict(zip(means.values(), np.mean(batch_metrics, axis=0), strict=True))
                writer.add_summary(session.run(epoch_summary, feed_dict), epoch)
            if validation_feeds and config.is_evaluation_epoch(epoch, spec.block_size):
                writer.add_summary(reference.run(validation_summary, *validation_feeds), epoch)
            if config.is_histogram_epoch(epoch, spec.block_size):
                writer.add_summary(reference.run(histogram_summary, *feeds), epoch)
    return reference, batch_metrics[-1][0]


@contextmanager
def _open_writer() -> Iterator[tf1.summary.FileWriter]:
    """A lesson's `train_seconds` excludes opening and closing its writer, so this is untimed."""
    with tf.Graph().as_default():  # FileWriter cannot be constructed under eager execution.
        writer = tf1.summary.FileWriter(tempfile.mkdtemp(prefix="tf1-logs-", dir="."))
    with closing(writer):
        yield writer


def _build_accuracy(reference: ReferenceModel) -> tf.Tensor:
    is_correct = tf.equal(tf.argmax(reference.outputs, 1), tf.argmax(reference.targets, 1))
    return tf.reduce_mean(tf.cast(is_correct, tf.float32))


def _merge_scalars(scalars: Mapping[str, tf.Tensor]) -> tf.Tensor:
    return tf1.summary.merge([tf1.summary.scalar(tag, value) for tag, value in scalars.items()])
