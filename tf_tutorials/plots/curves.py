"""The training curves of a lesson that trains by epochs."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tf_tutorials.plots.style import BLUE, LIGHT_GRAY, ORANGE, create_figure, get_sample_slice
from tf_tutorials.training.history import History


def plot_training_curves(history: History) -> Figure:
    """Plot the loss and accuracy by epoch, and the learning rate unless it is constant."""
    epoch_metrics, batch_losses = history.to_frame(), history.steps["loss"]
    metric_names = [name for name in ("loss", "accuracy") if name in epoch_metrics]
    metric_names += ["learning_rate"] * (epoch_metrics["learning_rate"].nunique() > 1)
    initial_loss, final_loss = epoch_metrics["loss"].iloc[[0, -1]]
    title = f"The training loss goes from {initial_loss:.4g} to {final_loss:.4g}"
    figure, axes = create_figure(title, len(metric_names))
    figure.subplots_adjust(top=0.86)
    steps_per_epoch = len(batch_losses) // len(epoch_metrics)
    has_few_epochs = len(epoch_metrics) <= 10
    if steps_per_epoch > 1 and has_few_epochs:
        sample = get_sample_slice(len(batch_losses), 600)
        epochs = (np.arange(len(batch_losses)) + 0.5) / steps_per_epoch - 0.5
        axes[0].plot(
            epochs[sample], batch_losses[sample], color=LIGHT_GRAY, lw=0.6, label="each batch"
        )
    marker = "o" if has_few_epochs else None
    for ax, name in zip(axes, metric_names, strict=True):
        ax.plot(epoch_metrics[name], color=BLUE, marker=marker, label="training")
        if f"validation_{name}" in epoch_metrics:
            validation_values = epoch_metrics[f"validation_{name}"].dropna()
            ax.plot(validation_values, "--", color=ORANGE, marker=marker, label="validation")
        ax.set(xlabel="epoch", ylabel=name.replace("_", " "))
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        if len(ax.lines) > 1:
            ax.legend(frameon=False, loc="upper right" if name == "loss" else "lower right")
    if "learning_rate" in metric_names:
        axes[-1].ticklabel_format(axis="y", scilimits=(-2, 2))
        if steps_per_epoch > 1:
            axes[-1].set(ylabel="mean learning rate")
    return figure
