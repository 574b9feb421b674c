from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from scipy import stats
from sklearn.datasets import make_friedman1

from tf_tutorials import DataError, NotConverged, data
from tf_tutorials.graph_era.originals.bayesian import PUBLISHED
from tf_tutorials.lessons import bayesian

# Quantiles of the function without noise, by NumPyro's NUTS: 4 chains of 10,000 draws, with an
# R-hat of at most 1.008.
REFERENCE = Path(__file__).with_name("bnn_posterior.csv")
FAST_SETTINGS = {"epochs": 300, "draws": 40, "leapfrog_steps": 10, "chains": 2, "vi_steps": 100}


@pytest.mark.full_data
def test_original_matches_published_fit_and_reports_nonconvergence(capsys, device):
    result = bayesian.train(bayesian.Config.original(device=device))
    published = pd.DataFrame(
        {name: PUBLISHED[name] for name in ("sum_squared_error", "gradient_norm")},
        PUBLISHED["iteration"],
    ).loc[:10_000]
    assert result.history.loc[published.index].to_numpy() == pytest.approx(published, rel=1e-6)
    assert result.metrics["mle_loss"] == pytest.approx(2.018315, abs=1e-6)
    assert result.metrics["hmc_converged"] is False
    assert "HMC has not converged: R-hat is" in capsys.readouterr().err


@pytest.mark.full_data
def test_default_converges_to_the_reference_posterior(device):
    result = bayesian.train(bayesian.Config(device=device))
    assert result.metrics["hmc_converged"]
    assert result.metrics["vi_converged"]
    assert result.metrics["hmc_max_rhat"] <= 1.02
    assert result.metrics["hmc_min_ess"] >= 1000
    actual, reference = pd.read_csv(result.run_dir / "predictive.csv"), pd.read_csv(REFERENCE)
    assert actual["x"].to_numpy() == pytest.approx(np.linspace(-8, 8, 161))
    actual, reference = actual.set_index("x"), reference.set_index("x")
    band = reference["q95"] - reference["q05"]
    for quantile in "q05", "q50", "q95":
        errors = actual.loc[reference.index, f"hmc_{quantile}"] - reference[quantile]
        assert (errors.abs() <= band / 10).all()
    # Mean-field inference is far too sure of itself in the gap between the points.
    assert 0 < actual.loc[0, "vi_q95"] - actual.loc[0, "vi_q05"] < band.loc[0] / 2


def test_default_converges_on_fallback_data(logs, device):
    result = bayesian.train(bayesian.Config(device=device), data.load_course_points_fallback())
    assert result.metrics["hmc_converged"]
    assert result.metrics["train_mse"] < 0.5**2
    written = logs(result.run_dir)
    assert {"loss", "gradient_norm", "elbo", "hmc_log_density"} <= written.tags("scalars")
    assert written.tags("histograms") == {"hmc_weights", "vi_weights"}
    names = "fit", "draws", "bands", "traces", "elbo"
    assert written.tags("images") == {f"figures/{name}" for name in names}
    assert written.Graph().node


def test_train_reports_oversized_step_size(capsys):
    config = bayesian.Config(**FAST_SETTINGS, step_size=0.1, adapt=False)
    result = bayesian.train(config, data.load_course_points_fallback())
    assert result.metrics["hmc_converged"] is False
    assert result.metrics["hmc_acceptance"] < 0.1
    assert "a chain is stuck" in capsys.readouterr().err
    assert np.isfinite(pd.read_csv(result.run_dir / "predictive.csv")).all(axis=None)


@pytest.mark.parametrize("point_count", [7, 40], ids=["copies last", "points last"])
@pytest.mark.parametrize(("inputs", "width", "depth"), [(1, 5, 1), (3, 4, 2), (2, 1, 3)])
def test_network_matches_matrix_products(inputs, width, depth, point_count):
    rng, network = np.random.default_rng(0), bayesian.Network(inputs, width, depth, "tanh")
    weights, features = rng.normal(size=(network.size, 6)), rng.normal(size=(point_count, inputs))
    actual = network(tf.constant(weights), features)
    for copy, flat in enumerate(weights.T):
        units = features
        for layer, outs in enumerate([width] * depth + [1]):
            matrix, bias, flat = np.split(flat, np.cumsum([outs * units.shape[1], outs]))
            units = units @ matrix.reshape(outs, -1).T + bias
            units = np.tanh(units) if layer < depth else units
        assert len(flat) == 0
        assert actual[:, copy].numpy() == pytest.approx(units[:, 0])


def test_log_joint_matches_scipy():
    points, network = data.load_course_points_fallback(), bayesian.Network(1)
    weights = tf.constant(np.random.default_rng(0).normal(size=(16, 3)))
    predicted = network(weights, points.train.features)
    prior = stats.norm(0, 2).logpdf(weights).sum(axis=0)
    likelihood = stats.norm(predicted, 0.3).logpdf(points.train.targets).sum(axis=0)
    actual = bayesian.create_log_joint(network, bayesian.Config(prior_sd=2, noise_sd=0.3), points)(
        weights
    )
    assert actual.numpy() == pytest.approx(prior + likelihood)


def test_fit_loss_adds_unsquared_norm_penalty():
    targets, weights = tf.constant([[1.0], [3.0]]), tf.constant([[3.0], [4.0]])
    assert bayesian.compute_fit_loss(targets, 0 * targets, weights, 0.0).numpy() == [10]
    assert bayesian.compute_fit_loss(targets, 0 * targets, weights, 0.1).numpy() == [5.5]


def test_fit_network_selects_best_restart():
    points, network = data.load_course_points_fallback(), bayesian.Network(1)

    def error(restarts):
        weights = bayesian.fit_network(
            network, bayesian.Config(epochs=200, restarts=restarts), points
        )[0]
        predicted = network(tf.constant(weights), points.train.features)
        return np.sum((predicted - points.train.targets) ** 2)

    errors = np.array([error(restarts) for restarts in (1, 2, 3, 4, 5)])
    assert errors == pytest.approx(np.minimum.accumulate(errors))
    assert errors[-1] < errors[0]


def generate_table(row_count):
    return data.from_arrays(*make_friedman1(row_count, 5, noise=1.0, random_state=1), "bayesian")


def test_train_converges_on_every_row_of_custom_table():
    result = bayesian.train(bayesian.Config(vi_steps=100), generate_table(3000))
    assert result.metrics["hmc_converged"]
    assert len(result.data.train) == 2400
    test = result.data.test
    _, lower, upper = result.model(test.features).numpy().T
    coverage = np.mean((lower < test.targets[:, 0]) & (test.targets[:, 0] < upper))
    assert coverage == pytest.approx(0.9, abs=0.04)  # Three standard errors, on 600 rows.


def test_train_saves_no_model_when_budget_is_spent():
    config = bayesian.Config(leapfrog_steps=1, max_gradients=2000)
    with pytest.raises(NotConverged, match="max_gradients=2,000"):
        bayesian.train(config, generate_table(100))
    (run_dir,) = Path("logs/bayesian").iterdir()
    assert [path.name[:6] for path in run_dir.iterdir()] == ["events"]


def test_train_rejects_table_above_row_limit():
    with pytest.raises(DataError, match=r"20,001 training rows.*at most 20,000"):
        bayesian.train(data=generate_table(25_001))
    assert not Path("logs").exists()
