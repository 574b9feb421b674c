import numpy as np
import pytest
import tensorflow as tf

from tf_tutorials.lessons import logistic
from tf_tutorials.training import SGD


@pytest.mark.parametrize("seed", range(4))
def test_original_reaches_published_metrics(seed, device):
    result = logistic.train(logistic.Config.original(seed=seed, device=device))
    # Row 691 is measured before update 691, which is after update 690.
    assert 14.85 <= result.history.loc[691, "loss"] <= 14.93
    assert result.metrics["test_accuracy"] == 0.9
    assert result.history["learning_rate"].nunique() == 1
    assert (len(result.data.train), len(result.data.test)) == (99, 50)


@pytest.mark.parametrize("seed", range(4))
def test_default_accuracy_reaches_090(seed, device):
    result = logistic.train(logistic.Config(seed=seed, device=device))
    assert result.metrics["test_accuracy"] >= 45 / 50
    assert (len(result.data.train), len(result.data.test)) == (100, 50)


def test_train_writes_five_summaries_and_decayed_learning_rate(logs):
    result = logistic.train()
    written = logs(result.run_dir)
    assert {"cost", "accuracy", "learning_rate"} <= written.tags("scalars")
    assert written.tags("histograms") == {"weights", "biases", "output"}
    rates = written.values("learning_rate")
    assert list(rates) == list(range(700))
    assert list(rates.values()) == pytest.approx(0.0008 * 0.95 ** (np.arange(700) // 100))
    assert result.metrics["final_learning_rate"] == pytest.approx(0.0008 * 0.95**6)
    first, *_, last = written.values("weights").values()
    assert last[-1, 1] > 2 * first[-1, 1]  # Histograms of the live weights, which grow.


@pytest.mark.parametrize(
    ("updates", "decay_count"), [(0, 0), (99, 0), (100, 1), (199, 1), (200, 2)]
)
def test_decay_schedule_matches_formula(updates, decay_count):
    optimizer, weight = SGD(logistic.create_decay_schedule(logistic.Config())), tf.Variable(0.0)
    optimizer.iterations.assign(updates)
    optimizer.apply_gradients([(tf.constant(1.0), weight)])
    assert -float(weight) == pytest.approx(0.0008 * 0.95**decay_count)


def test_train_stops_early_below_tolerance():
    losses = logistic.train(logistic.Config(tolerance=0.2)).history["loss"].to_numpy()
    changes = -np.diff(losses[9::10])
    assert len(losses) < 700
    assert changes[-1] < 0.2 <= changes[:-1].min()
