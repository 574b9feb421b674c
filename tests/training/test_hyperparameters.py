"""With no option but the target, the lessons match scikit-learn on custom tables."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import Lasso, LogisticRegression, Ridge

from tf_tutorials import Diverged, data
from tf_tutorials.lessons import housing, linear
from tf_tutorials.training import prepare_data
from tf_tutorials.training.hyperparameters import derive_least_squares_settings

BENCHMARK = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "own_data_accuracy.py")
generate_table, score_lesson = BENCHMARK["generate_table"], BENCHMARK["score_lesson"]


@pytest.mark.parametrize("name", ["diabetes", "short", "breast_cancer", "correlated, 4 classes"])
def test_derived_settings_match_scikit_learn(name):
    is_classification, create_table = BENCHMARK["HELD_OUT_TABLES"][name]
    max_gaps = {"linear": 3, "housing": 3, "softmax": 2, "logistic": 4}
    results = BENCHMARK["compare_with_baseline"](create_table(), is_classification, split_count=3)
    for lesson, scores in results.items():
        assert scores.gap <= max_gaps[lesson]


def test_linear_matches_least_squares_on_unscaled_points(capsys):
    x, y = [29, 48, 57, 66, 71], [33, 55, 61, 77, 80]
    metrics = linear.train(data=data.from_arrays(x, y, "linear")).metrics
    assert [metrics["weight"], metrics["bias"]] == pytest.approx(np.polyfit(x, y, 1), abs=1e-3)
    assert metrics["baseline_mse"] == pytest.approx(np.var(y))
    assert "Derived for arrays: learning_rate=" in capsys.readouterr().err


@pytest.mark.parametrize("column_count", [150, 1200])
@pytest.mark.parametrize("lesson", ["linear", "softmax", "logistic"])
def test_lessons_outperform_constant_predictor_on_wide_tables(lesson, column_count):
    rng = np.random.default_rng(0)
    factor = rng.normal(size=60)
    features = factor[:, None] + rng.normal(size=(60, column_count))
    dataset = data.from_arrays(features, factor if lesson == "linear" else factor > 0, lesson)
    score = score_lesson(lesson, dataset, 0)
    assert score < 0.1 * factor.var() if lesson == "linear" else score > 0.8


def test_softmax_matches_scikit_learn_on_small_images():
    digits = load_digits()
    dataset = data.from_arrays(digits.images, digits.target, "softmax")
    train, test = dataset.train.rows, dataset.test.rows
    baseline = LogisticRegression(max_iter=1000).fit(digits.data[train] / 16, digits.target[train])
    expected = baseline.score(digits.data[test] / 16, digits.target[test])
    assert score_lesson("softmax", dataset, 0) >= expected - 0.02


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_penalized_weights_match_scikit_learn(penalty):
    dataset = data.load(generate_table(7, 300, 8, correlation=0.9), "housing")
    result = housing.train(housing.Config(penalty=penalty, strength=0.05), dataset)
    baseline = Ridge(0.05 * 240 / 2) if penalty == "ridge" else Lasso(0.05 / 2, tol=1e-8)
    baseline.fit(dataset.train.features.astype(float), dataset.train.targets[:, 0])
    np.testing.assert_allclose(result.model.weights.numpy()[:, 0], baseline.coef_, atol=1e-3)


def test_explicit_option_equal_to_default_is_not_derived(capsys):
    dataset = data.load(generate_table(0, 200, 3), "linear")
    config = linear.Config(epochs=50, learning_rate=0.005)
    config, _ = prepare_data(config, dataset, linear.load_data, derive_least_squares_settings)
    assert (config.epochs, config.learning_rate, config.batch_size) == (50, 0.005, 160)
    assert "epochs" not in capsys.readouterr().err


def test_train_raises_and_saves_no_model_on_excessive_learning_rate():
    with pytest.raises(Diverged, match="learning rate 10"):
        linear.train(
            linear.Config(learning_rate=10), data.load(generate_table(0, 200, 3), "linear")
        )
    assert not list(Path("logs").rglob("run.json"))


def test_score_is_invariant_to_column_scales():
    table = generate_table(0, 200, 3)
    rescaled = table * pd.Series([1e-9, 1e9, 1, 1e-6], table.columns)
    mse, rescaled_mse = (
        score_lesson("linear", data.load(each, "linear"), 0) for each in (table, rescaled)
    )
    assert rescaled_mse == pytest.approx(mse * 1e-12, rel=1e-4, abs=0)
