"""Fitting and applying the encoding of table columns as scaled features."""

import re
import unicodedata
from dataclasses import asdict, dataclass, field
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tf_tutorials.console import format_names, print_notice
from tf_tutorials.data.encoders import Json, normalize_name
from tf_tutorials.data.tabular.limits import check_cell_count, check_feature_count
from tf_tutorials.errors import DataError

MAX_CATEGORIES = 100


def _normalize_label(label: str, exact: bool) -> str:
    return unicodedata.normalize("NFC", label) if exact else normalize_name(label)


def factorize_labels(text: pd.Series, exact: bool) -> tuple[np.ndarray, list[str]]:
    """Return each cell's label index, and the sorted label names.

    Unless `exact`, cells that are equal under `normalize_name` share a label, named by its most
    frequent spelling.
    """
    codes, spellings = pd.factorize(text)
    keys = [_normalize_label(spelling, exact) for spelling in spellings]
    by_count = sorted(zip(np.bincount(codes), spellings, keys, strict=True))
    names = {key: spelling for _, spelling, key in by_count}
    label_indices = {key: index for index, key in enumerate(sorted(names))}
    return np.array([label_indices[key] for key in keys])[codes], [
        unicodedata.normalize("NFC", names[key]) for key in label_indices
    ]


def requires_exact_labels(name: str, text: pd.Series) -> bool:
    """Return whether letter case distinguishes the labels in `text`. If not, report any merges."""
    spellings = pd.Series(text.dropna().unique())
    keys = spellings.map(normalize_name)
    if (variants := spellings[keys.duplicated(keep=False)]).empty:
        return False
    # Pairs of one letter, such as AA, Aa and aa, are genotypes.
    if keys.nunique() == 1 or all(re.fullmatch(r"((.)\2)+", key) for key in keys):
        return True
    print_notice(
        f"Merged spellings in {name!r}: {format_names(sorted(variants, key=normalize_name))}. "
        "To keep them apart, pass the column to --categorical."
    )
    return False


@dataclass(frozen=True)
class Column:
    """A numeric column, standardised; or a categorical column, as centred one-hot features."""

    name: str
    mean: float = 0.0
    scale: float = 1.0
    # Each category's fraction of the training rows. "" denotes an empty cell.
    categories: dict[str, float] = field(default_factory=dict)
    exact: bool = False  # Whether case and spacing distinguish categories.

    @classmethod
    def fit(cls, name: str, cells: pd.Series, exact: bool = False) -> Self | None:
        """Return the encoding fitted to the training `cells`, or None if they are constant."""
        if cells.dtype.kind == "f":
            values = get_finite_values(name, cells.dropna())
            # Treat variation within rounding error as constant, since scaling would amplify it.
            if not len(values) or np.ptp(values) <= 1e-14 * abs(values[0]):
                return None
            return cls(name, float(values.mean()), float(values.std()))
        exact = exact or requires_exact_labels(name, cells)
        codes, names = factorize_labels(cells.fillna(""), exact)
        fractions = np.bincount(codes) / len(codes)
        kept_indices = np.sort(np.argsort(-fractions, kind="stable")[:MAX_CATEGORIES])
        if len(names) > MAX_CATEGORIES:
            print_notice(
                f"Column {name!r}: kept the {len(kept_indices)} most frequent of "
                f"{len(names):,} categories."
            )
        categories = {_normalize_label(names[i], exact): float(fractions[i]) for i in kept_indices}
        return cls(name, categories=categories, exact=exact) if len(names) > 1 else None

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}={category}" for category in self.categories] or [self.name]

    def encode(self, cells: pd.Series) -> np.ndarray:
        """Return [rows, features], with zeros (the training mean) for missing or unseen values."""
        if not self.categories:
            scaled = cells.to_numpy() - self.mean
            scaled /= self.scale
            if not np.isfinite(scaled).all():
                scaled[np.isnan(get_finite_values(self.name, cells))] = 0
            return scaled[:, None]
        codes, names = factorize_labels(cells.fillna(""), self.exact)
        keys = [_normalize_label(name, self.exact) for name in names]
        indicators = np.array(keys)[:, None] == list(self.categories)
        rows = indicators - np.array(list(self.categories.values()))
        rows[~indicators.any(axis=1)] = 0
        return rows.astype(np.float32)[codes]


