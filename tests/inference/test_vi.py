import numpy as np
import pytest
import tensorflow as tf
from scipy import optimize, special, stats

from tf_tutorials import Diverged
from tf_tutorials.errors import ConfigError
from tf_tutorials.inference import vi
from tf_tutorials.lessons.bayesian import compute_normal_log_density


def test_fit_recovers_conjugate_posterior_and_log_evidence():
    y = np.random.default_rng(0).normal(1.5, 0.5, (10, 1))
    approximation = vi.fit(
        lambda mean: (
            compute_normal_log_density(mean, 2.0) + compute_normal_log_density(y - mean, 0.5)
        ),
        np.zeros(1),
    )
    variance = 1 / (1 / 2.0**2 + len(y) / 0.5**2)
    log_evidence = stats.multivariate_normal(cov=0.5**2 * np.eye(10) + 2.0**2).logpdf(y[:, 0])
    assert approximation.mean.item() == pytest.approx(variance * y.sum() / 0.5**2, abs=0.01)
    assert approximation.sd.item() == pytest.approx(variance**0.5, rel=0.03)
    assert approximation.elbo == pytest.approx(log_evidence, abs=0.03)
    draws = approximation.sample(100_000)
    assert [draws.mean(), draws.std()] == pytest.approx(
        [*approximation.mean, *approximation.sd], abs=0.003
    )


def test_fit_matches_quadrature_optimum_for_logistic_model():
    z = np.linspace(-10, 10, 20_001)

    def compute_negative_elbo(parameters):
        w = parameters[0] + np.exp(parameters[1]) * z
        log_joint = stats.norm.logpdf(w) + special.log_expit(-20 * w + 10)
        return -np.trapezoid(stats.norm.pdf(z) * log_joint, z) - parameters[1]

    mean, log_sd = optimize.minimize(compute_negative_elbo, [0.0, 0.0]).x
    assert [mean, np.exp(log_sd)] == pytest.approx([-0.5625, 0.5491], abs=1e-3)
    approximation = vi.fit(
        lambda w: compute_normal_log_density(w, 1.0) + tf.math.log_sigmoid(-20 * w[0] + 10),
        [0.0],
        draws=256,
    )
    assert [*approximation.mean, *approximation.sd] == pytest.approx(
        [mean, np.exp(log_sd)], abs=0.01
    )


def test_fit_raises_on_non_finite_elbo():
    with pytest.raises(Diverged):
        vi.fit(lambda w: tf.math.log(w[0]) - w[0], [0.01], steps=100)


@pytest.mark.parametrize(
    ("mean", "sd", "should_converge"), [(7, 5, True), (70, 5, False), (0, 1e-3, False)]
)
def test_fit_reports_convergence_status(mean, sd, should_converge, capsys):
    approximation = vi.fit(lambda w: compute_normal_log_density(w - mean, sd), [0.0])
    assert (
        np.allclose([*approximation.mean, *approximation.sd], [mean, sd], atol=0.1 * sd)
        == should_converge
    )
    assert approximation.converged == should_converge
    assert ("has not converged" in capsys.readouterr().err) != should_converge


def test_fit_raises_on_invalid_argument():
    with pytest.raises(ConfigError, match=r"shape \[dimensions\]; got \[2, 8\]"):
        vi.fit(lambda w: compute_normal_log_density(w, 1.0), np.zeros((2, 8)))
    with pytest.raises(ConfigError, match="has no gradient"):
        vi.fit(lambda w: -np.square(w).sum(axis=0), [0.0])
