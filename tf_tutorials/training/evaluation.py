"""Scoring a model, in batches so that memory does not grow with the data."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_tutorials.configs import EpochConfig
from tf_tutorials.data import Dataset, Split
from tf_tutorials.data.encoders import Features
from tf_tutorials.training.batches import to_loss_input, to_model_input
from tf_tutorials.training.epochs import EpochLoop
from tf_tutorials.training.models import call_model, get_trainable_variables
from tf_tutorials.training.optimizers import SGD
from tf_tutorials.training.protocols import LossFn, Metrics, Model, ModelInput
from tf_tutorials.training.tracing import trace_function

VALIDATION_BATCH_SIZE = 5000


class Evaluation(NamedTuple):
    scores: dict[str, float]
    predictions: np.ndarray  # For `data.evaluation_split`.


def compute_outputs(
    model: Callable[[ModelInput], tf.Tensor], features: Features, batch_size: int | None = None
) -> np.ndarray:
    """Return the model's outputs for every row. By default a batch is a few megabytes."""
    size = batch_size or (250 if features.ndim > 2 or features.shape[1] > 500 else 16_384)
    batches = (features[start : start + size] for start in range(0, features.shape[0], size))
    return np.concatenate([call_model(model, to_model_input(batch)) for batch in batches])


def predict_labels(logits: tf.Tensor) -> tf.Tensor:
    """Return the most probable class. A single logit is the log-odds of class 1."""
    if logits.shape[1] == 1:
        return tf.cast(logits[:, 0] > 0, tf.int32)
    return tf.argmax(logits, axis=1, output_type=tf.int32)


@tf.autograph.experimental.do_not_convert
def compute_accuracy(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """Return the fraction of rows whose most probable class is their label."""
    with tf.name_scope("accuracy"):
        is_correct = predict_labels(logits) == tf.cast(labels, tf.int32)
        return tf.reduce_mean(tf.cast(is_correct, tf.float32))


def compute_predictions(model: Model, data: Dataset, split: Split | None = None) -> np.ndarray:
    """Return each row's label, or its target in the source's units. `split` defaults to test."""
    outputs = compute_outputs(model, (split or data.evaluation_split[1]).features)
    return predict_labels(outputs).numpy() if data.classes else data.target.unscale(outputs[:, 0])


def create_validator(
    model: Model, loss: LossFn, split: Split, has_classes: bool, can_trace: bool
) -> Callable[[], Metrics]:
    """Return a function that computes the loss and any accuracy on the validation `split`.

    With `can_trace`, a split that fits in one batch is converted once and scored by a graph.
    """
    targets = to_loss_input(split)

    def compute_metrics(outputs: tf.Tensor) -> Metrics:
        metrics = {"validation_loss": loss(targets, outputs)}
        if has_classes:
            metrics["validation_accuracy"] = compute_accuracy(targets, outputs)
        return metrics

    # Only a convolution's feature maps need small batches, each of which costs Python time.
    has_kernels = any(len(variable.shape) > 2 for variable in get_trainable_variables(model))
    if has_kernels or not can_trace or len(split) > VALIDATION_BATCH_SIZE:
        size = None if has_kernels else VALIDATION_BATCH_SIZE
        return lambda: compute_metrics(tf.constant(compute_outputs(model, split.features, size)))
    features = to_model_input(split.features)
    function = tf.function(lambda: compute_metrics(call_model(model, features)), autograph=False)
    return trace_function(function)


def compute_training_loss(model: Model, loss: LossFn, config: EpochConfig, data: Dataset) -> float:
    """Return the mean loss over one epoch's batches, without updating the model."""

    @tf.function
    def evaluate_batch(features: ModelInput, targets: tf.Tensor) -> Metrics:
        return {"loss": tf.reshape(loss(targets, call_model(model, features)), [])}

    loop = EpochLoop(evaluate_batch, SGD(0.0), config, data, np.random.default_rng(config.seed))
    return loop.run_epoch(0)["loss"]


def compute_baseline(data: Dataset, split: Split) -> float:
    """Return the accuracy of the majority training class, or the MSE of the training mean."""
    if data.classes:
        return float(np.mean(split.labels == np.bincount(data.train.labels).argmax()))
    mean = data.target.unscale(data.train.targets).mean()
    return float(np.mean((mean - data.target.unscale(split.targets[:, 0])) ** 2))


def evaluate_model(model: Model, data: Dataset, include_train: bool = True) -> Evaluation:
    """Return the accuracy, or the mean squared error and R², on each split.

    Custom data also gets the baseline. `include_train=False` skips a large training split.
    """
    scores = {}
    last_name, last_split = data.evaluation_split
    for name, split in data.splits.items():
        if name == "train" != last_name and not include_train:
            continue
        predictions = compute_predictions(model, data, split)
        if data.classes:
            scores[f"{name}_accuracy"] = float(np.mean(predictions == split.labels))
        else:
            actual = data.target.unscale(split.targets[:, 0])
            scores[f"{name}_mse"] = float(np.mean((predictions - actual) ** 2))
            if name != "train" and actual.var():
                scores[f"{name}_r2"] = float(1 - scores[f"{name}_mse"] / actual.var())
    if data.is_custom:
        name = "baseline_accuracy" if data.classes else "baseline_mse"
        scores[name] = compute_baseline(data, last_split)
    return Evaluation(scores, predictions)
