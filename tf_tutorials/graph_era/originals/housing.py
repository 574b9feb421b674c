"""The original of `housing`: the exercise that ends "6. Classification, Regression"."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import tensorflow as tf

from tf_tutorials.data import Split
from tf_tutorials.graph_era.checks import Check, check_close, check_max_error
from tf_tutorials.graph_era.originals import load_published_values
from tf_tutorials.graph_era.reference import Feeds, Port, ReferenceModel, tf1
from tf_tutorials.lessons import housing
from tf_tutorials.runs.result import Result

PUBLISHED = load_published_values(__file__)


def build_graph(ridge_strength: float = 0.0) -> ReferenceModel:
    with tf.Graph().as_default():
        x = tf1.placeholder(tf.float32, [None, 14])  # The last column is all ones, for the bias.
        prices = tf1.placeholder(tf.float32, [None, 1])
        w = tf.Variable(tf.ones([14, 1]))
        predictions = x @ w
        loss = tf.reduce_mean(tf.square(prices - predictions))
        if ridge_strength:  # Equivalent to tf.contrib.layers.l2_regularizer(ridge_strength).
            loss += ridge_strength * tf.nn.l2_loss(w)
        return ReferenceModel(x, prices, predictions, loss, learning_rate=0.01)


def create_feeds(split: Split) -> Feeds:
    return np.hstack([split.features, np.ones_like(split.targets)]), split.targets


def create_port(config: housing.Config) -> Port:
    model = housing.Regression(13, config.start_scale)
    reference = build_graph(config.strength if config.penalty == "ridge" else 0.0)
    return Port(partial(housing.step, config=config), model, config.learning_rate, reference)


def compute_port_loss(
    model: tf.Module, variables: Sequence[tf.Variable], features: tf.Tensor, targets: tf.Tensor
) -> tf.Tensor:
    model.weights, model.bias = variables[0][:-1], variables[0][-1]
    return housing.compute_mean_squared_error(targets, model(features[:, :-1]))


def check_result(result: Result) -> Iterator[Check]:
    errors = result.history["loss"].to_numpy() / PUBLISHED["cost"] - 1
    yield check_max_error("max relative error of 1,000 costs", errors, 1e-4)
    yield check_close("test loss", PUBLISHED["test_loss"], result.metrics["test_mse"], 1e-4)
