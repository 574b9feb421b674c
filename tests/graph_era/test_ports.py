import pytest
import tensorflow as tf

from tf_tutorials import configs, data
from tf_tutorials.errors import ConfigError
from tf_tutorials.graph_era.ports import check_original_port, compare_with_original
from tf_tutorials.lessons import housing, linear, logistic, softmax


def test_ports_match_with_ridge_penalty_and_on_fallback_data():
    assert compare_with_original(housing.Config.original(penalty="ridge"))
    assert compare_with_original(softmax.Config.original(), data.load_mnist_fallback())


def test_comparison_reports_first_step_with_wrong_learning_rate():
    first = compare_with_original(linear.Config.original(learning_rate=0.0051)).first
    assert first[:2] == (0, "learning_rate")
    first = compare_with_original(logistic.Config.original(decay_rate=0.95)).first
    assert first[:2] == (99, "learning_rate")


def test_comparison_detects_doubled_penalty_in_first_loss(monkeypatch):
    compute_penalty = housing.compute_ridge_penalty
    monkeypatch.setattr(
        housing,
        "compute_ridge_penalty",
        lambda weights, strength: compute_penalty(weights, 2 * strength),
    )
    first = compare_with_original(housing.Config.original(penalty="ridge", strength=0.1)).first
    assert first[:2] == (0, "loss")
    assert first.new - first.old == pytest.approx(0.1 * 14 / 2, abs=1e-3)


def test_comparison_detects_mean_instead_of_sum_in_first_loss():
    def compute_mean_loss(labels, logits):
        return tf.reduce_mean(tf.square(tf.sigmoid(logits) - tf.one_hot(labels, 3))) / 2

    first = compare_with_original(logistic.Config.original(), loss=compute_mean_loss).first
    assert first[:2] == (0, "loss")
    assert first.old / first.new == pytest.approx(99 * 3, rel=1e-5)


@pytest.mark.parametrize("config", [configs.Sentiment(), configs.Bayesian(), configs.Convnet()])
def test_comparison_rejects_lesson_without_tf1_reference(config):
    with pytest.raises(ConfigError, match=f"{config.lesson} has no TF1 reference model"):
        compare_with_original(config)


def test_check_original_port_reports_decay_that_original_lacks():
    config = logistic.Config.original(decay_rate=0.95)
    report = check_original_port(config, logistic.load_data(config))
    assert (report.stage, report.step) == ("update", 99)
