"""The original of `logistic`: Cognitive Class's "Logistic Regression with TensorFlow"."""

from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from tf_tutorials.data import Split
from tf_tutorials.graph_era.checks import Check, check_close, check_range
from tf_tutorials.graph_era.originals import load_published_values
from tf_tutorials.graph_era.reference import Feeds, Port, ReferenceModel, tf1
from tf_tutorials.lessons import logistic
from tf_tutorials.runs.result import Result

PUBLISHED = load_published_values(__file__)


def build_graph(weights: np.ndarray, bias: np.ndarray) -> ReferenceModel:
    with tf.Graph().as_default():
        x = tf1.placeholder(tf.float32, [None, 4])
        one_hot = tf1.placeholder(tf.float32, [None, 3])
        w, b = tf.Variable(weights), tf.Variable(bias)
        outputs = tf.sigmoid(x @ w + b)
        loss = tf.nn.l2_loss(outputs - one_hot)
        # The original's bug: `global_step` is the constant 1, so the learning rate never decays.
        learning_rate = tf1.train.exponential_decay(0.0008, 1, 99, 0.95, staircase=True)
        return ReferenceModel(x, one_hot, outputs, loss, learning_rate)


def create_feeds(split: Split) -> Feeds:
    return split.features, np.eye(3, dtype=np.float32)[split.labels]


def create_port(config: logistic.Config) -> Port:
    model = logistic.Logistic(4, 3, config.start_scale, np.random.default_rng(config.seed))
    reference = build_graph(model.weights.numpy(), model.bias.numpy())
    return Port(logistic.step, model, logistic.create_decay_schedule(config), reference)


def compute_port_loss(
    model: tf.Module, variables: Sequence[tf.Variable], features: tf.Tensor, targets: tf.Tensor
) -> tf.Tensor:
    model.weights, model.bias = variables
    return logistic.compute_squared_error(tf.argmax(targets, 1), model(features))


def check_result(result: Result) -> Iterator[Check]:
    # The original measures after update 690, which is the port's measurement before update 691.
    row = result.history.reindex([PUBLISHED["step"][-1] + 1]).iloc[0]
    yield check_range("cost at step 690", PUBLISHED["cost"][-1], row["loss"], 14.85, 14.93)
    yield check_close("train accuracy", PUBLISHED["train_accuracy"][-1], row["accuracy"], 1e-6)
    yield check_close("test accuracy", PUBLISHED["test_accuracy"], result.metrics["test_accuracy"])
