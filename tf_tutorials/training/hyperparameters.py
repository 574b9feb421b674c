"""Hyperparameters for data that the lessons' default values were not tuned on.

Gradient descent is stable below a learning rate of 2 over the loss's largest curvature, and needs
a step count proportional to the condition number. For a linear model both follow from the
eigenvalues of the features' second moments, which whitening equalizes for a table.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from tf_tutorials import configs
from tf_tutorials.configs import Auto, Config, EpochConfig
from tf_tutorials.console import print_notice
from tf_tutorials.data import Dataset, TableEncoder
from tf_tutorials.errors import DataError

type Settings = dict[str, float]
type Derivation = tuple[Settings, Dataset]  # The data may be whitened.

MAX_WHITENED_FEATURES = 1000  # The whitening matrix is stored with the run.
MAX_BAYESIAN_ROWS, BAYESIAN_GRADIENT_BUDGET = 20_000, 4_000_000
_MIN_ROWS_PER_FEATURE = 4  # A table with fewer needs regularization.
_MNIST_STEP_COUNT = 13_750  # The softmax original's: 25 epochs of 550 steps.


def apply_settings[C: Config](config: C, data: Dataset, settings: Settings) -> C:
    """Return `config` with each of `settings` that the user did not set, and report them."""
    derived = {
        name: value if isinstance(value, int) else float(f"{value:.3g}")
        for name, value in settings.items()
        if isinstance(getattr(config, name), Auto)
    }
    if derived:
        values = ", ".join(f"{name}={value:.10g}" for name, value in derived.items())
        print_notice(f"Derived for {data.name}: {values}.")
    changes: dict[str, Any] = {name: configs.mark_auto(value) for name, value in derived.items()}
    return replace(config, **changes)


def _prefer_explicit[T](value: T, derived: T) -> T:
    return derived if isinstance(value, Auto) else value


def _select_batch_size(config: EpochConfig, data: Dataset, max_size: int) -> int:
    """Return a size that gives near-equal batches: a tiny last batch has a very noisy gradient."""
    row_count = len(data.train)
    even_size = math.ceil(row_count / math.ceil(row_count / max_size))
    return min(_prefer_explicit(config.batch_size, even_size) or row_count, row_count)


def _count_epochs(step_count: float, data: Dataset, batch_size: int) -> int:
    return math.ceil(step_count / math.ceil(len(data.train) / batch_size))


def _compute_spectrum(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues and eigenvectors of the second moments, above rounding error."""
    blocks = (features[i : i + 2**16].astype(np.float64) for i in range(0, len(features), 2**16))
    values, vectors = np.linalg.eigh(sum(block.T @ block for block in blocks) / len(features))
    is_significant = values > 1e-11 * values[-1]
    return values[is_significant], vectors[:, is_significant]


