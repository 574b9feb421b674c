import numpy as np
import pytest
import tensorflow as tf

from tf_tutorials.errors import ConfigError
from tf_tutorials.graph_era import lockstep


def test_lockstep_reports_first_differing_step_and_quantity():
    def run_old_step(step):
        return {"loss": 1.0, "weight": [100.0, step]}

    def run_new_step(step):
        return {"weight": [100.0, 1.0004 * step], "loss": 1.0 + (step > 5)}

    comparison = lockstep(run_old_step, run_new_step, 10)
    assert not comparison
    assert comparison.first[:3] == (3, "weight", pytest.approx(1.2e-5))
    assert "step 3, in 'weight': 3 became 3.0012" in repr(comparison)
    assert "drift" in repr(comparison) and "check_port" in repr(comparison)
    assert lockstep(run_old_step, run_new_step, 3)
    assert lockstep(run_old_step, run_new_step, 3).largest == pytest.approx(8e-6)


@pytest.mark.parametrize(("old", "new"), [(np.nan, np.nan), (1.0, np.inf), ([1, 1], [[1], [1]])])
def test_lockstep_fails_on_non_finite_values_and_shape_mismatch(old, new):
    assert lockstep(lambda step: {"x": old}, lambda step: {"x": new}, 1).first.size == np.inf


def test_lockstep_detects_difference_in_shared_buffer():
    buffer = np.zeros(2)

    def increment_buffer(step):
        return {"x": np.add(buffer, 1, out=buffer)}

    assert not lockstep(increment_buffer, increment_buffer, 1)


@pytest.mark.parametrize(("old", "new"), [({}, {}), ({"loss": 1}, {"cost": 1})])
def test_lockstep_rejects_empty_or_mismatched_keys(old, new):
    with pytest.raises(ConfigError, match="the same keys"):
        lockstep(lambda step: old, lambda step: new, 1)


def test_lockstep_densifies_sparse_gradients():
    slices = tf.constant([[1.0, 2], [3, 4], [5, 6]]), tf.constant([2, 0, 2]), tf.constant([3, 2])
    dense = [[3, 4], [0, 0], [6, 8]]
    for sparse in tf.IndexedSlices(*slices), tf.sparse.from_dense(dense):
        assert lockstep(lambda step, g=sparse: {"g": g}, lambda step: {"g": dense}, 1)


@pytest.mark.parametrize("returned", [1.0, {"g": None}, {"g": [np.ones(2), np.ones(3)]}])
def test_lockstep_rejects_non_array_quantities(returned):
    with pytest.raises(ConfigError, match=r"dictionary|'g' is"):
        lockstep(lambda step: returned, lambda step: returned, 1)


def create_descent_step(learning_rate, is_reordered=False):
    """Return float32 gradient descent whose updates are under 1e-6 of the largest weight."""
    rng = np.random.default_rng(0)
    features, weights = rng.normal(size=(32, 3)).astype(np.float32), np.float32([100, 1, -2])
    targets = features @ (weights + np.float32([0, 0.07, 0.05]))
    rows = slice(None, None, -1 if is_reordered else 1)

    def run_step(step):
        gradient = features[rows].T @ (features @ weights - targets)[rows] / 32
        weights[:] -= np.float32(learning_rate) * gradient
        return {"weights": weights}

    return run_step


@pytest.mark.parametrize(("learning_rate", "steps"), [(1.05e-3, 200), (0.0, 10)])
def test_lockstep_detects_wrong_learning_rate_below_rtol(learning_rate, steps):
    old_step, new_step = create_descent_step(1e-3), create_descent_step(learning_rate)
    differences = [old_step(i)["weights"] - new_step(i)["weights"] for i in range(steps)]
    assert np.abs(differences).max() < 1e-5 * 100  # The values alone would agree.
    comparison = lockstep(create_descent_step(1e-3), create_descent_step(learning_rate), steps)
    assert not comparison
    assert "of its change" in repr(comparison)


def test_lockstep_accepts_rounding_differences_in_small_updates():
    assert lockstep(create_descent_step(1e-3), create_descent_step(1e-3, is_reordered=True), 200)


def test_lockstep_accepts_shape_that_varies_by_step():
    assert lockstep(lambda i: {"x": np.ones(3 - i)}, lambda i: {"x": np.ones(3 - i)}, 4)
