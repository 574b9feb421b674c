"""Exporting a model as a SavedModel over numeric features."""

import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import tensorflow as tf

from tf_tutorials.console import print_notice
from tf_tutorials.data import Dataset
from tf_tutorials.runs.directory import translate_write_errors
from tf_tutorials.training.batches import to_model_input
from tf_tutorials.training.models import call_model
from tf_tutorials.training.protocols import Model, ModelInput
from tf_tutorials.training.tracing import list_nodes, trace_function

type Activation = Callable[[tf.Tensor], tf.Tensor]


def export_model(model: Model, activation: Activation, data: Dataset, path: Path) -> None:
    """Save `activation(model(features))` as the function `serve`."""

    def serve(features: ModelInput) -> tf.Tensor:
        return activation(call_model(model, features))

    example = to_model_input(data.train.features[:1])
    spec_class = tf.SparseTensorSpec if isinstance(example, tf.SparseTensor) else tf.TensorSpec
    signature = [spec_class([None, *example.shape[1:]], example.dtype)]
    shutil.rmtree(path, ignore_errors=True)  # A killed run may have left part of an export.
    module = tf.Module()
    try:
        try:  # AutoGraph is slow, and only Python control flow on tensors needs it.
            traced = trace_function(function := tf.function(serve, signature, autograph=False))
        except tf.errors.OperatorNotAllowedInGraphError:
            traced = trace_function(function := tf.function(serve, signature))
        if any("PyFunc" in node.op for node in list_nodes(traced.graph)):
            raise TypeError("it calls Python")
        module.serve, module.captured_variables = function, list(traced.variables)
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        # Named signatures would be traced twice more, and cannot take a SparseTensor.
        with _suppress_info_logs(), translate_write_errors(path.parent):
            tf.saved_model.save(module, str(path), signatures={}, options=options)
    except (TypeError, AttributeError, ValueError, NotImplementedError, AssertionError) as error:
        # A custom model may run only eagerly. The run's metrics and logs are still kept.
        print_notice(f"The model was not saved: it cannot run as a graph: {error}".splitlines()[0])


@contextmanager
def _suppress_info_logs() -> Iterator[None]:
    """In Jupyter, saving would log the directory's path in red."""

    def is_above_info(record: logging.LogRecord) -> bool:
        return record.levelno > logging.INFO

    tf.get_logger().addFilter(is_above_info)
    try:
        yield
    finally:
        tf.get_logger().removeFilter(is_above_info)
