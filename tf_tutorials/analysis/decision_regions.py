"""A classifier's predictions on a plane through its feature space."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from tf_tutorials.data import Dataset
from tf_tutorials.plots.classification import DecisionRegions
from tf_tutorials.plots.style import get_sample_slice
from tf_tutorials.training import Model, compute_outputs

GRID_SIZE = 160


def compute_decision_regions(model: Model, data: Dataset) -> DecisionRegions:
    """Predict on the plane that best separates the class means, and project examples onto it."""
    _, split = data.evaluation_split
    split = split[get_sample_slice(len(split), 600)]
    train = data.train[get_sample_slice(len(data.train))]
    center = train.features.mean(axis=0)
    # Whitened features have equal variance in all directions, so the class means select the plane.
    class_means = np.stack(
        [train.features[train.labels == label].mean(axis=0) for label in np.unique(train.labels)]
    )
    deviations = (train.features - center) / (10 * len(train)) ** 0.5
    directions = randomized_svd(
        np.concatenate([class_means - center, deviations]), 2, random_state=0
    )
    plane = np.resize(directions[2], (2, data.feature_count))
    plane[1] *= data.feature_count > 1
    points = (split.features - center) @ plane.T
    x, y = np.linspace(points.min(axis=0) - 0.3, points.max(axis=0) + 0.3, GRID_SIZE).T
    grid = np.stack(np.meshgrid(x, y), -1).reshape(-1, 2)
    # In chunks, which bounds the memory for a wide table.
    grid_labels = [
        compute_outputs(model, (chunk @ plane + center).astype(np.float32)).argmax(1)
        for chunk in np.array_split(grid, 1 + data.feature_count // 100)
    ]
    return DecisionRegions(
        np.concatenate(grid_labels).reshape(GRID_SIZE, GRID_SIZE),
        (x[0], x[-1], y[0], y[-1]),
        points,
        split.labels,
        compute_outputs(model, split.features).argmax(1),
    )
