"""Figures of the linear and housing lessons."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from tf_tutorials.data import Dataset, TableEncoder, builtin
from tf_tutorials.plots.style import (
    BLUE,
    COLORS,
    GRAY,
    ORANGE,
    create_figure,
    format_label,
    get_sample_slice,
    set_subtitle,
)


def plot_fitted_line(data: Dataset, predictions: np.ndarray) -> Figure:
    """Plot the training points of a one-feature data set, and the `predictions` for them."""
    encoder, sample = data.get_encoder(TableEncoder), get_sample_slice(len(data.train))
    mean, scale = encoder.means_and_scales[:, 0]
    x = encoder.unwhiten(data.train.features[sample])[:, 0] * scale + mean
    order = np.argsort(x)
    targets = data.target.unscale(data.train.targets[:, 0])
    rmse = np.sqrt(np.mean((predictions - targets) ** 2))
    figure, (ax,) = create_figure(f"The fit has a root-mean-square error of {rmse:.3g}")
    ax.plot(x, targets[sample], ".", color=BLUE, label="training data")
    ax.plot(x[order], predictions[sample][order], color=ORANGE, lw=2.5, label="fit")
    if data.builtin_name == "line":
        ax.plot(x, builtin.LINE_WEIGHT * x + builtin.LINE_BIAS, "k--", lw=1, label="true line")
    ax.set(xlabel=format_label(encoder.feature_names[0]), ylabel=format_label(data.target.name))
    ax.legend(frameon=False)
    return figure


def plot_predictions(data: Dataset, predictions: np.ndarray) -> Figure:
    """Plot the `predictions` for the evaluation split against its targets."""
    split_name, split = data.evaluation_split
    targets = data.target.unscale(split.targets[:, 0])
    rmse = np.sqrt(np.mean((predictions - targets) ** 2))
    title = f"The root-mean-square error on the {split_name} rows is {rmse:.3g}"
    figure, (ax,) = create_figure(title)
    sample = get_sample_slice(len(split))
    ax.plot(targets[sample], predictions[sample], ".", color=BLUE, label=f"{split_name} row")
    limits = [targets.min(), targets.max()]
    ax.plot(limits, limits, "k--", lw=1, label="perfect prediction")
    target_name = format_label(data.target.name)
    ax.set(xlabel=f"actual {target_name}", ylabel=f"predicted {target_name}")
    ax.legend(frameon=False, loc="upper left")
    return figure


class PenaltyPaths(NamedTuple):
    feature_names: list[str]
    strengths: np.ndarray
    paths: dict[str, np.ndarray]  # For "ridge" and "lasso": weights [features, strengths].
    penalty: str  # The run's penalty, strength and weights.
    strength: float
    weights: np.ndarray


def plot_penalty_paths(penalty_paths: PenaltyPaths) -> Figure:
    feature_names, strengths, paths, run_penalty, run_strength, run_weights = penalty_paths
    title = "Ridge shrinks the weights towards zero; lasso sets them to zero one by one"
    figure, axes = create_figure(title, 2, (10.4, 4.2), sharey=True)
    figure.subplots_adjust(right=0.8, wspace=0.08)
    feature_indices = np.argsort(-np.abs(paths["ridge"][:, -1]))[:14]  # The largest weights.
    for ax, (penalty, path) in zip(axes, paths.items(), strict=True):
        for rank, index in enumerate(feature_indices):
            color, line_style = [*COLORS[:6], GRAY][rank % 7], "--" if rank > 6 else "-"
            # Without the space, the legend would omit a name that starts with an underscore.
            label = " " + format_label(feature_names[index], 18)
            ax.plot(np.log10(strengths), path[index], label=label, color=color, ls=line_style)
            if penalty == run_penalty and run_strength:
                ax.plot(np.log10(run_strength), run_weights[index], "o", ms=4, color=color)
        set_subtitle(ax, f"{penalty} (dots: this run)" if penalty == run_penalty else penalty)
        ax.set(xlabel="log₁₀ of the penalty strength")
    axes[0].set(ylabel="weight of the standardized feature")
    axes[1].legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    return figure