def get_finite_values(name: str, cells: pd.Series) -> np.ndarray:
    values = cells.to_numpy()
    if (is_infinite := np.isinf(values)).any():
        row = cells.index[is_infinite.argmax()]
        raise DataError(f"Column {name!r} has an infinite value in row {row}.")
    return values


@dataclass(frozen=True)
class TableEncoder:
    """Encodes table columns as features."""

    kind: ClassVar = "table"

    columns: list[Column]
    # If present, a [features, features] matrix that removes the columns' correlations.
    whitening: list[list[float]] = field(default_factory=list)

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        return cls([Column(**column) for column in stored["columns"]], stored["whitening"])

    def to_json(self) -> Json:
        return {"columns": list(map(asdict, self.columns)), "whitening": self.whitening}

    @property
    def feature_names(self) -> list[str]:
        return [name for column in self.columns for name in column.feature_names]

    @property
    def means_and_scales(self) -> np.ndarray:
        """[2, features], in the units of the source."""
        means = [
            mean
            for column in self.columns
            for mean in (column.categories.values() or [column.mean])
        ]
        return np.array(
            [means, [column.scale for column in self.columns for _ in column.feature_names]]
        )

    def encode_columns(self, table: pd.DataFrame) -> np.ndarray:
        """Return the features of a table with converted column types, before whitening."""
        feature_count = len(self.feature_names)
        check_feature_count(feature_count)
        check_cell_count(len(table), feature_count)
        features, start = np.empty((len(table), feature_count), np.float32, order="F"), 0
        for column in self.columns:
            block = column.encode(table[column.name])
            features[:, start : start + block.shape[1]] = block
            start += block.shape[1]
        return features

    def whiten(self, features: np.ndarray) -> np.ndarray:
        return features @ np.array(self.whitening, np.float32) if self.whitening else features

    def unwhiten(self, features: np.ndarray) -> np.ndarray:
        return features @ np.linalg.pinv(self.whitening) if self.whitening else features

    def unwhiten_weights(self, weights: ArrayLike) -> np.ndarray:
        """Return a linear model's `weights` [features, ...] in terms of the unwhitened features."""
        weights = np.asarray(weights, np.float64)
        return np.array(self.whitening) @ weights if self.whitening else weights

    def encode(self, table: pd.DataFrame) -> np.ndarray:
        """Return the features of a table that a `TableSchema` has converted."""
        for column in filter(lambda column: column.categories, self.columns):
            labels = table[column.name].dropna().unique()
            keys = {_normalize_label(label, column.exact) for label in labels}
            if unseen := sorted(keys - set(column.categories)):
                print_notice(
                    f"Column {column.name!r}: imputed the mean for unseen {format_names(unseen)}."
                )
        self.report_missing_values(table)
        may_have_empty_rows = all(cells.hasnans for _, cells in table.items())
        if may_have_empty_rows and len(empty_rows := table.index[table.isna().all(axis=1)]):
            print_notice(
                f"{len(empty_rows):,} row(s) have no value that the model uses, so their "
                f"predictions are uninformative. The first is row {empty_rows[0]}."
            )
        return self.whiten(self.encode_columns(table))

    def report_missing_values(self, table: pd.DataFrame) -> None:
        if incomplete_columns := [
            column.name
            for column in self.columns
            if not column.categories and table[column.name].hasnans
        ]:
            print_notice(
                f"Filled empty cells with the training mean: {format_names(incomplete_columns)}."
            )
