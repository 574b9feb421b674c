"""A convolutional network: the same digits as in `softmax`, with a tenth of the errors.

Softmax regression has separate weights for each pixel, so it must learn a stroke again at each
position. A convolution applies one small filter at every position. Max pooling then keeps the
largest response in each neighbourhood, which makes the result less sensitive to small shifts.

The softmax original ends by pointing to such a network, at about 99.2%.
"""

import numpy as np
import tensorflow as tf

from tf_tutorials.configs import Convnet as Config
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
    Schedule,
    adapt_components,
    compute_accuracy,
    evaluate_model,
    prepare_data,
    sample_variables,
)
from tf_tutorials.training.hyperparameters import (
    derive_convnet_settings,
)

LABEL_SMOOTHING = 0.1  # The fraction of each label that is spread over all the classes.
WARMUP_FRACTION = 0.15  # The fraction of the steps in which the learning rate rises.


def load_data(config: Config) -> Dataset:
    return builtin.load_with_fallback(config, builtin.load_mnist, builtin.load_mnist_fallback)


class Layer(tf.Module):
    """Weights [..., outputs] and a bias. He initialization keeps the variance through a ReLU."""

    def __init__(self, name: str, shape: list[int], rng: np.random.Generator) -> None:
        super().__init__(name=name)
        initial_weights = rng.normal(0, np.sqrt(2 / np.prod(shape[:-1])), shape).astype(np.float32)
        self.weights = tf.Variable(initial_weights, name=f"{name}/weights")
        self.bias = tf.Variable(np.zeros(shape[-1], np.float32), name=f"{name}/bias")


class Convnet(tf.Module):
    """Two convolutions with pooling, then two dense layers. Shapes in comments are MNIST's."""

    def __init__(
        self, image_shape: list[int], width: int, class_count: int, rng: np.random.Generator
    ) -> None:
        super().__init__()
        # Unpadded convolutions are 1.7 times faster, but would shrink a tiny image to nothing.
        self.is_padded = min(image_shape[:2]) < 20
        self.conv1 = Layer("conv1", [5, 5, image_shape[2], 16], rng)
        self.conv2 = Layer("conv2", [5, 5, 16, 32], rng)
        feature_count = self.extract_features(tf.zeros([1, *image_shape])).shape[1]
        self.dense = Layer("dense", [feature_count, width], rng)
        self.output = Layer("output", [width, class_count], rng)

    def extract_features(self, images: tf.Tensor) -> tf.Tensor:
        maps = images  # [batch, 28, 28, 1] → [batch, 12, 12, 16] → [batch, 4, 4, 32]
        for layer in (self.conv1, self.conv2):
            with tf.name_scope(layer.name):
                if self.is_padded:  # As "SAME" would, but that can be 20 times slower on tiny maps.
                    maps = tf.pad(maps, [[0, 0], [2, 2], [2, 2], [0, 0]])
                maps = tf.nn.conv2d(maps, layer.weights, strides=1, padding="VALID")
                # The bias and the ReLU are monotonic, so they can follow pooling, on fewer values.
                maps = tf.nn.max_pool2d(maps, ksize=2, strides=2, padding="SAME")
                maps = tf.nn.relu(tf.nn.bias_add(maps, layer.bias))
        return tf.reshape(maps, [-1, maps.shape[1:].num_elements()], name="flatten")  # [batch, 512]

    def __call__(self, features: tf.Tensor) -> tf.Tensor:
        hidden = self.extract_features(features)
        with tf.name_scope("dense"):
            hidden = tf.nn.relu(hidden @ self.dense.weights + self.dense.bias)
        with tf.name_scope("output"):
            return hidden @ self.output.weights + self.output.bias  # [batch, classes]


def compute_smoothed_cross_entropy(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """Cross-entropy against smoothed labels, which keeps the logits bounded."""
    class_count = logits.shape[1]
    one_hot = tf.one_hot(labels, class_count)
    smoothed = (1 - LABEL_SMOOTHING) * one_hot + LABEL_SMOOTHING / class_count
    return tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(smoothed, logits))


def create_warmup_schedule(peak: float, total_steps: int) -> Schedule:
    """Return a learning rate that rises linearly to `peak`, and then falls linearly to zero."""

    def compute_learning_rate(step_count: tf.Tensor) -> tf.Tensor:
        progress = (tf.cast(step_count, tf.float32) + 0.5) / total_steps
        return peak * tf.minimum(progress / WARMUP_FRACTION, (1 - progress) / (1 - WARMUP_FRACTION))

    return compute_learning_rate


def step(
    model: Model,
    optimizer: Optimizer,
    features: tf.Tensor,
    labels: tf.Tensor,
    loss: LossFn = compute_smoothed_cross_entropy,
) -> Metrics:
    """Update the weights once. It is softmax's step: the tape handles a model of any depth."""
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
        Config.resolve(config), data, load_data, derive_convnet_settings, derive_for_fallback=True
    )
    with Run(config, data, model=model, loss=loss, optimizer=optimizer) as run:
        image_shape = list(data.train.features.shape[1:])
        model = model or Convnet(image_shape, config.width, len(data.classes), run.rng)
        loss = loss or compute_smoothed_cross_entropy
        schedule = create_warmup_schedule(config.learning_rate, config.count_steps(len(data.train)))
        optimizer = optimizer or SGD(schedule, config.momentum, nesterov=True)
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
            "mistakes": classification.plot_misclassified_images(data, predictions),
        }
        if isinstance(model, Convnet):
            figures["filters"] = classification.plot_filters(model.conv1.weights.numpy())
        return run.finish(model, scores, figures, activation=tf.nn.softmax)
