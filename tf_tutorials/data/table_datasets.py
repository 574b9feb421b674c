"""Data sets built from a table of features, of documents or of pixels."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

import numpy as np
import pandas as pd

from tf_tutorials.console import format_names, print_notice
from tf_tutorials.data import sources, text
from tf_tutorials.data.assembly import compute_split_indices, create_dataset, encode_labels
from tf_tutorials.data.dataset import Dataset, Split
from tf_tutorials.data.encoders import Target, normalize_name
from tf_tutorials.data.media import create_image_dataset, create_text_dataset
from tf_tutorials.data.tabular import numbers, roles, tables
from tf_tutorials.data.tabular.columns import Column, TableEncoder
from tf_tutorials.data.tabular.delimited import LAST_COLUMN
from tf_tutorials.data.tabular.options import TableOptions
from tf_tutorials.data.tabular.schema import (
    Role,
    TableSchema,
    infer_table_decimal,
    strip_categories,
)
from tf_tutorials.errors import ConfigError, DataError

_MNIST_PIXEL_COUNT = 784


def load_table(
    name: str,
    source: tables.TableSource,
    task: str,
    input_kinds: tuple[str, ...],
    options: TableOptions,
    seed: int,
) -> Dataset:
    """Return a data set of one of `input_kinds`, with the schema that was inferred for it."""
    if options.text and "text" not in input_kinds:
        raise ConfigError("--text applies only to a lesson that trains on texts.")
    table, given_roles = _read_training_table(name, source, task, options)
    target = next((column for column in table if given_roles.get(column) == "target"), None)
    target = target or _select_target(table.drop(columns=list(given_roles)), table, input_kinds)
    if given_roles.get(target) in ("dropped", "text"):
        raise DataError(f"{target!r} is the target, and cannot be dropped or be the text.")
    decimal = options.decimal or infer_table_decimal(table, list(table))
    given_roles[target] = "target"
    schema = TableSchema(
        {column: given_roles.get(column, "dropped") for column in table},
        decimal,
        missing=options.missing,
        has_header=table.attrs.get("header_row") != 0,
    )
    targets = _parse_targets(table[target], task, options, decimal)
    if not (rows := np.flatnonzero(targets.notna())).size:
        raise DataError(f"The target column {target!r} is empty. Select another with --target.")
    if len(rows) < len(table):
        markers = numbers.strip_cells(table[target][targets.isna()]).dropna().unique()
        print_notice(
            f"Dropped {len(table) - len(rows):,} of {len(table):,} rows with no {target!r}."
            + f" {format_names(markers)} counted as missing (--missing)." * (len(markers) > 0)
        )
        table, targets = table.iloc[rows], targets.iloc[rows]
    if dropped := [column for column, role in given_roles.items() if role == "dropped"]:
        print_notice(f"Dropped columns (as requested): {format_names(dropped)}.")
    table = table.drop(columns=[target, *dropped])

    if "text" in input_kinds:
        column = next(iter(schema.get_names("text")), None) or roles.select_text_column(table)
        unused: dict[str, Role] = dict.fromkeys(table, "dropped")
        schema = replace(schema, roles=schema.roles | unused | {column: "text"})
        schema.print_roles()
        examples = sources.Examples(text.convert_to_documents(table[column]), targets)
        return replace(create_text_dataset(name, examples, seed, target), schema=schema)
    if (pixels := _extract_pixels(table, input_kinds, options)) is not None:
        schema = replace(schema, roles=schema.roles | dict.fromkeys(table, "numeric"))
        schema.print_roles()
        data = create_image_dataset(name, sources.Examples(pixels, targets), seed)
        return replace(data, target=replace(data.target, name=target), schema=schema)
    return _create_feature_dataset(name, table, targets, rows, task, schema, options, seed)


def _read_training_table(
    name: str, source: tables.TableSource, task: str, options: TableOptions
) -> tuple[pd.DataFrame, dict[str, Role]]:
    """Return the table without summary rows, and the roles that `options` gives its columns."""
    names_by_role: dict[Role, Sequence[str]] = {
        "numeric": options.numeric,
        "categorical": options.categorical,
        "target": [options.target] if options.target else [],
        "text": [options.text] if options.text else [],
        "dropped": options.drop,
    }
    expected = {column: role for role, names in names_by_role.items() for column in names}
    expected[options.target or LAST_COLUMN] = "numeric" if task == "regression" else "categorical"
    table = tables.read_table(source, options, TableSchema(expected), is_training=True)
    if table.shape[1] < 2:
        raise DataError(
            f"{name} has one column, {format_names(table)}; expected at least two. If it has "
            "more, pass --delimiter."
        )
    if isinstance(source, str | PathLike) and options.footer_rows is None:
        table = tables.drop_summary_rows(table)
    _print_layout(name, table)
    given_roles: dict[str, Role] = {}
    for role, names in names_by_role.items():
        for column in (tables.find_column(table, each) for each in names):
            if (previous := given_roles.get(column, role)) != role != "target":
                raise DataError(f"Column {column!r} cannot be {role}: it is given as {previous}.")
            given_roles[column] = role
    return table, given_roles


def _print_layout(name: str, table: pd.DataFrame) -> None:
    parts = [f"{len(table):,} rows"]
    if (row := table.attrs.get("header_row")) is not None:
        header = f"header in row {row}" if row else "no header, so the columns are x0, x1, ..."
        parts.append(f"{header} (--header-row)")
    parts += [
        f"{key} {value!r} (--{key})"
        for key in ("delimiter", "decimal")
        if (value := table.attrs.get(key))
    ]
    print_notice(f"Read {name}: {'; '.join(parts)}")


def _select_target(unassigned: pd.DataFrame, table: pd.DataFrame, kinds: tuple[str, ...]) -> str:
    """Return the last column, unless the first has the labels of a table of texts or pixels."""
    first, last = table.columns[[0, -1]]
    if "text" in kinds and table.shape[1] == 2 and unassigned.shape[1]:
        # With equal counts, as when texts repeat, the labels are the shorter values.
        return str(
            min(
                unassigned,
                key=lambda name: (table[name].nunique(), table[name].astype("str").str.len().sum()),
            )
        )
    if "images" in kinds and _is_image_size(table.shape[1] - 1, kinds):
        if len(unnumbered := [name for name in table if not re.search(r"\d", name)]) == 1:
            return str(unnumbered[0])
        # A corner pixel is either nearly constant or has many values.
        shares = [table[name].value_counts(normalize=True) for name in (first, last)]
        is_label = [share.max() < 0.9 and len(share) <= 50 for share in shares]
        return str(first if is_label == [True, False] else last)
    return str(last)


def _is_image_size(column_count: int, kinds: tuple[str, ...]) -> bool:
    if "table" in kinds:
        return "images" in kinds and column_count == _MNIST_PIXEL_COUNT
    return column_count >= 16 and math.isqrt(column_count) ** 2 == column_count


def _extract_pixels(
    table: pd.DataFrame, kinds: tuple[str, ...], options: TableOptions
) -> np.ndarray | None:
    """Return the rows as square grayscale images, or None if they are features."""
    if "table" in kinds and (options.numeric or options.categorical):
        return None
    if _is_image_size(table.shape[1], kinds) and all(
        numbers.is_numeric_column(cells) for _, cells in table.items()
    ):
        columns = [numbers.parse_numbers(cells) for _, cells in table.items()]
        pixels, side = np.array(columns, np.float32).T, math.isqrt(table.shape[1])
        if pixels.min() >= 0 and pixels.max() <= (1 if (pixels % 1).any() else 255):
            hint = " To read them as features, pass any one to --numeric." * ("table" in kinds)
            print_notice(f"Reading {side**2:,} columns as the pixels of images.{hint}")
            return convert_to_images(pixels, [side, side])
    if "table" not in kinds:
        raise DataError(
            "This lesson requires a directory with a subdirectory of images per class, or a table "
            "with a label and a square number of pixel columns, from 0 to 255."
        )
    return None


def convert_to_images(rows: np.ndarray, shape: list[int]) -> np.ndarray:
    """Return rows of pixels as [images, height, width], in 8 bits if they are such integers."""
    is_8_bit = np.array_equal(rows, np.clip(rows, 0, 255).round()) and rows.max() > 1
    return (rows.astype(np.uint8) if is_8_bit else rows).reshape(-1, *shape[:2])


def _parse_targets(
    cells: pd.Series, task: str, options: TableOptions, decimal: str | None
) -> pd.Series:
    """Return numbers or labels, with NaN where they are missing."""
    missing = options.missing or ()
    is_numeric, is_categorical = (
        normalize_name(cells.name) in map(normalize_name, names)
        for names in (options.numeric, options.categorical)
    )
    if task == "regression":
        if not (is_numeric or numbers.is_numeric_column(cells, missing) or cells.isna().all()):
            raise DataError(
                f"The target {cells.name!r} is text ({format_names(cells.unique(), 3)}), but "
                "regression requires numbers. Select another --target, or classify with softmax "
                "or logistic."
            )
        default_decimal = decimal or cells.attrs.get("default_decimal")
        return numbers.parse_numbers(cells, missing, options.decimal, default_decimal)
    if cells.dtype.kind in numbers.NUMERIC_KINDS + "b" and not (missing or is_categorical):
        return cells
    literals = roles.find_literals(cells) if options.missing is None else []
    labels = strip_categories(cells, options.missing, literals)
    if is_categorical:
        return labels.astype("category")
    codes, spellings = pd.factorize(labels)
    spellings = pd.Series(spellings, name=cells.name)
    if not numbers.match_numbers(spellings).all():
        return labels
    values = numbers.parse_numbers(spellings, (), options.decimal, decimal or ".")
    # 1 and 1.0 are one class, but 1.1 and 1.10 are two, and 01, 10% and $5 keep their spellings.
    is_merged = values.duplicated()
    is_respelt = spellings.str.fullmatch(rf"{numbers.CODE_PATTERN}|\d{{16,}}|.*[%$€£¥₹].*").any()
    if not is_numeric and (is_respelt or (is_merged.any() and (values % 1).any())):
        return labels
    if is_merged.any():
        print_notice(
            f"Merged {format_names(spellings[is_merged])} with equal numbers in {cells.name!r}. "
            "To keep them apart, pass the column to --categorical."
        )
    return pd.Series(np.append(values, np.nan)[codes], cells.index, name=cells.name)


def _create_feature_dataset(
    name: str,
    table: pd.DataFrame,
    cells: pd.Series,
    rows: np.ndarray,
    task: str,
    schema: TableSchema,
    options: TableOptions,
    seed: int,
) -> Dataset:
    """Return the data set of the features in `table`, and the targets in `cells`."""
    target_name = str(cells.name)
    if task == "regression":
        split_indices = compute_split_indices(cells.to_numpy()[:, None], None, seed)
        if not (scaling := Column.fit(target_name, cells.iloc[split_indices["train"]])):
            raise DataError(f"The target {target_name!r} is constant in the training rows.")
        target = Target(target_name, mean=scaling.mean, scale=scaling.scale)
        targets = scaling.encode(cells).astype(np.float32)
    else:
        targets, target = encode_labels(target_name, cells)
        split_indices = compute_split_indices(targets, None, seed)

    exact_names, dropped = schema.get_names("categorical"), defaultdict(list)
    for column in table:  # Completes the schema, in which these columns start as dropped.
        if schema.roles[column] == "dropped":
            role, detail = roles.infer_role(table[column], options, table.shape[1] == 1)
            schema.roles[column] = role
            if role == "date":
                schema.date_formats[column] = detail
            elif role == "dropped":
                dropped[detail].append(column)
        is_categorical = schema.roles[column] == "categorical" and options.missing is None
        if is_categorical and (literals := roles.find_literals(table[column])):
            schema.literals[column] = literals
    table = schema.convert_table(table, options)
    encoder = TableEncoder([])
    for column, values in table.items():
        if fitted := Column.fit(column, values.iloc[split_indices["train"]], column in exact_names):
            encoder.columns.append(fitted)
        else:
            schema.roles[column] = "dropped"
            dropped["constant or empty"].append(column)
    schema.print_roles()
    for reason, columns in dropped.items():
        print_notice(f"  Dropped ({reason}): {format_names(columns)}")
    if not encoder.columns:
        raise DataError(f"{name} has no usable feature column for predicting {target_name!r}.")
    encoder.report_missing_values(table)
    examples = Split(encoder.encode_columns(table), targets, rows)
    return replace(create_dataset(name, encoder, target, examples, split_indices), schema=schema)
