"""Sentiment: classify film reviews as positive or negative, by a bag of words and a hidden layer.

A review uses about one word in a hundred of the vocabulary, so its features are a
`tf.SparseTensor`, and the first layer reads only the rows of the words that occur. Cleaning, the
vocabulary and the scorings are in `tf_tutorials.data.text`.

Ported from the PyTorch notebook "Sentiment Analysis using Bag of Words model".
"""

from functools import partial

import numpy as np
import tensorflow as tf

from tf_tutorials.analysis.cross_validation import compute_standard_error, cross_validate
from tf_tutorials.analysis.word_attribution import compute_word_effects
from tf_tutorials.configs import Sentiment as Config
from tf_tutorials.data import Dataset, builtin
from tf_tutorials.errors import ConfigError
from tf_tutorials.plots import classification
from tf_tutorials.plots.curves import plot_training_curves
from tf_tutorials.runs.result import Result
from tf_tutorials.runs.run import Run
from tf_tutorials.training import (
    Adam,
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
from tf_tutorials.training.hyperparameters import derive_text_settings
from tf_tutorials.training.preparation import vectorize_documents
from tf_tutorials.training.sparse import select_sparse_matmul
from tf_tutorials.training.validation import count_outputs


def load_data(config: Config) -> Dataset:
    load_reviews = partial(builtin.load_reviews, original=config.preset == "original")
    return builtin.load_with_fallback(config, load_reviews, builtin.load_reviews_fallback)


class Network(tf.Module):
    """logits = relu(xW₁ + b₁)W₂ + b₂: one for two classes, and otherwise one for each class."""

    def __init__(self, config: Config, data: Dataset, rng: np.random.Generator) -> None:
        super().__init__()
        word_count, width, logit_count = data.feature_count, config.width, count_outputs(data)
        self.sparse_matmul = select_sparse_matmul(data.train, config.batch_size)

        def create_variable(name: str, fan_in: int, *shape: int) -> tf.Variable:
            """Uniform within ±1/√fan_in, as PyTorch initializes a layer."""
            return tf.Variable((2 * rng.random(shape, np.float32) - 1) / fan_in**0.5, name=name)

        self.hidden_weights = create_variable("hidden_weights", word_count, word_count, width)
        self.hidden_bias = create_variable("hidden_bias", word_count, width)
        self.output_weights = create_variable("output_weights", width, width, logit_count)
        self.output_bias = create_variable("output_bias", width, logit_count)

    def __call__(self, features: tf.SparseTensor) -> tf.Tensor:
        hidden = tf.nn.relu(self.sparse_matmul(features, self.hidden_weights) + self.hidden_bias)
        return hidden @ self.output_weights + self.output_bias  # [batch, logit_count]


def compute_binary_cross_entropy(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """The mean of −log σ(logit) for class 1, and of −log(1 − σ(logit)) for class 0."""
    probabilities = tf.cast(labels, logits.dtype)
    return tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(probabilities, logits[:, 0]))


def compute_cross_entropy(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """The mean of −log p(label), where p is the sigmoid of one logit or the softmax of several."""
    if logits.shape[1] == 1:
        return compute_binary_cross_entropy(labels, logits)
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))


def step(
    model: Model,
    optimizer: Optimizer,
    features: tf.SparseTensor,
    labels: tf.Tensor,
    loss: LossFn = compute_cross_entropy,
) -> Metrics:
    """Update the weights once. Adam also moves those of words that are not in this batch."""
    model, optimizer, loss = adapt_components(model, optimizer, loss)  # Keras's objects work too.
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
    """Train on `data`, or on Pang and Lee's reviews."""
    config, data = prepare_data(
        Config.resolve(config), data, load_data, derive_text_settings, encode=vectorize_documents
    )
    if config.folds and (model or optimizer):
        raise ConfigError("Each fold needs a new model and optimizer: pass neither with folds.")
    with Run(config, data, model=model, loss=loss, optimizer=optimizer) as run:
        model = model or Network(config, data, run.rng)
        loss = loss or compute_cross_entropy
        optimizer = optimizer or Adam(config.learning_rate)
        run.track_checkpoint(tf.train.Checkpoint(model=model, optimizer=optimizer))

        # AutoGraph takes 0.3 s here. Only a custom component may have an `if` on a tensor.
        @tf.function(autograph=bool(run.replaced))
        def train_step(features: tf.SparseTensor, labels: tf.Tensor) -> Metrics:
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

        scores, predictions = evaluate_model(model, data)
        scores = {"train_loss": run.history.final_loss, **scores}
        scores |= {**compute_standard_error(scores, data), "vocabulary_size": data.feature_count}
        if config.folds:
            scores |= cross_validate(config, data, partial(train_fold, config, loss, run.rng))
        figures = {
            "curves": plot_training_curves(run.history),
            "confusion": classification.plot_confusion_matrix(data, predictions),
            "words": classification.plot_word_effects(data, compute_word_effects(model, data)),
        }
        activation = tf.sigmoid if count_outputs(data) == 1 else tf.nn.softmax
        return run.finish(model, scores, figures, activation)


def train_fold(config: Config, loss: LossFn, rng: np.random.Generator, fold: Dataset) -> Network:
    """Train a new network on one fold of cross-validation, without logs."""
    model, optimizer = Network(config, fold, rng), Adam(config.learning_rate)
    optimizer.build(model.trainable_variables)
    train_step = tf.function(
        lambda features, labels: step(model, optimizer, features, labels, loss)
    )
    EpochLoop(train_step, optimizer, config, fold, rng).run_all_epochs()
    return model
