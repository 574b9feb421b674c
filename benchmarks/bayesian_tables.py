"""The Bayesian lesson on generated tables of 2,000 and 10,000 training rows.

The time is for 1,000 effective draws at the worst of 100 test rows, warm-up included. The answer
is the posterior mean at those rows, in standard deviations of the target. Each baseline runs NUTS
with its own adaptation of a dense mass matrix, one chain on each core, from the lesson's fit.
"""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from sklearn.datasets import make_friedman1

from benchmarks import harness
from benchmarks.harness import LESSON, Benchmark, Timer
from tf_tutorials import configs, data

FEATURE_COUNT, WIDTH = 8, configs.Bayesian().width
WARMUP_COUNT, DRAW_COUNT = 500, 1000
STATE_PATH = Path("bayesian-table-state.npz")

type Sampler = Callable[[ModuleType, Callable, np.ndarray], Any]


def load_table(train_row_count: int) -> data.Dataset:
    table = make_friedman1(train_row_count * 5 // 4, FEATURE_COUNT, noise=1.0, random_state=0)
    return data.from_arrays(*table, "bayesian")


def compute_predictions(xp: ModuleType, weights: Any, columns: Any) -> Any:
    """`columns` is `[features, rows]`, the faster layout."""
    matrix, bias, output = xp.split(weights, np.cumsum([WIDTH * FEATURE_COUNT, WIDTH]))
    hidden = xp.maximum(matrix.reshape(WIDTH, FEATURE_COUNT) @ columns + bias[:, None], 0)
    return output[:WIDTH] @ hidden + output[WIDTH]


def run_lesson(row_count: int, timer: Timer) -> np.ndarray:
    """Also saves the fitted weights and the derived noise, which define the baselines' task."""
    bayesian, dataset = harness.import_lesson("bayesian"), load_table(row_count)
    result = bayesian.train(data=dataset)
    timer.seconds, timer.rhat = result.metrics["hmc_seconds"], result.metrics["hmc_max_rhat"]
    timer.work_units = result.metrics["hmc_min_ess"] / 1000
    fit = bayesian.fit_network(bayesian.Network(FEATURE_COUNT), result.config, dataset)
    noise_sd = result.config.noise_sd / dataset.target.scale
    np.savez(STATE_PATH, weights=fit.weights[:, 0].astype(np.float32), noise_sd=noise_sd)
    return result.model(dataset.test.features[:100]).numpy()[:, 0]


def run_baseline(sample: Sampler, row_count: int, timer: Timer) -> np.ndarray:
    if row_count > 2000:  # JAX's YNNPACK kernels leak there, and exhaust 24 GiB of memory.
        os.environ["XLA_FLAGS"] = "--xla_cpu_experimental_ynn_fusion_type="
    jax, dataset, state = harness.import_jax(), load_table(row_count), np.load(STATE_PATH)
    columns, targets = dataset.train.features.T.copy(), dataset.train.targets[:, 0]
    variance = float(state["noise_sd"]) ** 2

    def compute_log_density(weights: jax.Array) -> jax.Array:
        residuals = compute_predictions(jax.numpy, weights, columns) - targets
        return -0.5 * (weights @ weights + residuals @ residuals / variance)

    import blackjax  # noqa: F401 (imports stay outside the timer)
    import numpyro.infer  # noqa: F401

    with timer.measure():
        draws = np.asarray(sample(jax, compute_log_density, np.tile(state["weights"], (2, 1))))
    predict = partial(compute_predictions, np, columns=dataset.test.features[:100].T)
    predictions = np.apply_along_axis(predict, 2, draws).transpose(2, 0, 1)
    timer.work_units = float(array_stats.ess(predictions).min()) / 1000
    timer.rhat = float(array_stats.rhat(predictions).max())
    return predictions.mean(axis=(1, 2))


def sample_numpyro(jax: ModuleType, log_density: Callable, start: np.ndarray) -> Any:
    from numpyro.infer import MCMC, NUTS

    nuts = NUTS(potential_fn=lambda weights: -log_density(weights), dense_mass=True)
    options = {"num_warmup": WARMUP_COUNT, "num_samples": DRAW_COUNT, "progress_bar": False}
    sampler = MCMC(nuts, num_chains=len(start), **options)
    sampler.run(jax.random.key(0), init_params=jax.numpy.asarray(start))
    return sampler.get_samples(group_by_chain=True)


def sample_blackjax(jax: ModuleType, log_density: Callable, start: np.ndarray) -> Any:
    import blackjax

    def run_chain(key: jax.Array, position: jax.Array) -> jax.Array:
        warmup_key, key = jax.random.split(key)
        warmup = blackjax.window_adaptation(
            blackjax.nuts, log_density, is_mass_matrix_diagonal=False
        )
        (state, parameters), _ = warmup.run(warmup_key, position, WARMUP_COUNT)
        kernel = blackjax.nuts(log_density, **parameters)

        def run_transition(state: Any, key: jax.Array) -> tuple[Any, jax.Array]:
            state, _ = kernel.step(key, state)
            return state, state.position

        return jax.lax.scan(run_transition, state, jax.random.split(key, DRAW_COUNT))[1]

    return jax.pmap(run_chain)(jax.random.split(jax.random.key(0), len(start)), start)


BENCHMARKS = {
    f"bayesian-{row_count}": Benchmark(
        {
            LESSON: partial(run_lesson, row_count),
            "NumPyro": partial(run_baseline, sample_numpyro, row_count),
            "BlackJAX": partial(run_baseline, sample_blackjax, row_count),
        },
        tolerance=0.1,
    )
    for row_count in (2000, 10_000)
}
