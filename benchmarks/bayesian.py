"""The Bayesian lesson's three benchmarks.

- `bayesian-fit`: the maximum-likelihood fit. The answer is the sum of squared errors.
- `bayesian-original`: HMC with the original's settings. BlackJAX's time includes the same
  diagnostics as the lesson's. The answer is the acceptance rate.
- `bayesian`: a converged posterior, in seconds per 1,000 effective draws at the x with the minimum
  effective sample size. The answer is the median prediction at the twelve training points.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks import harness
from benchmarks.harness import LESSON, Benchmark, Timer
from tf_tutorials import configs, data
from tf_tutorials.inference.diagnostics import Diagnostics, compute_diagnostics

ORIGINAL_CONFIG, DEFAULT_CONFIG = configs.Bayesian.original(), configs.Bayesian()
GRID = np.linspace(-8, 8, 161)
INITIAL_WEIGHTS = np.random.RandomState(0).normal(size=16)


def load_points() -> tuple[np.ndarray, np.ndarray]:
    train = data.load_course_points().train
    return train.features[:, 0], train.targets[:, 0]


def compute_predictions(xp: ModuleType, weights: Any, x: Any) -> Any:
    hidden = xp.maximum(weights[:5, None] * x + weights[5:10, None], 0)
    return xp.sum(weights[10:15, None] * hidden, axis=0) + weights[15]


def create_squared_error(xp: ModuleType) -> Callable:
    x, y = load_points()
    return lambda weights: xp.sum((compute_predictions(xp, weights, x) - y) ** 2)


def create_log_density(xp: ModuleType) -> Callable:
    compute_error = create_squared_error(xp)
    return lambda weights: -xp.sum(weights**2) / (2 * 5**2) - compute_error(weights) / (2 * 0.5**2)


def run_lesson_fit(timer: Timer) -> float:
    bayesian, dataset = harness.import_lesson("bayesian"), data.load_course_points()
    with timer.measure():
        weights = bayesian.fit_network(bayesian.Network(1), ORIGINAL_CONFIG, dataset).weights[:, 0]
    return create_squared_error(np)(weights)


def run_autograd_fit(timer: Timer) -> float:
    import autograd
    from autograd.misc.optimizers import adam

    compute_error = create_squared_error(autograd.numpy)
    with timer.measure():
        compute_gradient = autograd.grad(lambda weights, step: compute_error(weights))
        step_count = ORIGINAL_CONFIG.epochs
        weights = adam(compute_gradient, INITIAL_WEIGHTS, num_iters=step_count, step_size=0.001)
        return compute_error(weights)


def get_initial_state_path(config: configs.Bayesian) -> Path:
    return Path(f"initial-state-{config.preset}.npz")


def run_lesson_hmc(timer: Timer, config: configs.Bayesian) -> float | np.ndarray:
    """Also saves the fitted weights and the adapted step size, which the baselines reuse."""
    result = harness.train_lesson(timer, config)
    timer.seconds, timer.rhat = result.metrics["hmc_seconds"], result.metrics["hmc_max_rhat"]
    path = get_initial_state_path(config)
    if not path.exists():  # Only once, so that it does not affect the median.
        bayesian = harness.import_lesson("bayesian")
        fit = bayesian.fit_network(bayesian.Network(1), config, result.data)
        np.savez(path, weights=fit.weights[:, 0], step_size=result.metrics["hmc_step_size"])
    if config is ORIGINAL_CONFIG:
        return result.metrics["hmc_acceptance"]
    timer.work_units = result.metrics["hmc_min_ess"] / 1000
    table = np.genfromtxt(result.run_dir / "predictive.csv", delimiter=",", names=True)
    return np.interp(load_points()[0], table["x"], table["hmc_q50"])


def run_autograd_hmc(timer: Timer) -> float:
    """Runs 1/50 of the draws; `work_units` extrapolates the time."""
    import autograd

    log_density = create_log_density(autograd.numpy)
    compute_gradient = autograd.grad(log_density)
    position = np.load(get_initial_state_path(ORIGINAL_CONFIG))["weights"]
    rng, acceptance_probabilities = np.random.default_rng(0), []
    timer.work_units, step_size = 1 / 50, ORIGINAL_CONFIG.step_size
    with timer.measure():
        for _ in range(ORIGINAL_CONFIG.draws // 50):
            proposal, momentum = position, rng.normal(size=16)
            initial_log_joint = log_density(position) - momentum @ momentum / 2
            for step in range(ORIGINAL_CONFIG.leapfrog_steps):
                momentum_step_size = step_size if step else step_size / 2
                momentum = momentum + momentum_step_size * compute_gradient(proposal)
                proposal = proposal + step_size * momentum
            momentum = momentum + step_size / 2 * compute_gradient(proposal)
            log_ratio = log_density(proposal) - momentum @ momentum / 2 - initial_log_joint
            acceptance_probabilities.append(min(1, np.exp(log_ratio)))
            position = proposal if rng.random() < acceptance_probabilities[-1] else position
    return np.mean(acceptance_probabilities)


def diagnose_draws(draws: np.ndarray) -> tuple[np.ndarray, Diagnostics]:
    """Return predictions `[draws, grid, chains]`, and the lesson's own diagnostics of them."""
    weights, grid = draws.T[:, :, None].astype(np.float32), GRID.astype(np.float32)[:, None]
    predictions = weights[15] + sum(
        weights[10 + unit] * np.maximum(weights[unit] * grid + weights[5 + unit], 0)
        for unit in range(5)
    )
    return predictions, compute_diagnostics(predictions, np.ones((1, 1)), np.zeros((1, 1), bool))


