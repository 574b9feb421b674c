"""Worked answers for 06_bayesian.ipynb. Paste one over its cell, and run the check below it."""

import numpy as np
import tensorflow as tf

from tf_tutorials.lessons import bayesian


# %% Exercise 1
# The tape differentiates the sum over the chains. Each chain's log-density depends on its own
# column only, so that is each chain's gradient. `hmc.integrate_leapfrog` merges adjacent half
# steps, which halves the number of gradients.
def integrate_leapfrog(log_density, position, momentum, step_size, step_count):
    def compute_gradient(position):
        with tf.GradientTape() as tape:
            tape.watch(position)
            value = log_density(position)
        return tape.gradient(value, position)

    for _ in range(step_count):
        momentum += step_size / 2 * compute_gradient(position)
        position += step_size * momentum
        momentum += step_size / 2 * compute_gradient(position)
    return position, momentum


# %% Exercise 2
# `[:, None]` gives shape [dimensions, 1], which broadcasts over the draws. The log-density is
# averaged over the draws, and the entropy is summed over the dimensions.
def estimate_elbo(log_density, mean, log_sd, noise):
    draws = mean[:, None] + tf.exp(log_sd)[:, None] * noise
    entropy = tf.reduce_sum(log_sd + 0.5 * np.log(2 * np.pi * np.e))
    return tf.reduce_mean(log_density(draws)) + entropy


# %% Exercise 3
# With Λ = Σ⁻¹, the ELBO's terms in σⱼ are −½ Λⱼⱼ σⱼ² + log σⱼ, which peak at σⱼ² = 1 / Λⱼⱼ, and
# here Λⱼⱼ = 1 / (1 − ρ²). That is a weight's conditional variance given the other. It tends to
# zero as |ρ| tends to 1, although the marginal variance stays 1.
def compute_mean_field_sd(rho):
    return np.sqrt(1 - rho**2)


# %% Exercise 4
# The mean stays near 1. A reading's gradient, 2e / (1 + e²), vanishes as its error e grows, so the
# outlier has little effect. The sampler needed no change.
def compute_cauchy_log_joint(m, readings):
    log_likelihood = -tf.reduce_sum(tf.math.log1p((m - readings) ** 2), axis=0)
    return bayesian.compute_normal_log_density(m, 5.0) + log_likelihood
