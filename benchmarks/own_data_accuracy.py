"""The derived hyperparameters against scikit-learn, on the same splits of the same tables.

    python benchmarks/own_data_accuracy.py [--tuning] [--splits N] [TABLE ...]

The rules in `training/hyperparameters.py` were tuned on the `--tuning` tables only. Exits 1 if a
lesson's gap to scikit-learn exceeds its limit.
"""

import argparse
import contextlib
import io
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import special
from sklearn import datasets
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tf_tutorials import data
from tf_tutorials.lessons import housing, import_lesson, linear, logistic, softmax
from tf_tutorials.training import SGD, EpochLoop, evaluate_model, hyperparameters, prepare_data

# The limits on `Scores.gap`.
MAX_GAPS = {"linear": 3, "housing": 3, "softmax": 2, "logistic": 4}
DERIVATIONS = {
    "linear": hyperparameters.derive_least_squares_settings,
    "housing": hyperparameters.derive_housing_settings,
    "softmax": hyperparameters.derive_softmax_settings,
    "logistic": hyperparameters.derive_logistic_settings,
}


class TableSpec(NamedTuple):
    is_classification: bool
    create_table: Callable[[], pd.DataFrame]


class Scores(NamedTuple):
    """Test metrics, averaged over the splits."""

    lesson: float
    baseline: float
    gap: float  # Percent more squared error, or percentage points less accuracy.


def generate_table(
    seed: int,
    row_count: int,
    column_count: int,
    class_count: int = 0,
    correlation: float = 0.0,
    signal: float = 3.0,
    imbalance: float = 0.0,
    skewed: bool = False,
    mixed: bool = False,
) -> pd.DataFrame:
    """Return columns with scales from 0.001 to 1e6, and a target that depends on every factor.

    `mixed` adds a categorical column, and sets 5% of the first column to NaN.
    """
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(row_count, column_count))
    correlated = np.sqrt(correlation) * factors[:, :1] + np.sqrt(1 - correlation) * factors
    values = np.exp(correlated) if skewed else correlated + rng.normal(0, 30, column_count)
    table = pd.DataFrame(values * 10 ** rng.uniform(-3, 6, column_count)).add_prefix("c")
    scores = factors @ rng.normal(
        0, signal / np.sqrt(column_count), (column_count, max(class_count, 1))
    )
    if mixed:
        group = rng.geometric(0.3, row_count).clip(1, 12)
        table["group"] = [f"g{index}" for index in group]
        scores += rng.normal(size=(13, scores.shape[1]))[group]
        table.loc[rng.random(row_count) < 0.05, "c0"] = np.nan
    if not class_count:
        return table.assign(target=5e5 + 1e4 * (scores[:, 0] + rng.normal(size=row_count)))
    probabilities = special.softmax(scores - imbalance * np.linspace(0, 1, class_count), axis=1)
    return table.assign(
        target=(probabilities.cumsum(axis=1) < rng.random((row_count, 1))).sum(axis=1)
    )


def load_sklearn_table(name: str) -> pd.DataFrame:
    options = {"scaled": False} if name == "diabetes" else {}
    return getattr(datasets, f"load_{name}")(as_frame=True, **options).frame


def create_table_specs(seed: int, scale: float) -> dict[str, TableSpec]:
    """Return the generated tables by name. `scale` multiplies their row and column counts."""
    shapes = {  # The row count, the column count, and other arguments of `generate_table`.
        "tall": (40_000, 12, {}),
        "correlated": (2_000, 20, {"correlation": 0.999, "signal": 30}),
        "skewed, mixed": (3_000, 8, {"skewed": True, "mixed": True}),
        "short": (100, 30, {"correlation": 0.99, "signal": 30}),
        "tall, 3 classes": (30_000, 10, {"class_count": 3}),
        "unbalanced, 2 classes": (4_000, 10, {"class_count": 2, "imbalance": 8}),
        "unbalanced, 6 classes": (3_000, 10, {"class_count": 6, "imbalance": 7}),
        "correlated, 4 classes": (2_000, 20, {"class_count": 4, "correlation": 0.99}),
        "skewed, mixed, 3 classes": (2_000, 8, {"class_count": 3, "skewed": True, "mixed": True}),
        "few columns, 8 classes": (2_000, 3, {"class_count": 8, "signal": 6}),
        "short, 2 classes": (150, 40, {"class_count": 2, "correlation": 0.5}),
        "separable, 3 classes": (5_000, 6, {"class_count": 3, "signal": 300}),
        "short, noisy": (80, 25, {"correlation": 0.5, "signal": 1}),
        "wide": (60, 150, {"correlation": 0.5}),
    }
    specs = {}
    for index, (name, (row_count, column_count, options)) in enumerate(shapes.items()):
        shape = round(scale * row_count), round(scale * column_count)
        create_table = partial(generate_table, seed + index, *shape, **options)
        specs[name] = TableSpec("class_count" in options, create_table)
    return specs


