"""Hamiltonian Monte Carlo (Neal, "MCMC using Hamiltonian dynamics", 2011).

The potential energy of a position is −log p. Each transition draws a random momentum, integrates
Hamilton's equations by leapfrog steps, and accepts the end point with a probability that corrects
for the integrator's energy error.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tf_tutorials.configs import FRACTION, NON_NEGATIVE, POSITIVE, validate_settings
from tf_tutorials.console import print_notice
from tf_tutorials.errors import ConfigError, NotConverged
from tf_tutorials.inference.chains import Chains
from tf_tutorials.inference.density import LogDensity, compute_gradient, validate_start
from tf_tutorials.inference.diagnostics import Diagnostics, compute_diagnostics
from tf_tutorials.inference.preconditioning import Preconditioner
from tf_tutorials.inference.warmup import Warmup
from tf_tutorials.training.loop import concatenate_outputs
from tf_tutorials.training.progress import create_progress_bar
from tf_tutorials.training.protocols import StepFn

MAX_ENERGY_ERROR = 1000.0  # A transition with a larger error is divergent.
MIN_RETAINED_DRAWS = 8
MAX_MIXED_RHAT = 1.05  # Up to this, a round is extended. Above it, the round becomes warm-up.
RETUNING_DRAWS = 40  # Transitions that adapt the step size between two rounds.
DEFAULT_LEAPFROG_STEPS = 20  # Until warm-up adapts the count.


class Samples(NamedTuple):
    positions: np.ndarray  # [draws, dimensions, chains], after burn-in and thinning.
    log_density: np.ndarray  # [draws, chains]
    step_size: float  # After adaptation.
    diagnostics: Diagnostics


def integrate_leapfrog(
    log_density: LogDensity,
    position: tf.Tensor,
    momentum: tf.Tensor,
    step_size: float | tf.Tensor,
    step_count: int,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the final position and momentum. Reversible, and nearly conserves the energy."""
    epsilon = tf.convert_to_tensor(step_size, position.dtype)

    def run_step(index: tf.Tensor, position: tf.Tensor, momentum: tf.Tensor) -> tuple:
        # The momentum half-steps that end one step and begin the next are merged.
        momentum_step_size = tf.where(index == 0, 0.5 * epsilon, epsilon)
        momentum += momentum_step_size * compute_gradient(log_density, position)
        return index + 1, position + epsilon * momentum, momentum

    state = tf.constant(0), position, momentum
    _, position, momentum = tf.while_loop(lambda index, *_: index < step_count, run_step, state)
    return position, momentum + 0.5 * epsilon * compute_gradient(log_density, position)


def compute_transition(
    log_density: LogDensity,
    position: tf.Tensor,
    momentum: tf.Tensor,
    uniform: tf.Tensor,
    step_size: tf.Tensor,
    step_count: int,
) -> dict[str, tf.Tensor]:
    """Make one proposal for each chain, and apply the Metropolis test with `uniform`."""
    proposal, final_momentum = integrate_leapfrog(
        log_density, position, momentum, step_size, step_count
    )
    current_log_density, proposal_log_density = log_density(position), log_density(proposal)
    kinetic_change = 0.5 * tf.reduce_sum(final_momentum**2 - momentum**2, axis=0)
    energy_error = current_log_density - proposal_log_density + kinetic_change
    is_finite = tf.math.is_finite(energy_error) & tf.reduce_all(tf.math.is_finite(proposal), axis=0)
    acceptance = tf.where(is_finite, tf.exp(tf.minimum(-energy_error, 0)), 0)
    is_accepted = uniform < acceptance
    return {
        "position": tf.where(is_accepted, proposal, position),
        "log_density": tf.where(is_accepted, proposal_log_density, current_log_density),
        "acceptance": acceptance,
        "is_divergent": ~is_finite | (energy_error > MAX_ENERGY_ERROR),
    }


