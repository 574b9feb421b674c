"""Figures of the Bayesian lesson."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from tf_tutorials.data import Dataset, TableEncoder
from tf_tutorials.plots.style import (
    BLUE,
    COLORS,
    LIGHT_GRAY,
    ORANGE,
    create_figure,
    format_label,
    get_sample_slice,
    set_subtitle,
)

METHOD_COLORS = {"hmc": BLUE, "vi": ORANGE}


class PosteriorSummary(NamedTuple):
    """The network's predictions on the grid `x`, in the data's units. Dicts are by method."""

    data: Dataset
    x: np.ndarray
    noise_sd: float
    hmc_converged: bool
    fit_curve: np.ndarray
    fit_losses: np.ndarray  # [steps]
    curves: dict[str, np.ndarray]  # [grid points, draws], without noise.
    noisy_curves: dict[str, np.ndarray]  # [draws, points, 2]: x, and y with noise.
    quantiles: pd.DataFrame  # The table in `predictive.csv`.
    prediction_trace: np.ndarray  # [draws, chains], at the input with the lowest ESS.
    weight_trace: np.ndarray  # [draws, chains]
    elbo_trace: np.ndarray  # [steps]
    final_elbo: float


def plot_posterior(summary: PosteriorSummary) -> dict[str, Figure]:
    """Return the lesson's five figures by name."""
    return {
        "fit": plot_fit(summary),
        "draws": plot_predictive_draws(summary),
        "bands": plot_predictive_bands(summary),
        "traces": plot_traces(summary),
        "elbo": plot_elbo(summary),
    }


def plot_fit(summary: PosteriorSummary) -> Figure:
    title = "A point estimate has no uncertainty, even where there is no data"
    figure, (fit_ax, loss_ax) = create_figure(title, 2)
    _plot_training_points(fit_ax, summary.data)
    fit_ax.plot(summary.x, summary.fit_curve, color=BLUE, label="best fit")
    fit_ax.legend(frameon=False)
    steps = np.arange(len(summary.fit_losses))[get_sample_slice(len(summary.fit_losses))]
    loss_ax.plot(steps, np.log10(summary.fit_losses[steps].clip(1e-30)), color=BLUE)
    loss_ax.set(xlabel="step", ylabel="log₁₀ of the loss")
    loss_ax.locator_params(axis="x", nbins=5)
    return figure


def plot_predictive_draws(summary: PosteriorSummary) -> Figure:
    title = "100 draws from each posterior predictive, noise included"
    figure, axes = create_figure(title, 2, sharey=True)
    for ax, (method, color) in zip(axes, METHOD_COLORS.items(), strict=True):
        segments = list(summary.noisy_curves[method])
        ax.add_collection(LineCollection(segments, color=color, alpha=0.2, linewidth=0.6))
        _annotate_method_panel(ax, summary, method)
    return figure


def plot_predictive_bands(summary: PosteriorSummary) -> Figure:
    title = "90% bands: more data would narrow the dark one (epistemic), not the noise (aleatoric)"
    figure, axes = create_figure(title, 2, sharey=True)
    for ax, (method, color) in zip(axes, METHOD_COLORS.items(), strict=True):
        curves = summary.curves[method]
        curves = curves[:, :: (1 + curves.shape[1] // 5000) | 1]
        noise = np.random.default_rng(0).normal(0, summary.noise_sd, curves.shape[1])
        noisy_bounds = np.percentile(curves + noise, (5, 95), axis=1)
        lower, median, upper = summary.quantiles.filter(like=method).to_numpy().T
        ax.fill_between(summary.x, *noisy_bounds, color=color, alpha=0.2, lw=0, label="plus noise")
        ax.fill_between(summary.x, lower, upper, color=color, alpha=0.5, lw=0, label="the function")
        ax.plot(summary.x, median, "k", lw=0.8, label="median")
        _annotate_method_panel(ax, summary, method)
    axes[1].legend(frameon=False, fontsize=9, loc="best")
    return figure


def plot_traces(summary: PosteriorSummary) -> Figure:
    status = "The predictions mix" if summary.hmc_converged else "Not converged"
    draw_count, chain_count = summary.weight_trace.shape
    description = f"{min(4, chain_count)} of the {chain_count} chains"
    title = f"{status}: traces of {description if chain_count > 1 else 'the one chain'}"
    figure, axes = create_figure(title, 2)
    traces = {
        "the prediction with the lowest ESS": summary.prediction_trace,
        "the first weight": summary.weight_trace,
    }
    draw_indices = np.arange(draw_count)[get_sample_slice(draw_count, 400)]
    for ax, (label, trace) in zip(axes, traces.items(), strict=True):
        for chain, color in zip(trace.T, COLORS[:4], strict=False):
            ax.plot(draw_indices, chain[draw_indices], color=color, lw=0.5, alpha=0.8)
        ax.set(xlabel="draw", ylabel=label)
    return figure


def plot_elbo(summary: PosteriorSummary) -> Figure:
    trace = pd.Series(summary.elbo_trace)
    moving_average = trace.rolling(max(1, len(trace) // 100), min_periods=1).mean()
    title = f"The evidence lower bound ends at about {summary.final_elbo:.4g}"
    figure, (ax,) = create_figure(title)
    sample = get_sample_slice(len(trace), 1000)
    ax.plot(trace.iloc[sample], color=LIGHT_GRAY, lw=0.5, label="each step's estimate")
    ax.plot(moving_average.iloc[sample], color=ORANGE, label="moving average")
    ax.set(xlabel="step", ylabel="ELBO")
    # The lowest 2% are excluded from the limits: early steps and outliers would dominate them.
    lower, upper = np.percentile(trace, 2), trace.iloc[sample].max()
    if lower < upper:
        ax.set_ylim(lower - (upper - lower) / 2, upper + (upper - lower) / 20)
    ax.legend(frameon=False, loc="lower right")
    return figure


def _plot_training_points(ax: Axes, data: Dataset) -> None:
    """Plot the targets against the first feature, and label both axes."""
    encoder = data.get_encoder(TableEncoder)
    train = data.train[get_sample_slice(len(data.train), 300)]
    mean, scale = encoder.means_and_scales[:, 0]
    x, y = train.features[:, 0] * scale + mean, data.target.unscale(train.targets)
    ax.plot(x, y, "k.", ms=7 if len(x) < 50 else 2, label="data", zorder=3)
    suffix = " (other columns at their means)" * (data.feature_count > 1)
    x_label = format_label(encoder.feature_names[0]) + suffix
    ax.set(xlabel=x_label, ylabel=format_label(data.target.name))


def _annotate_method_panel(ax: Axes, summary: PosteriorSummary, method: str) -> None:
    """Add the training points and the name of `method` to `ax`."""
    _plot_training_points(ax, summary.data)
    hmc_title = "HMC" if summary.hmc_converged else "HMC (not converged)"
    set_subtitle(ax, hmc_title if method == "hmc" else "variational inference")
    ax.label_outer()
