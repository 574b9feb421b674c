import numpy as np
import pytest
import tensorflow as tf

from tf_tutorials.errors import ConfigError, NotConverged
from tf_tutorials.inference import hmc
from tf_tutorials.training import loop


def compute_normal_log_density(position):
    return -0.5 * tf.reduce_sum(position**2, axis=0)


def compute_quartic_log_density(position):
    return -tf.reduce_sum(position**4 / 4 + tf.cos(position), axis=0)


def test_sample_recovers_conjugate_posterior():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20, 2)) @ [[1, 0.8], [0, 0.6]]
    y = x @ [[1.0], [-2.0]] + rng.normal(0, 0.5, (20, 1))
    covariance = np.linalg.inv(np.eye(2) + x.T @ x / 0.25)

    def compute_log_joint(weights):
        residuals = tf.matmul(x, weights) - y
        return compute_normal_log_density(weights) + compute_normal_log_density(residuals / 0.5)

    samples = hmc.sample(compute_log_joint, np.zeros((2, 8)), draws=3000, step_size=5.0)
    draws = samples.positions.transpose(1, 0, 2).reshape(2, -1)
    assert samples.diagnostics.converged
    assert samples.diagnostics.acceptance == pytest.approx(0.9, abs=0.05)
    assert draws.mean(axis=1) == pytest.approx(covariance @ x.T @ y[:, 0] / 0.25, abs=0.01)
    assert np.cov(draws) == pytest.approx(covariance, rel=0.07)


@pytest.mark.parametrize("seed", range(3))
def test_integrate_leapfrog_is_reversible_with_second_order_energy_error(seed):
    start, momentum = tf.constant(np.random.default_rng(seed).normal(size=(2, 3, 5)))

    def compute_energy(position, momentum):
        return -compute_quartic_log_density(position) - compute_normal_log_density(momentum)

    def compute_energy_error(step_size):
        steps = step_size, round(0.5 / step_size)
        end, end_momentum = hmc.integrate_leapfrog(
            compute_quartic_log_density, start, momentum, *steps
        )
        reversed_end, _ = hmc.integrate_leapfrog(
            compute_quartic_log_density, end, -end_momentum, *steps
        )
        assert reversed_end.numpy() == pytest.approx(start.numpy(), abs=1e-10)
        return np.abs(compute_energy(end, end_momentum) - compute_energy(start, momentum)).max()

    assert compute_energy_error(0.025) < 0.01
    assert compute_energy_error(0.05) / compute_energy_error(0.025) == pytest.approx(4, rel=0.05)


def test_sample_rejects_and_reports_non_finite_proposal(capsys):
    def compute_gamma_log_density(position):  # NaN below zero.
        return tf.reduce_sum(tf.math.log(position) - position, axis=0)

    samples = hmc.sample(
        compute_gamma_log_density, np.ones((1, 4)), draws=4000, step_size=0.5, leapfrog_steps=3
    )
    assert samples.positions.min() > 0
    assert samples.positions.mean() == pytest.approx(2, abs=0.1)
    assert samples.diagnostics.divergences > 0
    assert "transitions diverged" in capsys.readouterr().err


def test_sample_reports_non_convergence_for_chains_in_different_modes():
    def compute_bimodal_log_density(position):
        return compute_normal_log_density(tf.abs(position) - 30)

    diagnostics = hmc.sample(compute_bimodal_log_density, [[-30.0, 30.0]]).diagnostics
    assert diagnostics.rhat.max() > 1.5
    assert not diagnostics.converged


def test_sample_is_independent_of_burn_in_thinning_and_steps_per_call(monkeypatch):
    def sample_positions(**options):
        settings = {"draws": 100, "adapt": False, "leapfrog_steps": 3, **options}
        return hmc.sample(compute_normal_log_density, np.zeros((2, 8)), **settings).positions

    all_positions = sample_positions(burn_in=0)
    monkeypatch.setattr(loop, "MAX_STEPS_PER_CALL", 7)
    assert np.array_equal(sample_positions(burn_in=0.1, thinning=3), all_positions[12::3])
    assert sample_positions(burn_in=0, draws=10, eager=True) == pytest.approx(all_positions[:10])
    assert not np.array_equal(sample_positions(burn_in=0, seed=1), all_positions)