def sample(
    log_density: LogDensity,
    start: ArrayLike,
    *,
    draws: int = 1000,
    burn_in: float = 0.2,
    thinning: int = 1,
    step_size: float = 0.1,
    leapfrog_steps: int | None = None,
    adapt: bool = True,
    adapt_mass: bool = True,
    target_acceptance: float = 0.9,
    jitter: float = 0.3,
    max_gradients: int = 0,
    watch: Callable[[np.ndarray], np.ndarray] = np.asarray,
    seed: int | np.random.Generator = 0,
    eager: bool = False,
) -> Samples:
    """Run a chain from each column of `start`, which is `[dimensions, chains]`.

    Of each chain's `draws` transitions, the fraction `burn_in` is discarded, and one in `thinning`
    of the rest is retained. With `adapt`, burn-in adapts `step_size` towards `target_acceptance`,
    a mass matrix if `adapt_mass`, and `leapfrog_steps` if that is None. `jitter` randomizes the
    step size of each transition, which prevents periodic trajectories.

    Convergence is assessed on `watch(positions)`, `[draws, quantities, chains]`. A notice is
    printed if any diagnostic fails. With `max_gradients`, a budget of leapfrog steps for each
    chain, sampling instead repeats with more draws until it converges, or raises NotConverged.
    """
    validate_settings(int, POSITIVE, draws=draws, thinning=thinning)
    if leapfrog_steps is not None:
        validate_settings(int, POSITIVE, leapfrog_steps=leapfrog_steps)
    validate_settings(int, NON_NEGATIVE, max_gradients=max_gradients)
    validate_settings(float, POSITIVE, step_size=step_size)
    validate_settings(
        float, FRACTION, burn_in=burn_in, jitter=jitter, target_acceptance=target_acceptance
    )
    start, burn_in_count = validate_start(log_density, start), round(burn_in * draws)
    if len(shape := np.shape(watch(start[None]))) != 3:
        raise ConfigError(
            f"watch must return shape [draws, quantities, chains]; got {list(shape)}."
        )
    if (retained_count := (draws - burn_in_count) // thinning) < MIN_RETAINED_DRAWS:
        raise ConfigError(
            f"draws={draws}, burn_in={burn_in} and thinning={thinning} retain {retained_count} "
            f"draws; diagnostics need at least {MIN_RETAINED_DRAWS}."
        )
    adapts_length, has_warmup = leapfrog_steps is None, adapt and burn_in_count > 0
    step_count = leapfrog_steps or DEFAULT_LEAPFROG_STEPS
    transition: StepFn = partial(compute_transition, log_density, step_count=step_count)
    preconditioner = None
    if has_warmup and (adapt_mass or adapts_length):
        preconditioner = Preconditioner(start, step_count, adapt_mass, adapts_length)
        transition = preconditioner.bind_transition(compute_transition, log_density)

    def get_step_count() -> int:
        return int(preconditioner.step_count) if preconditioner else step_count

    def count_affordable_draws() -> int:
        return (max_gradients - chains.gradient_count) // get_step_count()

    with create_progress_bar(draws, "hmc") as progress_bar:
        rng = np.random.default_rng(seed)
        chains = Chains(transition, start, jitter, rng, eager, progress_bar, get_step_count)
        warmup = Warmup(chains, preconditioner, step_size, target_acceptance, max_gradients > 0)
        if has_warmup:
            warmup.run_windows(burn_in_count)
        elif burn_in_count:
            chains.run_transitions(burn_in_count, step_size, thinning=burn_in_count)
        draw_count, rounds = draws - burn_in_count, []
        while True:
            if max_gradients:
                _print_time_estimate(chains, draw_count * get_step_count(), max_gradients)
            rounds.append(chains.run_transitions(draw_count, warmup.step_size, thinning))
            outputs = concatenate_outputs(rounds)
            diagnostics = compute_diagnostics(
                watch(outputs["position"]), outputs["acceptance"], outputs["is_divergent"]
            )
            if diagnostics.converged or count_affordable_draws() < draws:
                break
            print_notice(f"HMC continues: {'; '.join(diagnostics.problems)}.")
            gradient_count = len(outputs["acceptance"]) * get_step_count()
            if has_warmup and (diagnostics.divergences or diagnostics.rhat.max() > MAX_MIXED_RHAT):
                progress_bar.total += RETUNING_DRAWS
                warmup.adapt_again(outputs, RETUNING_DRAWS)
                rounds, gradient_count = [], 2 * gradient_count
            # The retained work at least doubles, through longer trajectories or more draws.
            draw_count = min(gradient_count // get_step_count(), count_affordable_draws())
            draw_count = max(draw_count, draws - burn_in_count)
            progress_bar.total += draw_count
    _report_problems(diagnostics, max_gradients)
    return Samples(outputs["position"], outputs["log_density"], warmup.step_size, diagnostics)


def _print_time_estimate(chains: Chains, gradient_count: int, max_gradients: int) -> None:
    if seconds := chains.seconds_per_gradient:
        remaining_count = max(gradient_count, max_gradients - chains.gradient_count)
        print_notice(
            f"HMC will sample for about {math.ceil(seconds * gradient_count):,} s. If it does not "
            f"converge, it continues for up to about {math.ceil(seconds * remaining_count):,} s."
        )


def _report_problems(diagnostics: Diagnostics, max_gradients: int) -> None:
    problems = "; ".join(diagnostics.problems)
    if problems and max_gradients:
        raise NotConverged(
            f"HMC did not converge within max_gradients={max_gradients:,}: {problems}. Try a "
            "larger max_gradients, another seed, or a simpler posterior: for a network, a smaller "
            "width or prior_sd, or another activation."
        )
    if problems:
        print_notice(
            f"HMC has not converged: {problems}. Its draws are unreliable. Increase leapfrog_steps "
            "and draws or, if acceptance is low or transitions diverge, use a smaller step size."
        )