def summarize_draws(timer: Timer, draws: np.ndarray) -> np.ndarray:
    """Return the median predictions of `[chains, draws, weights]` at the training points.

    Sets `timer.work_units` from the effective sample size, computed as in the lesson.
    """
    predictions, diagnostics = diagnose_draws(draws)
    timer.work_units, timer.rhat = (
        float(diagnostics.ess.min()) / 1000,
        float(diagnostics.rhat.max()),
    )
    return np.interp(load_points()[0], GRID, np.median(predictions, axis=(0, 2)))


def run_blackjax_hmc(timer: Timer, config: configs.Bayesian) -> float | np.ndarray:
    jax = harness.import_jax()
    import blackjax

    initial_state = np.load(get_initial_state_path(config))
    log_density = create_log_density(jax.numpy)
    kernel = blackjax.hmc.build_kernel()

    def run_chain(key: jax.Array) -> tuple[jax.Array, jax.Array]:
        def run_transition(state: Any, key: jax.Array) -> tuple[Any, tuple[jax.Array, jax.Array]]:
            key, jitter_key = jax.random.split(key)
            jitter = config.jitter * jax.random.uniform(jitter_key, minval=-1)
            step_size = initial_state["step_size"] * (1 + jitter)
            state, info = kernel(
                key, state, log_density, step_size, np.ones(16), config.leapfrog_steps
            )
            return state, (state.position, info.acceptance_rate)

        first_state = blackjax.hmc.init(jax.numpy.asarray(initial_state["weights"]), log_density)
        return jax.lax.scan(run_transition, first_state, jax.random.split(key, config.draws))[1]

    with timer.measure():
        key = jax.random.key(0)
        if config is ORIGINAL_CONFIG:
            positions, acceptance = map(np.asarray, jax.jit(run_chain)(key))
            retained = positions[round(config.burn_in * config.draws) :][:: config.thinning]
            timer.rhat = diagnose_draws(retained[None])[1].rhat.max().item()
            return acceptance.mean()
        keys = jax.random.split(key, (2, config.chains // 2))  # Half of the chains per core.
        positions = np.concatenate(np.asarray(jax.pmap(jax.vmap(run_chain))(keys)[0]))
    return summarize_draws(timer, positions[:, round(config.burn_in * config.draws) :])


def run_numpyro_nuts(timer: Timer) -> np.ndarray:
    jax = harness.import_jax()
    from numpyro.infer import MCMC, NUTS

    log_density = create_log_density(jax.numpy)
    initial_weights = np.load(get_initial_state_path(DEFAULT_CONFIG))["weights"]
    with timer.measure():
        nuts = NUTS(potential_fn=lambda weights: -log_density(weights))
        sampler = MCMC(nuts, num_warmup=1000, num_samples=10_000, num_chains=2, progress_bar=False)
        sampler.run(jax.random.key(0), init_params=jax.numpy.tile(initial_weights, (2, 1)))
        draws = np.asarray(sampler.get_samples(group_by_chain=True))
    return summarize_draws(timer, draws)


ORIGINAL_IMPLEMENTATIONS = {
    LESSON: partial(run_lesson_hmc, config=ORIGINAL_CONFIG),
    "autograd": run_autograd_hmc,
    "BlackJAX": partial(run_blackjax_hmc, config=ORIGINAL_CONFIG),
}
DEFAULT_IMPLEMENTATIONS = {
    LESSON: partial(run_lesson_hmc, config=DEFAULT_CONFIG),
    "NumPyro": run_numpyro_nuts,
    "BlackJAX": partial(run_blackjax_hmc, config=DEFAULT_CONFIG),
}
BENCHMARKS = {
    "bayesian-fit": Benchmark(
        {LESSON: run_lesson_fit, "autograd": run_autograd_fit}, tolerance=1e-3
    ),
    "bayesian-original": Benchmark(ORIGINAL_IMPLEMENTATIONS, tolerance=0.03),
    "bayesian": Benchmark(DEFAULT_IMPLEMENTATIONS, tolerance=0.1),  # 1/10 of the 90% interval.
}