@pytest.mark.parametrize(
    ("log_density", "start", "options", "expected_message"),
    [
        (compute_normal_log_density, [0.0], {}, r"shape \[dimensions, chains\]"),
        (tf.reduce_sum, [[0.0, 0.0]], {}, "Sum over axis 0 only"),
        (compute_normal_log_density, [[np.inf]], {}, "finite at start; got -inf for column 0"),
        (compute_normal_log_density, [[0.0]], {"draws": 5}, "retain 4 draws"),
        (
            compute_normal_log_density,
            [[0.0]],
            {"step_size": 0},
            "step_size must be a number > 0",
        ),
        (compute_normal_log_density, [[0.0]], {"target_acceptance": 90}, r"in \[0, 1\); got 90"),
        (compute_normal_log_density, [[0.0]], {"draws": 1e3}, "draws must be an integer"),
        (
            compute_normal_log_density,
            [[0.0]],
            {"watch": lambda draws: draws[:, 0]},
            "watch must return",
        ),
    ],
)
def test_sample_raises_on_invalid_argument(log_density, start, options, expected_message):
    with pytest.raises(ConfigError, match=expected_message):
        hmc.sample(log_density, start, **options)


@pytest.mark.parametrize(("dimension_count", "is_rotated"), [(3, True), (20, True), (320, False)])
def test_sample_adapts_to_scales_that_differ_by_1000(dimension_count, is_rotated):
    rng, scales = np.random.default_rng(0), np.geomspace(0.01, 10, dimension_count)[:, None]
    rotation = np.linalg.qr(rng.normal(size=(dimension_count, dimension_count)))[0]

    def standardize(position):
        return (rotation @ position if is_rotated else position) / scales

    start = np.ones((dimension_count, 4))
    samples = hmc.sample(lambda x: compute_normal_log_density(standardize(x)), start)
    standardized = standardize(samples.positions)
    assert samples.diagnostics.converged
    assert standardized.mean(axis=(0, 2)) == pytest.approx(0, abs=0.15)
    assert standardized.std(axis=(0, 2)) == pytest.approx(1, abs=0.1)


def test_sample_adapts_trajectory_length_without_mass_matrix():
    def sample(**options):
        def compute_log_density(position):
            return compute_normal_log_density(position / np.array([[1.0], [60.0]]))

        return hmc.sample(compute_log_density, np.zeros((2, 4)), adapt_mass=False, **options)

    adapted, fixed = sample(), sample(leapfrog_steps=20)
    assert adapted.diagnostics.ess[1] > 5 * fixed.diagnostics.ess[1]
    assert adapted.positions[:, 1].std() == pytest.approx(60, rel=0.1)


def test_sample_continues_until_converged_within_budget(capsys):
    samples = hmc.sample(
        compute_normal_log_density, np.zeros((2, 4)), draws=50, max_gradients=10**5
    )
    assert samples.diagnostics.converged
    assert len(samples.positions) > 40
    notices = capsys.readouterr().err
    assert "HMC continues: " in notices
    assert "HMC will sample for about" in notices


def test_sample_raises_when_budget_is_spent():
    def compute_bimodal_log_density(position):
        return compute_normal_log_density(tf.abs(position) - 30)

    options = {"draws": 100, "leapfrog_steps": 5, "adapt_mass": False, "max_gradients": 5000}
    with pytest.raises(NotConverged, match=r"max_gradients=5,000: R-hat.*Try a larger"):
        hmc.sample(compute_bimodal_log_density, [[-30.0, 30.0]], **options)


def test_sample_restarts_chain_in_negligible_mode_only_with_budget():
    def compute_log_density(position):  # The mode at -30 has e⁻⁴⁰ of the mass.
        return compute_normal_log_density(tf.abs(position) - 30) + 20 * tf.sign(position[0])

    start, options = [[-30.0, 30.0, 30.0]], {"leapfrog_steps": 5, "adapt_mass": False}
    assert not hmc.sample(compute_log_density, start, **options).diagnostics.converged
    samples = hmc.sample(compute_log_density, start, max_gradients=10**5, **options)
    assert samples.positions.mean() == pytest.approx(30, abs=0.1)
