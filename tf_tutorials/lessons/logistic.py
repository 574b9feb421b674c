"""Logistic regression: predict an iris's species from four measurements.

Each class has its own sigmoid output, and the loss is half the sum of their squared errors. The
learning rate decays on a schedule, training stops early once the cost stops changing, and
TensorBoard gets five summaries: cost, accuracy, weights, biases and output.

Ported from Cognitive Class's "Logistic Regression with TensorFlow" (ML0120EN), by Saeed
Aghabozorgi, Walter Gomes de Amorim Junior and Victor Barros Costa.
"""

import numpy as np
import tensorflow as tf

from tf_tutorials.analysis.decision_regions import compute_decision_regions
from tf_tutorials.configs import Logistic as Config
from tf_tutorials.data import Dataset, builtin
from tf_tutorials.plots import classification
from tf_tutorials.plots.curves import plot_training_curves
from tf_tutorials.plots.style import get_sample_slice
from tf_tutorials.runs.result import Result
from tf_tutorials.runs.run import Run
from tf_tutorials.training import (
    SGD,
    EpochLoop,
    LossFn,
    Metrics,
    Model,
    Optimizer,
    Schedule,
    adapt_components,
    compute_accuracy,
    compute_outputs,
    evaluate_model,
    prepare_data,
    sample_variables,
)
from tf_tutorials.training.hyperparameters import (
    derive_logistic_settings,
)

BLOCK_SIZE = 10  # Epochs between tests for early stopping. On Iris, an epoch is one small step.


def load_data(config: Config) -> Dataset:
    return builtin.load_iris(original=config.preset == "original")


class Logistic(tf.Module):
    """logits = xW + b. The outputs are their sigmoids."""

    def __init__(
        self, feature_count: int, class_count: int, initial_scale: float, rng: np.random.Generator
    ) -> None:
        super().__init__()
        values = rng.normal(0, initial_scale, (feature_count + 1, class_count)).astype(np.float32)
        self.weights = tf.Variable(values[:-1], name="weights")  # [features, classes]
        self.bias = tf.Variable(values[-1], name="biases")

    def __call__(self, features: tf.Tensor) -> tf.Tensor:
        return features @ self.weights + self.bias  # [batch, classes]


def compute_squared_error(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """½ Σ (σ(logits) − one-hot labels)². It is a sum, so its gradient grows with the batch."""
    return tf.nn.l2_loss(tf.sigmoid(logits) - tf.one_hot(labels, logits.shape[1]))


def create_decay_schedule(config: Config) -> Schedule:
    """Return staircase exponential decay. The optimizer calls it with its own step count."""

    def compute_learning_rate(step_count: tf.Tensor) -> tf.Tensor:
        decay_count = tf.cast(step_count // config.decay_steps, tf.float32)
        return config.learning_rate * config.decay_rate**decay_count

    return compute_learning_rate


def step(
    model: Model,
    optimizer: Optimizer,
    features: tf.Tensor,
    labels: tf.Tensor,
    loss: LossFn = compute_squared_error,
) -> Metrics:
    """Update the weights once. The returned metrics are from before the update."""
    # For a custom or Keras model, this passes training=True and adds its regularizers to the loss.
    model, optimizer, loss = adapt_components(model, optimizer, loss)
    with tf.GradientTape() as tape:
        with tf.name_scope("model"):
            logits = model(features)
        with tf.name_scope("loss"):
            loss_value = loss(labels, logits)
    with tf.name_scope("gradients"):
        gradients = tape.gradient(loss_value, model.trainable_variables)
    with tf.name_scope("optimizer"):
        optimizer.apply_gradients(zip(gradients, model.trainable_variables, strict=True))
    return {"loss": loss_value, "accuracy": compute_accuracy(labels, logits)}


def train(
    config: Config | None = None,
    data: Dataset | None = None,
    *,
    model: Model | None = None,
    loss: LossFn | None = None,
    optimizer: Optimizer | None = None,
) -> Result:
    """Train on `data`, or on Iris."""
    config, data = prepare_data(Config.resolve(config), data, load_data, derive_logistic_settings)
    with Run(config, data, model=model, loss=loss, optimizer=optimizer) as run:
        class_count = len(data.classes)
        model = model or Logistic(data.feature_count, class_count, config.start_scale, run.rng)
        loss = loss or compute_squared_error
        optimizer = optimizer or SGD(create_decay_schedule(config))
        last_cost = tf.Variable(np.inf, dtype=tf.float64)  # A variable, to be checkpointed.
        checkpoint = tf.train.Checkpoint(model=model, optimizer=optimizer, last_cost=last_cost)
        run.track_checkpoint(checkpoint)
        sample_features = data.train.features[get_sample_slice(len(data.train))]

        # AutoGraph converts Python's `if` and `for` on tensors. It takes longer than this training,
        # so it is on only if the user replaced a component, which may need it.
        @tf.function(autograph=bool(run.replaced))
        def train_step(features: tf.Tensor, labels: tf.Tensor) -> Metrics:
            return step(model, optimizer, features, labels, loss)

        scalar, vector = tf.TensorSpec([], tf.int64), tf.TensorSpec([None], tf.float32)

        # An eager summary takes longer than a step on Iris, so this loop is compiled too.
        @tf.function(input_signature=[scalar, vector, vector, vector])
        def write_scalars(
            first_epoch: tf.Tensor, loss: tf.Tensor, accuracy: tf.Tensor, learning_rate: tf.Tensor
        ) -> None:
            for index in tf.range(len(loss), dtype=tf.int64):
                epoch = first_epoch + index
                with tf.name_scope(""):  # Otherwise the loop's scope, "while/", prefixes each tag.
                    tf.summary.scalar("cost", loss[index], step=epoch)
                    tf.summary.scalar("accuracy", accuracy[index], step=epoch)
                    tf.summary.scalar("learning_rate", learning_rate[index], step=epoch)

        loop = EpochLoop(train_step, optimizer, config, data, run.rng, run.history)
        run.write_graph(train_step, loop.signature)
        run.trace(write_scalars)
        for epochs in run.iterate_blocks(BLOCK_SIZE):
            metrics = loop.run_epochs(epochs)  # Calls train_step on every batch of these epochs.
            write_scalars(epochs[0], **metrics)
            epoch, cost = epochs[-1], metrics["loss"][-1]
            has_converged = abs(cost - last_cost.numpy()) < config.tolerance
            last_cost.assign(cost)
            if has_converged or config.is_evaluation_epoch(epoch, BLOCK_SIZE):
                for name, value in run.validate(model, loss, epoch).items():
                    tf.summary.scalar(name, value, step=epoch)
            if has_converged or config.is_histogram_epoch(epoch, BLOCK_SIZE):
                for name, values in sample_variables(model).items():  # "weights" and "biases".
                    tf.summary.histogram(name, values, step=epoch)
                outputs = tf.sigmoid(compute_outputs(model, sample_features))
                tf.summary.histogram("output", outputs, step=epoch)
            if has_converged:
                break

        logits = tf.constant(compute_outputs(model, data.train.features))
        scores = {
            "train_loss": float(loss(tf.constant(data.train.labels), logits)),
            **evaluate_model(model, data).scores,
            "final_learning_rate": run.history.to_frame()["learning_rate"].iloc[-1],
        }
        regions = compute_decision_regions(model, data)
        figures = {
            "curves": plot_training_curves(run.history),
            "regions": classification.plot_decision_regions(data, regions),
        }
        return run.finish(model, scores, figures, activation=tf.sigmoid)
