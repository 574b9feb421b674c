"""Predictions from posterior draws of a network's weights: the exported model, and a summary."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import tensorflow as tf
from scipy.special import ndtri

from tf_tutorials.data import Dataset, TableEncoder
from tf_tutorials.inference.hmc import Samples
from tf_tutorials.inference.vi import MeanField
from tf_tutorials.plots.posterior import PosteriorSummary
from tf_tutorials.training.restarts import Fit

# Maps weights [size, copies] and features [points, inputs] to predictions [points, copies].
type NetworkFn = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]

SAVED_DRAW_COUNT = 500
GRID_SIZE = 161
MAX_ELEMENTS_PER_CALL = 2**23  # Of size × points × copies, which bounds a network call's memory.


def flatten_chains(positions: np.ndarray) -> np.ndarray:
    """Reshape [draws, size, chains] to [size, draws × chains]."""
    return positions.transpose(1, 0, 2).reshape(positions.shape[1], -1)


def predict_with_samples(
    network: NetworkFn, weights: np.ndarray, features: np.ndarray
) -> np.ndarray:
    """Return `[points, copies]` or, if `weights` are HMC's positions, `[draws, points, chains]`."""
    if weights.ndim == 3:
        predictions = predict_with_samples(network, flatten_chains(weights), features)
        return predictions.reshape(len(features), len(weights), -1).transpose(1, 0, 2)
    chunk_size = max(1, MAX_ELEMENTS_PER_CALL // (len(weights) * len(features)))
    chunks = np.split(weights, range(chunk_size, weights.shape[1], chunk_size), axis=1)
    return np.concatenate([network(tf.constant(chunk), features) for chunk in chunks], axis=1)


def create_grid(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return evenly spaced values of the first column, in its units, and their features.

    Any other columns are at their means. On the course's points the grid is from −8 to 8.
    """
    mean, scale = data.get_encoder(TableEncoder).means_and_scales[:, 0]
    column = data.train.features[:, 0]
    margin = np.ptp(column) / 6
    features = np.zeros((GRID_SIZE, data.feature_count))
    features[:, 0] = np.linspace(column.min() - margin, column.max() + margin, GRID_SIZE).round(12)
    return features[:, 0] * scale + mean, features


def get_diagnostic_inputs(data: Dataset) -> np.ndarray:
    """Return the inputs for assessing convergence: the grid or, with several features, 100 rows."""
    if data.feature_count == 1:
        return create_grid(data)[1]
    return data.evaluation_split[1].features[:100]


class PosteriorPredictive(tf.Module):
    """The posterior predictive's mean and 90% interval, noise included: `[batch, 3]`."""

    def __init__(
        self, network: NetworkFn, positions: np.ndarray, noise_sd: float, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self.network, draws = network, flatten_chains(positions)
        indices = np.linspace(0, draws.shape[1] - 1, SAVED_DRAW_COUNT).astype(int)
        self.weights = tf.Variable(draws[:, indices], name="weights")  # [size, draws]
        # Fixed normal quantiles, so that the interval is a deterministic function of the input.
        noise = noise_sd * ndtri((rng.permutation(SAVED_DRAW_COUNT) + 0.5) / SAVED_DRAW_COUNT)
        self.noise = tf.constant(noise.astype(draws.dtype))
        self._max_block_size = max(1, MAX_ELEMENTS_PER_CALL // (len(draws) * SAVED_DRAW_COUNT))

    def __call__(self, features: tf.Tensor) -> tf.Tensor:
        # Memory grows with rows × draws, so the rows are processed in blocks.
        row_count = tf.shape(features)[0]
        block_size = tf.clip_by_value(row_count, 1, self._max_block_size)
        # Pad to full blocks, and to at least one: `map_fn` cannot stack zero results.
        padding = tf.maximum(-row_count % block_size, 1 - row_count)
        padded_features = tf.pad(features, [[0, padding], [0, 0]])
        blocks = tf.reshape(padded_features, [-1, block_size, features.shape[1]])
        outputs = tf.map_fn(self._summarize_block, blocks, fn_output_signature=self.noise.dtype)
        return tf.reshape(outputs, [-1, 3])[:row_count]

    @tf.autograph.experimental.do_not_convert  # Conversion in `map_fn` takes longer than the call.
    def _summarize_block(self, features: tf.Tensor) -> tf.Tensor:
        predictions = self.network(self.weights, features)
        noisy_predictions, tail_count = predictions + self.noise, SAVED_DRAW_COUNT // 20
        lower, upper = (
            sign * tf.math.top_k(sign * noisy_predictions, tail_count).values[:, -1]
            for sign in (-1, 1)
        )
        return tf.stack([tf.reduce_mean(predictions, axis=1), lower, upper], axis=1)


def sample_noisy_curves(
    x: np.ndarray, curves: np.ndarray, noise_sd: float, rng: np.random.Generator
) -> np.ndarray:
    """Return up to 100 random columns of `curves`, with noise, as `[draws, 100 points, 2]`."""
    sample_x = np.linspace(x[0], x[-1], 100)
    indices = rng.permutation(curves.shape[1])[:100]
    y = np.stack([np.interp(sample_x, x, curves[:, index]) for index in indices])
    return np.stack(np.broadcast_arrays(sample_x, rng.normal(y, noise_sd)), axis=-1)


def summarize_posterior(
    network: NetworkFn,
    data: Dataset,
    fit: Fit,
    samples: Samples,
    approximation: MeanField,
    draws: dict[str, np.ndarray],
    noise_sd: float,
    rng: np.random.Generator,
) -> PosteriorSummary:
    """Predict on the grid with `fit`, and with each method's `draws`, `[size, copies]`."""

    def predict_targets(weights: np.ndarray, features: np.ndarray) -> np.ndarray:
        return data.target.unscale(predict_with_samples(network, weights, features))

    x, features = create_grid(data)
    curves, noisy_curves, quantiles = {}, {}, pd.DataFrame({"x": x})
    for method, weights in draws.items():
        curves[method] = predict_targets(weights, features)
        noisy_curves[method] = sample_noisy_curves(x, curves[method], noise_sd, rng)
        column_names = [f"{method}_q{percent:02}" for percent in (5, 50, 95)]
        quantiles[column_names] = np.percentile(curves[method], (5, 50, 95), axis=1).T
    min_ess_input = get_diagnostic_inputs(data)[samples.diagnostics.ess.argmin(), None]
    return PosteriorSummary(
        data=data,
        x=x,
        noise_sd=noise_sd,
        hmc_converged=samples.diagnostics.converged,
        fit_curve=predict_targets(fit.weights, features),
        fit_losses=fit.losses,
        curves=curves,
        noisy_curves=noisy_curves,
        quantiles=quantiles,
        prediction_trace=predict_targets(samples.positions, min_ess_input)[:, 0],
        weight_trace=samples.positions[:, 0],
        elbo_trace=approximation.trace,
        final_elbo=approximation.elbo,
    )
