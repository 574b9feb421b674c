import numpy as np
import pytest
import tensorflow as tf

from tf_tutorials import data
from tf_tutorials.graph_era.originals.softmax import PUBLISHED
from tf_tutorials.lessons import softmax


@pytest.mark.full_data
@pytest.mark.parametrize("preset", [softmax.Config, softmax.Config.original])
def test_train_reaches_published_metrics(preset, device):
    result = softmax.train(preset(device=device))
    assert result.history["loss"].tolist() == pytest.approx(PUBLISHED["cost"], abs=0.005)
    assert 0.912 <= result.metrics["test_accuracy"] <= 0.916
    assert not result.data.is_fallback


@pytest.mark.parametrize("seed", range(2))
def test_fallback_data_gets_original_step_count(seed, device):
    result = softmax.train(softmax.Config(seed=seed, device=device), data.load_mnist_fallback())
    assert result.metrics["test_accuracy"] >= 0.89
    assert len(result.batch_losses) == pytest.approx(25 * 550, abs=35)


def test_cross_entropy_is_finite_for_large_logits():
    logits = tf.Variable([[10_000.0, -10_000.0], [-10_000.0, 10_000.0]])
    with tf.GradientTape() as tape:
        loss = softmax.compute_cross_entropy(tf.constant([1, 1]), logits)
    assert float(loss) == 10_000
    assert np.array_equal(tape.gradient(loss, logits), [[0.5, -0.5], [0, 0]])
