"""The exact ridge and lasso weights over a range of penalty strengths, by scikit-learn."""

import warnings

import numpy as np
from sklearn.linear_model import lasso_path, ridge_regression

from tf_tutorials.configs import Housing
from tf_tutorials.data import Dataset, TableEncoder
from tf_tutorials.plots.regression import PenaltyPaths
from tf_tutorials.plots.style import get_sample_slice


def compute_penalty_paths(data: Dataset, weights: np.ndarray, config: Housing) -> PenaltyPaths:
    """Return both paths on the standardized columns, with the run's `weights` for comparison."""
    encoder, sample = data.get_encoder(TableEncoder), get_sample_slice(len(data.train), 20_000)
    features = encoder.unwhiten(data.train.features[sample]).astype(np.float64)
    features, targets = features - features.mean(axis=0), data.train.targets[sample, 0]
    targets = (targets - targets.mean()).astype(np.float64)
    strengths = np.geomspace(min(1e-3, config.strength or 1), max(100, config.strength), 40)[::-1]
    with warnings.catch_warnings(action="ignore"):  # Collinear columns still give a usable plot.
        tiled_targets = np.tile(targets[:, None], len(strengths))
        paths = {
            "ridge": ridge_regression(features, tiled_targets, len(targets) * strengths / 2).T,
            "lasso": lasso_path(features, targets, alphas=strengths / 2, max_iter=300)[1],
        }
    weights = encoder.unwhiten_weights(weights)[:, 0]
    return PenaltyPaths(
        encoder.feature_names, strengths, paths, config.penalty, config.strength, weights
    )
