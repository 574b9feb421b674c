"""The original of `softmax`: the MNIST part of "6. Classification, Regression"."""

from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from tf_tutorials.data import Split
from tf_tutorials.graph_era.checks import Check, check_max_error, check_range
from tf_tutorials.graph_era.originals import load_published_values
from tf_tutorials.graph_era.reference import Feeds, Port, ReferenceModel, tf1
from tf_tutorials.lessons import softmax
from tf_tutorials.runs.result import Result

PUBLISHED = load_published_values(__file__)


def build_graph() -> ReferenceModel:
    with tf.Graph().as_default():
        pixels = tf1.placeholder(tf.float32, [None, 784])
        one_hot = tf1.placeholder(tf.float32, [None, 10])
        w, b = tf.Variable(tf.zeros([784, 10])), tf.Variable(tf.zeros([10]))
        probabilities = tf.nn.softmax(pixels @ w + b)
        log_probabilities = tf.math.log(probabilities)  # The loss is NaN once a logit is large.
        loss = -tf.reduce_mean(tf.reduce_sum(one_hot * log_probabilities, axis=1))
        return ReferenceModel(pixels, one_hot, probabilities, loss, learning_rate=0.01)


def create_feeds(split: Split) -> Feeds:
    pixels = split.features.reshape(len(split), -1) * np.float32(1 / 255)
    return pixels, np.eye(10, dtype=np.float32)[split.labels]


def create_port(config: softmax.Config) -> Port:
    model = softmax.Softmax(784, 10)  # Its weights are [classes, pixels].
    return Port(softmax.step, model, config.learning_rate, build_graph(), np.transpose)


def compute_port_loss(
    model: tf.Module, variables: Sequence[tf.Variable], features: tf.Tensor, targets: tf.Tensor
) -> tf.Tensor:
    model.weights, model.bias = tf.transpose(variables[0]), variables[1]
    return softmax.compute_cross_entropy(tf.argmax(targets, 1), model(features))


def check_result(result: Result) -> Iterator[Check]:
    errors = result.history["loss"].to_numpy() - PUBLISHED["cost"]
    yield check_max_error("max error of 25 epoch costs", errors, 0.005)
    accuracy = result.metrics["test_accuracy"]
    yield check_range("test accuracy", PUBLISHED["test_accuracy"], accuracy, 0.912, 0.916)