def _compute_max_eigenvalue(features: np.ndarray) -> float:
    """Return the largest eigenvalue of the second moments, or 1, which is that of the bias."""
    from sklearn.utils.extmath import randomized_svd  # Slow to import, and not used to predict.

    sample = features[:: 1 + len(features) // 5000]
    singular_value = randomized_svd(sample.reshape(len(sample), -1), 1, random_state=0)[1][0]
    return max(1.0, float(singular_value) ** 2 / len(sample))


def _whiten_dataset(data: Dataset, damping: float) -> Dataset:
    """Return `data` with each eigenvalue λ of its features mapped to λ / (λ + damping)."""
    values, vectors = _compute_spectrum(data.train.features)
    matrix = vectors / np.sqrt(values + damping) @ vectors.T
    encoder = replace(data.get_encoder(TableEncoder), whitening=matrix.astype(np.float32).tolist())
    return data.reencode(encoder, encoder.whiten)


def _estimate_batch_curvature(data: Dataset, batch_size: int) -> float:
    """Return the extra curvature from mini-batch sampling, or 0 for a full batch."""
    return 0.0 if batch_size == len(data.train) else 20 * data.feature_count / batch_size


def _select_ridge_alpha(data: Dataset) -> tuple[float, float]:
    """Return the ridge penalty with the lowest leave-one-out error, and that error."""
    from sklearn.linear_model import RidgeCV

    sample = data.train[:: 1 + len(data.train) // 5000]
    targets = np.eye(len(data.classes))[sample.labels] if data.classes else sample.targets
    ridge = RidgeCV(len(sample) * np.logspace(-9, 1, 31))
    ridge.fit(sample.features.astype(np.float64), targets.astype(np.float64))
    return float(ridge.alpha_), -float(ridge.best_score_)


def derive_least_squares_settings(
    config: EpochConfig, data: Dataset, penalty: str = "none", strength: float = 0.0
) -> Derivation:
    """Derive the settings of a linear regression, with an optional ridge or lasso penalty."""
    row_count, feature_count = len(data.train), data.feature_count
    batch_size = _select_batch_size(config, data, row_count)
    can_whiten = feature_count <= MAX_WHITENED_FEATURES
    # Stopping at this sum acts as a ridge penalty of row_count / (2 * learning_rate_sum).
    learning_rate_sum = 7.5
    # With few rows least squares overfits, so training stops early.
    is_short = penalty == "none" and 2 < row_count < _MIN_ROWS_PER_FEATURE * feature_count
    alpha = _select_ridge_alpha(data)[0] if is_short else 0.0
    if penalty == "none" and can_whiten:
        if batch_size == row_count and isinstance(config.learning_rate, Auto):
            # Up to 1,000 steps where they are cheap, since a custom optimizer may need them.
            cheap_sum = 5e6 / (row_count * feature_count)
            learning_rate_sum = float(np.clip(cheap_sum, learning_rate_sum, 250))
        # Each step now halves the error in every direction that is not damped.
        data = _whiten_dataset(data, damping=2 * learning_rate_sum * alpha / row_count)
        max_curvature = 2.0
    else:
        # A penalty applies to the source's columns, which whitening would mix.
        ridge = strength / 2 if penalty == "ridge" else 0.0
        max_curvature = _compute_max_eigenvalue(data.train.features) + ridge
        min_eigenvalue = _compute_spectrum(data.train.features)[0][0] if can_whiten else 0.0
        damping = 2 * learning_rate_sum * alpha / row_count
        learning_rate_sum /= max(min(min_eigenvalue + ridge, 1.0), damping, 1e-9)
    stable_rate = 0.5 / (max_curvature + _estimate_batch_curvature(data, batch_size))
    # A larger explicit learning rate gets no fewer steps, so that divergence is detected.
    learning_rate = min(stable_rate, _prefer_explicit(config.learning_rate, stable_rate))
    max_steps = min(50_000, max(300, 2e10 / (batch_size * feature_count)))
    epochs = _count_epochs(min(learning_rate_sum / learning_rate, max_steps), data, batch_size)
    settings = {"learning_rate": stable_rate, "epochs": epochs, "batch_size": batch_size}
    return settings | {"start_scale": 0.0}, data


def derive_housing_settings(config: configs.Housing, data: Dataset) -> Derivation:
    return derive_least_squares_settings(config, data, config.penalty, config.strength)


def _estimate_prior_variance(data: Dataset) -> float:
    """Return 1, as in scikit-learn, or more if classes differ along low-variance directions."""
    if len(data.train) < _MIN_ROWS_PER_FEATURE * data.feature_count:
        return 1.0
    # A logit's weights are about those of a regression on the labels, over its squared error.
    # The 4 is a safety factor.
    alpha, error = _select_ridge_alpha(data)
    return max(1.0, 1 / (4 * alpha * max(error, 0.01)))


def _prepare_table_classifier(
    config: EpochConfig, data: Dataset
) -> tuple[int, int, float, Dataset]:
    """Return the epoch count, batch size, largest curvature and whitened data."""
    row_count, step_count = len(data.train), 1000
    # A long table's batches need only be large relative to the feature count.
    max_size = row_count if row_count <= 8192 else int(np.clip(40 * data.feature_count, 2048, 8192))
    batch_size = _select_batch_size(config, data, max_size)
    if data.feature_count <= MAX_WHITENED_FEATURES:
        # Low-variance directions converge slowly enough that stopping after `step_count` steps
        # regularizes them as a normal prior on each weight would.
        damping = 2 * step_count / (row_count * _estimate_prior_variance(data))
        data = _whiten_dataset(data, damping)
    curvature = _compute_max_eigenvalue(data.train.features)
    curvature += _estimate_batch_curvature(data, batch_size) / 10
    return _count_epochs(step_count, data, batch_size), batch_size, curvature, data


def derive_logistic_settings(config: configs.Logistic, data: Dataset) -> Derivation:
    epochs, batch_size, curvature, data = _prepare_table_classifier(config, data)
    step_count = _prefer_explicit(config.epochs, epochs) * math.ceil(len(data.train) / batch_size)
    return {
        # The loss is a sum, with at most a sixth of the cross-entropy's curvature.
        "learning_rate": 12 / (curvature * batch_size),
        "epochs": epochs,
        "batch_size": batch_size,
        "decay_steps": math.ceil(step_count / 7),
        "tolerance": 0.0,
    }, data


def derive_softmax_settings(config: EpochConfig, data: Dataset) -> Derivation:
    if data.is_fallback:
        return {"epochs": _count_epochs(_MNIST_STEP_COUNT, data, 100)}, data
    if data.encoder.kind == "table":
        epochs, batch_size, curvature, data = _prepare_table_classifier(config, data)
        learning_rate = 2 / curvature
    else:
        batch_size = _select_batch_size(config, data, 100)
        max_epochs = int(np.clip(5e8 / (len(data.train) * data.feature_count), 200, 1000))
        epochs = min(_count_epochs(_MNIST_STEP_COUNT, data, batch_size), max_epochs)
        learning_rate = 0.5 / _compute_max_eigenvalue(data.train.features)
    return {"learning_rate": learning_rate, "epochs": epochs, "batch_size": batch_size}, data


def derive_convnet_settings(config: EpochConfig, data: Dataset) -> Derivation:
    batch_size = _select_batch_size(config, data, 100 if len(data.train) > 1000 else 32)
    epochs = int(np.clip(_count_epochs(1000, data, batch_size), 6, 100))
    settings: Settings = {"epochs": epochs, "batch_size": batch_size}
    if data.is_custom:  # At most a third of MNIST's learning rate, as a margin against divergence.
        settings["learning_rate"] = 0.0005 * min(batch_size, 100)
    return settings, data


def derive_text_settings(config: EpochConfig, data: Dataset) -> Derivation:
    batch_size = _select_batch_size(config, data, 100)
    return {"epochs": max(2, _count_epochs(90, data, batch_size)), "batch_size": batch_size}, data


def derive_bayesian_settings(config: configs.Bayesian, data: Dataset) -> Derivation:
    if len(data.train) > MAX_BAYESIAN_ROWS:
        raise DataError(
            f"{data.name} has {len(data.train):,} training rows, and bayesian takes at most "
            f"{MAX_BAYESIAN_ROWS:,}, since HMC reads every row at each step. Pass a sample of them."
        )
    # Proportional to the time of one gradient.
    cost = 20 + 0.6 * data.feature_count + 20 * (config.depth - 1) * config.width
    cost *= len(data.train) * config.width
    settings: Settings = {
        "prior_sd": 1.0,
        # The chains start from the best fit, and from a poor local optimum they may never leave.
        "restarts": int(np.clip(8e7 / cost, 4, 32)),
        "learning_rate": 0.03,
        "epochs": 3000,
        "chains": 4,
        "draws": 800,
        "burn_in": 0.3,
        "leapfrog_steps": 0 if config.adapt and config.burn_in else 200,
        "vi_steps": int(np.clip(3e9 / cost, 3000, 50_000)),
    }
    if isinstance(config.draws, Auto):  # An explicit number of draws is not extended.
        settings["max_gradients"] = BAYESIAN_GRADIENT_BUDGET
    return settings, data


def derive_noise_sd(
    config: configs.Bayesian, data: Dataset, squared_error: float, weight_count: int
) -> configs.Bayesian:
    """Return `config` with `noise_sd` estimated from a fit's sum of squared residuals."""
    if not data.is_custom or config.preset == "original":
        return config
    row_count = len(data.train)
    # Each fitted weight removes a degree of freedom. With more weights than rows the residuals
    # vanish, so the lower bound rises as the row count falls.
    degrees_of_freedom = max(row_count - weight_count, row_count / 4)
    sd = max(math.sqrt(squared_error / degrees_of_freedom), 1 / row_count, 0.02)
    return apply_settings(config, data, {"noise_sd": min(sd, 1.0) * data.target.scale})
