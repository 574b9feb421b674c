import numpy as np
import pytest
import tensorflow as tf

from tf_tutorials.training import SGD, Adam


def run_reference_adam(start, gradients, rate):
    weights, mean, square = start.copy(), 0, 0
    for t, gradient in enumerate(gradients, 1):
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        weights -= rate * mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 1e-8)
    return weights


def test_adam_adds_epsilon_after_bias_correction():
    weight = tf.Variable(0.0)
    Adam(0.1, epsilon=1e-8).apply_gradients([(tf.constant(1e-6), weight)])
    assert float(weight) == pytest.approx(-0.0990, abs=5e-5)


@pytest.mark.parametrize("shape", [(), (4,), (3, 2), (400, 300)])
def test_adam_matches_reference_in_float64(shape):
    start, *gradients = np.random.default_rng(0).normal(size=(30, *shape))
    weights, adam = tf.Variable(start), Adam(0.01)
    update = tf.function(lambda gradient: adam.apply_gradients([(gradient, weights)]))
    for gradient in gradients:
        update(tf.constant(gradient))
    assert weights.numpy() == pytest.approx(run_reference_adam(start, gradients, 0.01), rel=1e-12)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("row", [(), (3,), (2, 2)])
def test_adam_sparse_update_matches_dense_update(row, compiled):
    rng = np.random.default_rng(len(row))
    start, dense = rng.normal(size=(12, *row)), np.zeros((150, 12, *row))
    weights, adam = tf.Variable(start), Adam(0.01)
    adam.build([weights])

    def update(values, rows):
        adam.apply_gradients([(tf.IndexedSlices(values, rows), weights)])

    specs = tf.TensorSpec([None, *row], tf.float64), tf.TensorSpec([None], tf.int64)
    update = tf.function(update, specs) if compiled else update
    for gradient in dense:
        rows = rng.integers(11, size=rng.integers(5))  # Some twice, some never, sometimes none.
        np.add.at(gradient, rows, values := rng.normal(size=(len(rows), *row)))
        update(tf.constant(values), tf.constant(rows))
    assert weights.numpy() == pytest.approx(run_reference_adam(start, dense, 0.01), rel=1e-10)


@pytest.mark.parametrize("first_is_sparse", [False, True])
def test_adam_alternates_sparse_and_dense_gradients_of_large_variable(first_is_sparse):
    start, *gradients = np.random.default_rng(0).normal(size=(7, 400, 300))
    weights, adam = tf.Variable(start), Adam(0.01)
    for index, gradient in enumerate(map(tf.constant, gradients)):
        is_sparse = index % 2 != first_is_sparse
        slices = tf.IndexedSlices(gradient, tf.range(400))
        adam.apply_gradients([(slices if is_sparse else gradient, weights)])
    np.testing.assert_allclose(weights, run_reference_adam(start, gradients, 0.01), atol=1e-12)


@pytest.mark.parametrize("nesterov", [False, True])
def test_sgd_momentum_matches_keras(nesterov):
    start, *gradients = np.random.default_rng(0).normal(size=(20, 3)).astype(np.float32)
    ends = []
    for optimizer_class in SGD, tf.keras.optimizers.SGD:
        optimizer = optimizer_class(0.1, momentum=0.9, nesterov=nesterov)
        ends.append(weights := tf.Variable(start))
        for gradient in gradients:
            optimizer.apply_gradients([(tf.constant(gradient), weights)])
    assert ends[0].numpy() == pytest.approx(ends[1].numpy(), rel=1e-5)


class Trainer(tf.Module):
    def __init__(self, optimizer):
        self.weights, self.optimizer = tf.Variable(tf.ones([4, 2])), optimizer

    def take_step(self, seed):
        values = tf.random.stateless_normal([2, 2], [seed, 0])
        gradient = tf.IndexedSlices(values, [seed % 4, 1], [4, 2])
        self.optimizer.apply_gradients([(gradient, self.weights)])


@pytest.mark.parametrize("state", ["unbuilt", "built", "compiled"])
@pytest.mark.parametrize(
    "create_optimizer",
    [
        lambda: SGD(lambda count: 0.1 / tf.cast(count + 1, tf.float32)),
        lambda: SGD(0.1, momentum=0.9),
        lambda: Adam(0.1),
    ],
    ids=["schedule", "momentum", "adam"],
)
def test_checkpoint_restores_optimizer_state(create_optimizer, state):
    expected, actual = Trainer(create_optimizer()), Trainer(create_optimizer())
    for seed in range(3):
        expected.take_step(seed)
    prefix = tf.train.Checkpoint(trainer=expected).save("checkpoint")
    if state == "built":
        actual.optimizer.build([actual.weights])
    status = tf.train.Checkpoint(trainer=actual).restore(prefix)
    (tf.function(actual.take_step) if state == "compiled" else actual.take_step)(3)
    expected.take_step(3)
    status.assert_consumed()
    assert actual.weights.numpy() == pytest.approx(expected.weights.numpy(), rel=1e-6)
    assert actual.trainable_variables == (actual.weights,)