TUNING_TABLES = create_table_specs(0, 1.0) | {
    name: TableSpec(True, partial(load_sklearn_table, name)) for name in ("iris", "wine")
}
HELD_OUT_TABLES = create_table_specs(1000, 1.3) | {
    name: TableSpec(name != "diabetes", partial(load_sklearn_table, name))
    for name in ("diabetes", "breast_cancer", "digits")
}


def score_lesson(name: str, dataset: data.Dataset, seed: int) -> float:
    """Return the test metric of the lesson's `train`, without its logs, plots and export."""
    lesson = import_lesson(name)
    config, dataset = prepare_data(
        lesson.Config(seed=seed), dataset, lesson.load_data, DERIVATIONS[name]
    )
    feature_count, class_count = dataset.feature_count, len(dataset.classes)
    rng, learning_rate = np.random.default_rng(seed), config.learning_rate
    if lesson is linear:
        model = linear.Line(feature_count, config.start_scale, rng)
    elif lesson is housing:
        model = housing.Regression(feature_count, config.start_scale)
    elif lesson is softmax:
        model = softmax.Softmax(feature_count, class_count)
    else:
        model = logistic.Logistic(feature_count, class_count, config.start_scale, rng)
        learning_rate = logistic.create_decay_schedule(config)
    optimizer = SGD(learning_rate)
    train_step = tf.function(
        lambda features, targets: lesson.step(model, optimizer, features, targets), autograph=False
    )
    EpochLoop(train_step, optimizer, config, dataset, rng).run_all_epochs()
    scores, _ = evaluate_model(model, dataset, include_train=False)
    return scores["test_accuracy" if class_count else "test_mse"]


def score_baseline(table: pd.DataFrame, dataset: data.Dataset) -> float:
    """Return scikit-learn's test metric on the same rows, with its preprocessing of `table`."""
    features, targets = pd.get_dummies(table.drop(columns="target")), table["target"]
    train, test = dataset.train.rows, dataset.evaluation_split[1].rows
    model = LogisticRegression(max_iter=5000) if dataset.classes else LinearRegression()
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), model)
    predicted = pipeline.fit(features.iloc[train], targets.iloc[train]).predict(features.iloc[test])
    expected = targets.iloc[test]
    return float(np.mean(predicted == expected if dataset.classes else (predicted - expected) ** 2))


def compare_with_baseline(
    table: pd.DataFrame, is_classification: bool, split_count: int
) -> dict[str, Scores]:
    """Return the scores of each lesson that applies to the task."""
    lessons = ["softmax", "logistic"] if is_classification else ["linear", "housing"]
    split_scores = []
    with contextlib.redirect_stderr(io.StringIO()):
        for seed in range(split_count):
            dataset = data.load(table, lessons[0], target="target", seed=seed)
            lesson_scores = [score_lesson(name, dataset, seed) for name in lessons]
            split_scores.append([score_baseline(table, dataset), *lesson_scores])
    baseline, *means = np.mean(split_scores, axis=0)
    return {
        lesson: Scores(
            mean, baseline, 100 * (baseline - mean if is_classification else mean / baseline - 1)
        )
        for lesson, mean in zip(lessons, means, strict=True)
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TABLE")
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--splits", type=int, default=10)
    options = parser.parse_args()
    specs, has_failed = TUNING_TABLES if options.tuning else HELD_OUT_TABLES, False
    print("| Table | Size | Lesson | Score | scikit-learn | Worse by |\n" + "| --- " * 6 + "|")
    for name in options.names or specs:
        is_classification, create_table = specs[name]
        table = create_table()
        size = f"{len(table):,} × {table.shape[1] - 1}"
        results = compare_with_baseline(table, is_classification, options.splits)
        for lesson, scores in results.items():
            gap = f"{scores.gap:+.2f}{' points' if is_classification else '%'}"
            if scores.gap > MAX_GAPS[lesson]:
                has_failed, gap = True, f"{gap} (above the limit)"
            cells = name, size, lesson, f"{scores.lesson:.4g}", f"{scores.baseline:.4g}", gap
            print("| " + " | ".join(cells) + " |", flush=True)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
