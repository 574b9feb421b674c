"""Softmax regression: classify handwritten digits with one weight per pixel and class.

New here are mini-batches, a validation split, and the cross-entropy, which is computed from the
logits: taking the softmax first and then its logarithm gives NaN once a logit is large.

Ported from the workshop notebook "6. Classification, Regression", which follows TensorFlow's
"Deep MNIST for Experts".
"""

import numpy as np
import tensorflow as tf

from tf_tutorials.configs import Softmax as Config
from tf_tutorials.data import Dataset, builtin
from tf_tutorials.plots import classification
from tf_tutorials.plots.curves import plot_training_curves
from tf_tutorials.runs.result import Result
from tf_tutorials.runs.run import Run
from tf_tutorials.training import (
    SGD,
    EpochLoop,
    LossFn,
    Metrics,
    Model,
    Optimizer,
    adapt_components,
    compute_accuracy,
    evaluate_model,
    prepare_data,
    sample_variables,
)
from tf_tutorials.training.hyperparameters import (
    derive_softmax_settings,
)


def load_data(config: Config) -> Dataset:
    return builtin.load_with_fallback(config, builtin.load_mnist, builtin.load_mnist_fallback)


class Softmax(tf.Module):
    """logits = xWᵀ + b. The probabilities are their softmax."""

    def __init__(self, pixel_count: int, class_count: int) -> None:
        super().__init__()
        # [classes, pixels], not the reverse: with the long axis last, a step takes half the time.
        self.weights = tf.Variable(np.zeros((class_count, pixel_count), np.float32), name="weights")
        self.bias = tf.Variable(np.zeros(class_count, np.float32), name="bias")

    def __call__(self, features: tf.Tensor) -> tf.Tensor:
        pixels = tf.reshape(features, [-1, self.weights.shape[1]])  # [batch, pixels]
        return tf.matmul(pixels, self.weights, transpose_b=True) + self.bias  # [batch, classes]


def compute_cross_entropy(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """The mean of −log softmax(logits)[label]."""
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))


def step(
    model: Model,
    optimizer: Optimizer,
    features: tf.Tensor,
    labels: tf.Tensor,
    loss: LossFn = compute_cross_entropy,
) -> Metrics:
    """Update the weights once, on one batch."""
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
    """Train on `data`, or on MNIST."""
    config, data = prepare_data(
        Config.resolve(config), data, load_data, derive_softmax_settings, derive_for_fallback=True
    )
    with Run(config, data, model=model, loss=loss, optimizer=optimizer) as run:
        model = model or Softmax(data.feature_count, len(data.classes))
        loss = loss or compute_cross_entropy
        optimizer = optimizer or SGD(config.learning_rate)
        run.track_checkpoint(tf.train.Checkpoint(model=model, optimizer=optimizer))

        # AutoGraph slows tracing. Only a custom component may have an `if` on a tensor.
        @tf.function(autograph=bool(run.replaced))
        def train_step(features: tf.Tensor, labels: tf.Tensor) -> Metrics:
            return step(model, optimizer, features, labels, loss)

        loop = EpochLoop(train_step, optimizer, config, data, run.rng, run.history)
        run.write_graph(train_step, loop.signature)
        for epoch in run.iterate_epochs():
            metrics = loop.run_epoch(epoch)  # Calls train_step on every batch.
            if config.is_evaluation_epoch(epoch):
                metrics |= run.validate(model, loss, epoch)
            for name, value in metrics.items():
                tf.summary.scalar(name, value, step=epoch)
            if config.is_histogram_epoch(epoch):
                for name, values in sample_variables(model).items():
                    tf.summary.histogram(name, values, step=epoch)

        scores, predictions = evaluate_model(model, data, include_train=False)
        scores = {"train_loss": run.history.final_loss, **scores}
        figures = {
            "curves": plot_training_curves(run.history),
            "confusion": classification.plot_confusion_matrix(data, predictions),
        }
        if isinstance(model, Softmax) and data.encoder.kind == "images":
            figures["weights"] = classification.plot_weight_images(data, model.weights.numpy())
        return run.finish(model, scores, figures, activation=tf.nn.softmax)
