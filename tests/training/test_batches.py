import numpy as np
import pytest
import tensorflow as tf
from scipy import sparse

from tf_tutorials.configs import Linear
from tf_tutorials.data import Split
from tf_tutorials.training.batches import Batches, to_model_input
from tf_tutorials.training.sparse import csr_matmul, sparse_matmul


def create_documents(seed):
    """Sparse rows, of which the first, the last and some others are empty."""
    rng = np.random.default_rng(seed)
    dense = rng.random((23, 9), np.float32) * (rng.random((23, 9)) < 0.2)
    dense[[0, -1]] = 0
    return dense


@pytest.mark.parametrize("matmul", [sparse_matmul, csr_matmul])
@pytest.mark.parametrize("seed", range(3))
def test_sparse_matmul_matches_dense_value_and_gradient(seed, matmul):
    dense, weights = (
        create_documents(seed),
        tf.Variable(tf.random.stateless_normal((9, 4), (seed, 0))),
    )
    with tf.GradientTape(persistent=True) as tape:
        actual = matmul(to_model_input(sparse.csr_array(dense)), weights)
        expected = tf.matmul(dense, weights)
        losses = [tf.reduce_sum(tf.sin(product)) for product in (actual, expected)]
    gradients = [tf.convert_to_tensor(tape.gradient(loss, weights)).numpy() for loss in losses]
    assert actual.numpy() == pytest.approx(expected.numpy(), abs=1e-6)
    assert gradients[0] == pytest.approx(gradients[1], abs=1e-6)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("size", [1, 5, 22])
def test_batches_serve_each_row_once_per_epoch(layout, size):
    dense, served = create_documents(size), []
    config, split = (
        Linear(batch_size=size, shuffle=True),
        Split.from_arrays(layout(dense), np.arange(23)),
    )
    batches = Batches(split, config, np.random.default_rng(0))

    def step(features, rows):
        features = features if layout is np.asarray else tf.sparse.to_dense(features)
        assert np.array_equal(features, dense[rows])
        served.extend(rows.numpy())

    bound_step = batches.bind_step(step, static_shapes=False)
    for step_count in 3, 2 * len(batches.sizes) - 3:
        for inputs in zip(*batches.get_batch_indices(step_count), strict=True):
            bound_step(*map(tf.constant, inputs))
    assert sorted(served[:23]) == sorted(served[23:]) == list(range(23))
    assert served[:23] != served[23:]


@pytest.mark.parametrize("size", [0, 1, 7, 1500])
@pytest.mark.parametrize("first_step", [0, 1, 2])
def test_iterate_stacks_continues_from_first_step(size, first_step):
    rows = np.arange(2100)
    split, config = Split.from_arrays(rows[:, None], rows), Linear(batch_size=size, shuffle=True)
    batches, actual = Batches(split, config, np.random.default_rng(0), first_step), []
    for epoch in range(3):
        for features, targets in batches.iterate_stacks(epoch):
            assert np.array_equal(features[..., 0], targets)
            actual += targets.numpy().tolist()
    rng, size = np.random.default_rng(0), size or 2100
    orders = [rng.permutation(rows) if size < 2100 else rows for _ in range(3)]
    expected = [order[i : i + size].tolist() for order in orders for i in range(0, 2100, size)]
    assert actual == expected[first_step:]
