import numpy as np
import pytest
import tensorflow as tf
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.metrics import mean_squared_error, r2_score

from tf_tutorials import Diverged
from tf_tutorials.graph_era.originals.housing import PUBLISHED
from tf_tutorials.lessons import housing


def test_original_equals_all_published_costs(device):
    result, published = housing.train(housing.Config.original(device=device)), PUBLISHED
    assert result.history["loss"].tolist() == pytest.approx(published["cost"], rel=1e-4)
    assert result.metrics["test_mse"] == pytest.approx(published["test_loss"], rel=1e-4)


def test_default_is_within_a_percent_of_least_squares(device):
    result = housing.train(housing.Config(device=device))
    train, test = result.data.train, result.data.test
    exact = LinearRegression().fit(train.features, train.targets).predict(test.features)
    assert result.metrics["test_mse"] < 1.01 * mean_squared_error(test.targets, exact)
    assert result.metrics["test_r2"] == pytest.approx(
        r2_score(test.targets, result.model(test.features)), abs=1e-5
    )


@pytest.mark.parametrize(
    ("penalty", "strength", "zeros"),
    [("ridge", 0.1, False), ("ridge", 3.0, False), ("lasso", 0.1, True), ("lasso", 2.0, True)],
)
def test_converges_to_scikit_learn(penalty, strength, zeros):
    config = housing.Config(penalty=penalty, strength=strength, epochs=5000, learning_rate=0.05)
    result = housing.train(config)
    train, weights = result.data.train, result.model.weights.numpy()[:, 0]
    # Our loss is mean(error²) + strength × (½‖w‖² or ‖w‖₁).
    reference = (
        Ridge(len(train) * strength / 2) if penalty == "ridge" else Lasso(strength / 2, tol=1e-9)
    )
    reference.fit(train.features.astype(float), train.targets[:, 0].astype(float))
    assert weights == pytest.approx(reference.coef_, abs=1e-3)
    assert result.model.bias.numpy().item() == pytest.approx(reference.intercept_, abs=1e-3)
    assert np.array_equal(weights == 0, reference.coef_ == 0)
    assert result.metrics["zero_weights"] == np.sum(reference.coef_ == 0)
    assert bool(result.metrics["zero_weights"]) == zeros


def test_ridge_penalty_is_halved_as_in_tf1():
    assert float(housing.compute_ridge_penalty([tf.constant([3.0, 4.0])], 0.1)) == pytest.approx(
        1.25
    )


def test_train_raises_on_divergence_and_saves_no_model(tmp_path, logs):
    with pytest.raises(Diverged, match=r"at step \d+, with learning rate 10:"):
        housing.train(housing.Config(learning_rate=10))
    (run_dir,) = (tmp_path / "logs/housing").iterdir()
    assert not (run_dir / "model").exists()
    assert not (run_dir / "run.json").exists()
    assert logs(run_dir).values("loss")[1] > 1e4


def test_train_raises_on_exploding_loss():
    with pytest.raises(Diverged, match="the loss grew"):
        housing.train(housing.Config(learning_rate=0.2, epochs=40))
