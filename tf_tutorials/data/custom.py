"""Data sets built from custom tables, images and texts."""

from collections.abc import Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from tf_tutorials.configs import LESSONS
from tf_tutorials.console import format_names
from tf_tutorials.data import sources, text
from tf_tutorials.data.dataset import Dataset
from tf_tutorials.data.encoders import normalize_name
from tf_tutorials.data.media import create_image_dataset, create_text_dataset
from tf_tutorials.data.table_datasets import load_table
from tf_tutorials.data.tabular.options import TableOptions
from tf_tutorials.data.tabular.tables import TableSource
from tf_tutorials.errors import DataError


def load(
    source: TableSource, lesson: str, *, seed: int = 0, offline: bool = False, **options: Any
) -> Dataset:
    """Return a data set for `lesson` from a table file, a DataFrame, a directory or "tfds:NAME".

    `seed` selects the test rows if the source has no test split. `options` apply to a table:
    `target` names the column to predict, and `drop` the columns to exclude; `numeric`,
    `categorical`, `text`, `header_row`, `footer_rows`, `delimiter`, `decimal`, `encoding`, `sheet`,
    `date_format` and `missing` overrule what is inferred.
    """
    input_kinds, table_options = _get_input_kinds(lesson), TableOptions(**options)
    task = LESSONS[lesson].task
    if not isinstance(source, str | PathLike):
        return load_table("table", source, task, input_kinds, table_options, seed)
    given = {key: value for key, value in asdict(table_options).items() if value not in (None, [])}
    path, is_tfds = Path(source).expanduser(), str(source).startswith("tfds:")
    has_text_files = "text" in input_kinds and not is_tfds
    name = str(source) if is_tfds else path.resolve().name
    if not (is_tfds or path.exists()):
        raise DataError(f"{path} does not exist.")
    if not (is_tfds or path.is_dir()):
        data = load_table(name, path, task, input_kinds, table_options, seed)
    elif input_kinds == ("table",):
        raise DataError(f"{lesson} requires a table (CSV, TSV, Excel or Parquet); got {name}.")
    elif unused := [key for key in given if key != "encoding" or not has_text_files]:
        flag = unused[0].replace("_", "-")
        raise DataError(f"--{flag} applies only to tables, and {name} is not a table.")
    else:
        if is_tfds:
            examples = sources.read_tfds(name.removeprefix("tfds:"), input_kinds[-1], offline)
        else:
            examples = sources.read_directory(path, input_kinds[-1], table_options.encoding)
        create_dataset = create_text_dataset if "text" in input_kinds else create_image_dataset
        data = create_dataset(name, examples, seed)
    location = name if is_tfds else str(path.absolute())
    return data.with_origin(
        "load", source=location, lesson=lesson, seed=seed, offline=offline, **given
    )


def from_arrays(
    features: np.ndarray | pd.DataFrame | Sequence[object],
    targets: ArrayLike | sparse.sparray,
    lesson: str,
    *,
    seed: int = 0,
) -> Dataset:
    """Return a data set for `lesson` from numeric rows, an array of images or a list of texts.

    `targets` has one value per example. For a classification lesson it may instead have one-hot
    rows, whose classes are then the column indices.
    """
    input_kinds, target_column = _get_input_kinds(lesson), _convert_targets(targets, lesson)
    if len(features) != len(target_column):
        raise DataError(
            f"features has {len(features):,} examples, but targets has {len(target_column):,}."
        )
    if input_kinds == ("text",):
        return create_text_dataset(
            "texts", sources.Examples(text.convert_to_documents(features), target_column), seed
        )
    if not isinstance(features, list | tuple | pd.DataFrame):
        features = np.asarray(features)
    # A list may contain images of different sizes.
    shape = np.shape(features[:1]) if isinstance(features, list | tuple) else features.shape
    if "images" in input_kinds and len(shape) > 2:
        return create_image_dataset("images", sources.Examples(features, target_column), seed)
    if "table" not in input_kinds or len(shape) > 2:
        raise DataError(f"{lesson} does not accept examples of shape {list(shape[1:])}.")
    table = pd.DataFrame(features).reset_index(drop=True)
    if not isinstance(features, pd.DataFrame):
        table.columns = [f"x{i}" for i in range(table.shape[1])]
    target_name = "target"
    while normalize_name(target_name) in map(normalize_name, table):
        target_name += "'"
    table[target_name] = target_column
    return load_table("arrays", table, LESSONS[lesson].task, ("table",), TableOptions(), seed)


def _convert_targets(targets: ArrayLike | sparse.sparray, lesson: str) -> pd.Series:
    """Return one target per example, converting one-hot rows to class indices."""
    if isinstance(targets, sparse.sparray | sparse.spmatrix):  # As scikit-learn's OneHotEncoder.
        targets = targets.toarray()
    try:
        values = np.asarray(targets)
    except ValueError:
        raise DataError("targets has rows of different lengths.") from None
    if np.prod(values.shape[1:]) == 1:
        return pd.Series(values.ravel())
    message = f"targets has shape {list(values.shape)}; {lesson} expects one"
    if LESSONS[lesson].task == "regression":
        raise DataError(f"{message} number per example.")
    message += " class or one-hot row per example."
    if values.ndim != 2:
        raise DataError(message)
    rows = pd.DataFrame(values)  # Unlike NumPy, pandas can compare `pd.NA` with a number.
    is_one, is_zero = rows.eq(1).to_numpy(), rows.eq(0).to_numpy()
    is_one_hot = (is_one | is_zero).all(axis=1) & (is_one.sum(axis=1) == 1)
    if not is_one_hot.all():
        raise DataError(f"{message} targets[{is_one_hot.argmin()}] is not one-hot.")
    return pd.Series(is_one.nonzero()[1])


def _get_input_kinds(lesson: str) -> tuple[str, ...]:
    if lesson not in LESSONS:
        raise DataError(f"Unknown lesson {lesson!r}. Choose from {format_names(LESSONS)}.")
    return LESSONS[lesson].input_kinds
