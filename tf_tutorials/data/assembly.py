"""Class labels and splits, shared by every kind of custom data set."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tf_tutorials.console import format_names, print_notice
from tf_tutorials.data.dataset import Dataset, Split, create_holdout_mask
from tf_tutorials.data.encoders import ClassName, Encoder, Target
from tf_tutorials.data.tabular import columns, numbers
from tf_tutorials.errors import DataError

TEST_FRACTION, MIN_ROWS_TO_SPLIT, MAX_CLASSES = 0.2, 10, 1000


def encode_labels(name: str, cells: pd.Series) -> tuple[np.ndarray, Target]:
    if cells.isna().any():
        raise DataError(f"Example {cells.isna().argmax() + 1} has no {name}.")
    classes: Sequence[ClassName]
    if cells.dtype.kind in numbers.NUMERIC_KINDS + "b":
        labels, values = pd.factorize(cells, sort=True)
        classes = [
            int(value) if isinstance(value, float) and value.is_integer() else value
            for value in values.tolist()
        ]
    else:
        text = cells.astype("str").str.strip()
        exact = cells.dtype == "category" or columns.requires_exact_labels(name, text)
        labels, classes = columns.factorize_labels(text, exact)
    if len(classes) < 2:
        raise DataError(f"{name!r} has only one class, {classes[0]!r}; expected at least two.")
    is_continuous = any(isinstance(value, float) for value in classes) and len(classes) > 20
    if is_continuous or len(classes) > min(MAX_CLASSES, max(len(cells) / 2, 3)):
        raise DataError(
            f"{name!r} has {len(classes):,} distinct values in {len(cells):,} rows: too many for "
            "classes. Select another --target, or run a regression with linear or housing."
        )
    if singletons := [classes[label] for label in np.flatnonzero(np.bincount(labels) == 1)]:
        print_notice(f"Classes with one example, perhaps misspelt: {format_names(singletons)}.")
    return labels.astype(np.int32), Target(name, list(classes))


def compute_split_indices(
    targets: np.ndarray, split_names: np.ndarray | None, seed: int
) -> dict[str, np.ndarray]:
    """Return each split's row indices, preserving any splits that `split_names` assigns."""
    indices = {"train": np.arange(len(targets))}
    if split_names is not None:
        indices = {
            name: np.flatnonzero(split_names == name) for name in ("train", "validation", "test")
        }
    if not len(indices.get("test", ())):
        if len(train_indices := indices["train"]) >= MIN_ROWS_TO_SPLIT:
            is_test = create_holdout_mask(targets[train_indices], TEST_FRACTION, seed)
            indices |= {"train": train_indices[~is_test], "test": train_indices[is_test]}
        else:
            print_notice(
                f"No test split or test metrics: a split requires at least {MIN_ROWS_TO_SPLIT} "
                f"examples; got {len(train_indices)}."
            )
    return {name: row_indices for name, row_indices in indices.items() if len(row_indices)}


def create_dataset(
    name: str,
    encoder: Encoder,
    target: Target,
    all_examples: Split,
    split_indices: dict[str, np.ndarray],
) -> Dataset:
    splits = {split_name: all_examples[indices] for split_name, indices in split_indices.items()}
    train_labels = set(np.unique(splits["train"].labels) if target.classes else ())
    if missing_classes := [
        value for label, value in enumerate(target.classes) if label not in train_labels
    ]:
        raise DataError(f"There are no training examples of {format_names(missing_classes)}.")
    return Dataset(
        name,
        encoder,
        target,
        splits["train"],
        splits.get("test"),
        splits.get("validation"),
        is_custom=True,
    )
