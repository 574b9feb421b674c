"""HMC's mass matrix and trajectory length, estimated from warm-up draws and their gradients.

The inverse mass matrix Σ solves Σ Cov(gradients) Σ = Cov(positions), which minimizes the Fisher
divergence from a standard normal, as in the nutpie sampler. For a Gaussian this gives the exact
covariance, even from chains that have not mixed.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_tutorials.inference.density import LogDensity, compute_gradient
from tf_tutorials.training.protocols import Metrics

MAX_DENSE_DIMENSIONS = 300  # Above this, the mass matrix is diagonal.
_RIDGE = 1e-5  # Directions that the draws do not span keep their diagonal estimate.


class Geometry(NamedTuple):
    factor: np.ndarray  # L, where Σ = L Lᵀ: [dimensions, dimensions], or the diagonal as a column.
    min_scale: float  # The posterior's extreme standard deviations, in the coordinates L⁻¹x.
    max_scale: float


class Preconditioner:
    """Runs transitions in the coordinates z of `position + L z`, with an adjustable length."""

    def __init__(
        self, start: np.ndarray, step_count: int, has_mass_matrix: bool, adapts_length: bool
    ) -> None:
        self.adapts_length = adapts_length
        dimension_count, self.has_mass_matrix = len(start), has_mass_matrix
        is_dense = has_mass_matrix and dimension_count <= MAX_DENSE_DIMENSIONS
        identity = np.eye(dimension_count) if is_dense else np.ones((dimension_count, 1))
        self.factor = tf.Variable(identity.astype(start.dtype))
        self.step_count = tf.Variable(step_count, dtype=tf.int64)

    def bind_transition(
        self, transition: Callable[..., Metrics], log_density: LogDensity
    ) -> Callable[..., Metrics]:
        """Return `transition` as a function of a position and the random inputs."""

        def run_transition(position: tf.Tensor, *random_inputs: tf.Tensor) -> Metrics:
            factor, step_count = self.factor.value(), tf.cast(self.step_count, tf.int32)
            multiply = tf.multiply if factor.shape[1] == 1 else tf.matmul
            outputs = transition(
                lambda offset: log_density(position + multiply(factor, offset)),
                tf.zeros_like(position),
                *random_inputs,
                step_count,
            )
            new_position = position + multiply(factor, outputs["position"])
            gradient = compute_gradient(log_density, new_position)
            return outputs | {"position": new_position, "gradient": gradient}

        return run_transition

    def estimate_geometry(self, positions: np.ndarray, gradients: np.ndarray) -> Geometry | None:
        """Return the estimate from arrays `[draws, dimensions, chains]`, or None if none moved."""
        # Chains are pooled: a short window of one chain underestimates the widest directions.
        x, g = _pool_and_center(positions), _pool_and_center(gradients)
        if not (np.isfinite(g).all() and np.ptp(positions, axis=0).any(axis=1).all()):
            return None
        factor = np.ones((x.shape[1], 1))
        if self.has_mass_matrix:
            # A gradient that is constant, as in an exponential tail, says nothing about the scale.
            x_sd, g_sd = x.std(axis=0), g.std(axis=0)
            factor = np.sqrt(x_sd / np.where(g_sd > 0, g_sd, 1 / x_sd))[:, None]
        x, g = x / factor.T, g * factor.T
        if self.factor.shape[1] > 1:
            root = _solve_fisher_factor(x, g)
            factor, x, g = factor * root, np.linalg.solve(root, x.T).T, g @ root
        max_scale, max_gradient = _estimate_max_scale(x), np.linalg.norm(g, 2) / len(g) ** 0.5
        return Geometry(factor, 1 / max_gradient if max_gradient else max_scale, max_scale)


def _estimate_max_scale(values: np.ndarray) -> float:
    """Return the standard deviation along the widest direction of centered `[draws, dimensions]`.

    The direction comes from the earlier draws and the scale from the later ones, since sampling
    noise inflates the largest singular value of one sample.
    """
    earlier, later = np.array_split(values, 2)
    direction = np.linalg.svd(earlier, full_matrices=False).Vh[0]
    # No narrower than an average direction, which a noisy `direction` could be.
    return float(max(np.mean((later @ direction) ** 2), np.mean(later**2)) ** 0.5)


def _pool_and_center(values: np.ndarray) -> np.ndarray:
    """Return float64 values of shape [draws × chains, dimensions], with a mean of zero."""
    pooled = values.transpose(0, 2, 1).reshape(-1, values.shape[1]).astype(np.float64)
    return pooled - pooled.mean(axis=0)


def _solve_fisher_factor(positions: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """Return the square root of the geometric mean of Cov(positions) and Cov(gradients)⁻¹."""
    position_covariance, gradient_covariance = (
        values.T @ values / len(values) + _RIDGE * np.eye(values.shape[1])
        for values in (positions, gradients)
    )
    root, inverse_root = (_compute_power(gradient_covariance, power) for power in (0.5, -0.5))
    middle = _compute_power(root @ position_covariance @ root, 0.5)
    return _compute_power(inverse_root @ middle @ inverse_root, 0.5)


def _compute_power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, 1e-14 * values[-1]) ** exponent @ vectors.T
