"""Figures of the classification lessons."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix

from tf_tutorials.data import Dataset, TextEncoder
from tf_tutorials.plots.style import (
    BLUE,
    COLORS,
    GRAY,
    ORANGE,
    create_figure,
    format_label,
    set_subtitle,
)

MAX_LEGEND_CLASSES = 15  # More entries would overflow the figure.
MAX_WORD_PANELS = 6


def plot_confusion_matrix(data: Dataset, predictions: np.ndarray) -> Figure:
    split_name, split = data.evaluation_split
    class_count = len(data.classes)
    counts = confusion_matrix(split.labels, predictions, labels=range(class_count))
    error_count = len(split) - counts.trace()
    title = f"{error_count:,} of {len(split):,} {split_name} examples are misclassified"
    figure, (ax,) = create_figure(title, size=(5.8, 5.0))
    # The square root keeps small off-diagonal counts visible.
    ax.imshow(np.sqrt(counts), cmap="Blues", vmin=0)
    ax.set(xlabel="predicted", ylabel="actual")
    if class_count <= 20:
        class_names = [format_label(name, 12) for name in data.classes]
        ax.set_yticks(range(class_count), class_names)
        if max(map(len, class_names)) > 3:
            figure.subplots_adjust(left=0.25, bottom=0.22)
            ax.set_xticks(range(class_count), class_names, rotation=35, ha="right")
        else:
            ax.set_xticks(range(class_count), class_names)
        font_size = 11 if class_count < 6 else 8 if class_count < 13 else 6
        for row, column in np.argwhere(counts > 0):
            count = counts[row, column]
            color = "white" if count > counts.max() / 3 else "black"
            ax.text(column, row, str(count), color=color, ha="center", va="center", size=font_size)
    return figure


class DecisionRegions(NamedTuple):
    grid_labels: np.ndarray  # The predicted class at each point of a grid on the plane.
    extent: tuple[float, float, float, float]  # Of the grid: left, right, bottom, top.
    points: np.ndarray  # [examples, 2]: examples projected onto the plane.
    labels: np.ndarray
    predictions: np.ndarray


def plot_decision_regions(data: Dataset, regions: DecisionRegions) -> Figure:
    split_name, _ = data.evaluation_split
    grid_labels, extent, points, labels, predictions = regions
    title = f"The predicted classes on one plane, and the {split_name} examples"
    figure, (ax,) = create_figure(title)
    colors = [COLORS[label % len(COLORS)] for label in range(len(data.classes))]
    ax.imshow(
        grid_labels,
        cmap=ListedColormap(colors),
        vmin=-0.5,
        vmax=len(colors) - 0.5,
        origin="lower",
        extent=extent,
        aspect="auto",
        alpha=0.2,
    )
    if len(data.classes) > MAX_LEGEND_CLASSES:
        other_points = points[labels >= MAX_LEGEND_CLASSES]
        ax.plot(*other_points.T, ".", color=GRAY, ms=3, label=" other classes")
    for label, class_name in enumerate(data.classes[:MAX_LEGEND_CLASSES]):
        marker, legend_label = "os^Dv"[label % 5], " " + format_label(class_name, 14)
        ax.plot(*points[labels == label].T, marker, color=colors[label], ms=4, label=legend_label)
    # An example lies off the plane, so its prediction may differ from that at its projection.
    if (is_misclassified := predictions != labels).any():
        ax.plot(
            *points[is_misclassified].T, "ko", mfc="none", ms=9, mew=0.8, label=" misclassified"
        )
    ax.set(xlabel="direction that best separates the classes", ylabel="next best direction")
    ax.legend(fontsize=8, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    figure.subplots_adjust(right=0.78)
    return figure


def _plot_image_grid(
    title: str,
    images: np.ndarray,
    captions: Sequence[str],
    column_count: int,
    is_signed: bool = False,
) -> Figure:
    """Plot `images`, [count, height, width, channels], on one Axes, which renders quickly."""
    if is_signed:
        images = images.sum(axis=-1, keepdims=True) / (np.abs(images.sum(axis=-1)).max() or 1)
    elif len(images):
        images = (images - images.min()) / (np.ptp(images) or 1)
    row_count = max(1, -(-len(images) // column_count))
    # A cell is one unit wide, and 0.25 of its height is for the caption.
    height, width = 0.9 * np.array(images.shape[1:3]) / max(images.shape[1:3])
    figure_height = 0.55 + 7.8 * (height + 0.25) * row_count / column_count
    figure, (ax,) = create_figure(title, size=(8.0, max(1.2, figure_height)))
    figure.subplots_adjust(left=0.02, right=0.98, bottom=0.01)
    colormap, min_value = ("RdBu", -1) if is_signed else ("gray", 0)
    for index, (image, caption) in enumerate(zip(images, captions, strict=True)):
        x, y = index % column_count + 0.5, index // column_count * (height + 0.25) + 0.2
        extent = x - width / 2, x + width / 2, y + height, y
        ax.imshow(image, cmap=colormap, vmin=min_value, vmax=1, extent=extent)
        ax.text(x, y - 0.03, caption, ha="center", va="bottom", size=8)
    ax.set(xlim=(0, column_count), ylim=(row_count * (height + 0.25), 0))
    ax.axis("off")
    return figure


def plot_weight_images(data: Dataset, weights: np.ndarray) -> Figure:
    """Plot the first 20 rows of `weights`, [classes, pixels], as images."""
    images = weights[:20].reshape(-1, *data.train.features.shape[1:])
    title = "Each class's weights: a bright pixel raises its logit on blue, and lowers it on red"
    captions = [format_label(name) for name in data.classes[:20]]
    return _plot_image_grid(title, images, captions, 5, is_signed=True)


def plot_filters(kernels: np.ndarray) -> Figure:
    """Plot `kernels`, [height, width, channels, filters], as one image for each filter."""
    images = kernels.transpose(3, 0, 1, 2)
    title = "Each first-layer filter responds to bright pixels on blue and dark pixels on red"
    captions = [str(index) for index in range(len(images))]
    return _plot_image_grid(title, images, captions, 8, is_signed=True)


def plot_misclassified_images(data: Dataset, predictions: np.ndarray) -> Figure:
    split_name, split = data.evaluation_split
    error_indices = np.flatnonzero(predictions != split.labels)
    class_names = [format_label(name, 12) for name in data.classes]
    column_count = 10 if max(map(len, class_names)) <= 3 else 4  # Long captions need wider cells.
    indices = error_indices[: 3 * column_count]
    captions = [f"{class_names[split.labels[i]]} → {class_names[predictions[i]]}" for i in indices]
    title = (
        f"{len(indices)} of the {len(error_indices):,} misclassified {split_name} images "
        "(actual → predicted)"
    )
    return _plot_image_grid(title, split.features[indices], captions, column_count)


def plot_word_effects(data: Dataset, effects: np.ndarray) -> Figure:
    """Plot the words with the largest positive `effects`, [words, classes], for each class."""
    words, classes = data.get_encoder(TextEncoder).words, data.classes[:MAX_WORD_PANELS]
    scope = "each class" if classes == data.classes else f"the first {len(classes)} classes"
    title, width = (
        f"The words with the largest effect on the logit, for {scope}",
        3.6 * len(classes),
    )
    figure, axes = create_figure(title, len(classes), (width + 1.2, 4.4))
    figure.subplots_adjust(left=1.5 / figure.get_figwidth(), wspace=0.65)
    colors = [ORANGE, BLUE, *COLORS[2:]]
    for ax, class_name, values, color in zip(axes, classes, effects.T, colors, strict=False):
        indices = np.argsort(-values)[: min(15, (values > 0).sum())]
        ax.barh(range(len(indices)), values[indices], color=color)
        ax.set_yticks(range(len(indices)), [format_label(words[index], 15) for index in indices])
        set_subtitle(ax, f"towards {format_label(class_name)}")
        ax.set(xlabel="change in the logit, over other classes")
        ax.invert_yaxis()
    return figure
