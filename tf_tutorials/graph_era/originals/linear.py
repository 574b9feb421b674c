"""The original of `linear`: 1_LinearRegression_160516.ipynb."""

from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from tf_tutorials.data import Split
from tf_tutorials.graph_era.checks import Check, check_max_error, check_range
from tf_tutorials.graph_era.reference import Feeds, Port, ReferenceModel, tf1
from tf_tutorials.lessons import linear
from tf_tutorials.runs.result import Result

# The noise and the initial values are unseeded, so these are one sample from a distribution.
PUBLISHED = {"weight": 0.5021, "bias": 0.1198, "loss": 0.0113}


def build_graph(weight: float, bias: float) -> ReferenceModel:
    with tf.Graph().as_default():
        x, y = tf1.placeholder(tf.float32), tf1.placeholder(tf.float32)
        w, b = tf.Variable(weight), tf.Variable(bias)
        predictions = x * w + b
        loss = tf.reduce_mean(tf.square(y - predictions))
        return ReferenceModel(x, y, predictions, loss, learning_rate=0.005)


def create_feeds(split: Split) -> Feeds:
    return split.features, split.targets


def create_port(config: linear.Config) -> Port:
    model = linear.Line(1, config.start_scale, np.random.default_rng(config.seed))
    reference = build_graph(model.weights.numpy().item(), model.bias.numpy().item())
    return Port(linear.step, model, config.learning_rate, reference)


def compute_port_loss(
    model: tf.Module, variables: Sequence[tf.Variable], features: tf.Tensor, targets: tf.Tensor
) -> tf.Tensor:
    model.weights, model.bias = tf.reshape(variables[0], [1, 1]), variables[1]
    return linear.compute_mean_squared_error(targets, model(features))


def check_result(result: Result) -> Iterator[Check]:
    metrics, train = result.metrics, result.data.train
    yield check_range("weight", PUBLISHED["weight"], metrics["weight"], 0.45, 0.55)
    yield check_range("bias", PUBLISHED["bias"], metrics["bias"], 0.04, 0.16)
    yield check_range("loss", PUBLISHED["loss"], metrics["train_loss"], 0.003, 0.02)
    least_squares = np.polyfit(train.features[:, 0], train.targets[:, 0], 1)
    errors = least_squares - [metrics["weight"], metrics["bias"]]
    yield check_max_error("distance from least squares", errors, 0.03)
