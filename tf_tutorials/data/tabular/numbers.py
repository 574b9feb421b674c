"""Parsing of formatted numbers such as 1,234.5 or 1.234,5, with optional currency symbols."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd

from tf_tutorials.errors import DataError

NUMERIC_KINDS = "iuf"  # NumPy's numeric `dtype.kind` codes.
MISSING_MARKERS = ["", "-", "--", "–", "—", "?", ".", "na", "n/a", "n.a.", "nan", "null", "<na>"]
MISSING_MARKERS += ["#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]
# The last three are valid categories in a text column.
MISSING_NUMBER_MARKERS = [*MISSING_MARKERS, "none", "missing", "unknown"]
CODE_PATTERN = r"0\d+"  # A leading zero marks a code, such as a postcode.
_UNIT_PATTERN = r"[+-]?[\d.,]*\d\s?[\pL°][\pL°/.²³]{0,9}"
_SYMBOL_PATTERN = "[\\s\u00a0\u202f'’$€£¥₹%]"
_INVALID_GROUP_PATTERN = r"\d[\s'’]+(?:\d\d?\b|\d{4})"  # 5'11 or 555 0123, unlike 1'234.
_NUMBER_PATTERNS = {
    mark: rf"[+-]?((\d+|[1-9]\d{{0,2}}(\{group}\d\d)*(\{group}\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)"
    r"([eE][+-]?\d+)?|[+-]?(?i:inf|infinity)"
    for mark, group in (".,", ",.")
}


def strip_cells(column: pd.Series, markers: Collection[str] = ()) -> pd.Series:
    """Return `column` as stripped text, with empty cells and `markers`, in any case, as missing."""
    text = column.astype("str").str.strip()
    if column.dtype.kind == "f":  # A missing value converts integer codes to floats.
        text = text.str.removesuffix(".0")
    return text.mask(text.str.lower().isin(["", *map(str.lower, markers)]))


def _strip_symbols(text: pd.Series) -> pd.Series:
    text = text.str.replace(_SYMBOL_PATTERN, "", regex=True).str.replace("−", "-")
    return text.str.replace(r"^\((.*)\)$", r"-\1", regex=True)  # Accounting notation for negatives.


def _match_by_decimal_mark(text: pd.Series) -> dict[str, pd.Series]:
    """Return, for each decimal mark, a mask of the cells that are valid numbers with it."""
    stripped = _strip_symbols(text)
    return {mark: stripped.str.fullmatch(pattern) for mark, pattern in _NUMBER_PATTERNS.items()}


def match_numbers(text: pd.Series) -> pd.Series:
    matches = _match_by_decimal_mark(text)
    return (matches["."] | matches[","]) & ~text.str.contains(_INVALID_GROUP_PATTERN)


def infer_decimal_mark(text: pd.Series) -> str | None:
    """Return the decimal mark under which more cells are valid numbers, or None for a tie."""
    matches = _match_by_decimal_mark(text.dropna())
    match_difference = int(matches["."].sum()) - int(matches[","].sum())
    return None if match_difference == 0 else "." if match_difference > 0 else ","


def parse_numbers(
    column: pd.Series,
    missing: Collection[str] = (),
    decimal: str | None = None,
    default_decimal: str | None = None,
    percent_divisor: int = 100,
) -> pd.Series:
    """Return `column` as floats, with NaN for the `missing` values and MISSING_NUMBER_MARKERS.

    The decimal mark is `decimal`, else the one that the cells show, else `default_decimal`.
    """
    if column.dtype.kind in NUMERIC_KINDS:
        values = column.astype(np.float64)
    else:
        text = strip_cells(column, [*MISSING_NUMBER_MARKERS, *missing]).dropna()
        values = pd.Series(np.nan, column.index, name=column.name)
        if column.dtype == object:  # A workbook's numbers have no decimal mark to interpret.
            is_float = column[text.index].map(type).eq(float)
            values[text.index[is_float]] = column[text.index[is_float]].astype(float)
            text = text[~is_float]
        values[text.index] = _parse_text(text, decimal, default_decimal, percent_divisor)
    for marker in missing:
        with suppress(ValueError):
            values = values.mask(values == float(marker))
    return values


def _parse_text(
    cells: pd.Series, decimal: str | None, default_decimal: str | None, percent_divisor: int
) -> pd.Series:
    def reject_first(is_invalid: pd.Series, cause: str) -> None:
        if is_invalid.any():
            row = is_invalid.idxmax()
            raise DataError(f"Column {cells.name!r} has {cells[row]!r} in row {row}, {cause}")

    mark = decimal or infer_decimal_mark(cells) or default_decimal
    if not mark and cells.str.match("[$£]").any():
        mark = "."  # $782,563
    stripped = _strip_symbols(cells)
    reject_first(
        ~stripped.str.fullmatch(_NUMBER_PATTERNS[mark or "."]),
        "but is numeric. Correct the cell or declare it with --missing; in training, the column "
        "can also be given to --categorical or --drop.",
    )
    if not mark:
        reject_first(stripped.str.contains(","), f"which {describe_ambiguity(',')}")
    normalized = stripped.str.replace("." if mark == "," else ",", "").str.replace(",", ".")
    values = normalized.astype("float64[pyarrow]").astype(np.float64)
    if percent_divisor > 1 and (is_percentage := cells.str.contains("%", regex=False)).any():
        reject_first(
            ~is_percentage & (values.abs() > 1),
            "which may be a percentage, like other cells, or a fraction. Use one format.",
        )
        return values.mask(is_percentage, values / percent_divisor)
    return values


def describe_ambiguity(mark: str) -> str:
    return (
        f"is ambiguous: {mark!r} may mark decimals or thousands. Pass --decimal {mark!r} for "
        f"decimals, or --decimal {'.,'.replace(mark, '')!r} for thousands."
    )


def is_numeric_column(column: pd.Series, missing: Collection[str] = ()) -> bool:
    """Return whether `column` is numeric, in which case any non-numeric cell is an error."""
    if column.dtype.kind in NUMERIC_KINDS or isinstance(column.dtype, pd.CategoricalDtype):
        return column.dtype.kind in NUMERIC_KINDS
    counts = sample_cells(column, [*MISSING_NUMBER_MARKERS, *missing]).value_counts()
    unique_values = counts.index.to_series()
    is_numeric = match_numbers(unique_values).to_numpy()
    non_numeric_counts = counts[~is_numeric]
    if len(counts) <= 10:
        # 0, 1, 2 and a recurring "3+" are categories.
        has_recurring_text = len(non_numeric_counts) > 0 and non_numeric_counts.min() >= max(
            3, 0.02 * counts.sum()
        )
        return bool(
            is_numeric.any()
            and non_numeric_counts.sum() <= counts.sum() / 2
            and not has_recurring_text
        )
    if (is_numeric | unique_values.str.fullmatch(_UNIT_PATTERN).to_numpy()).mean() > 0.9:
        # "12 kg" and "9 kg", but not the seats "12A" and "9F".
        units = non_numeric_counts.index.str.replace(r"^[^\pL°]*", "", regex=True).value_counts()
        if units.empty or units.iloc[0] > len(non_numeric_counts) / 2:
            return True
    # Codes such as 17463 and "PC 17599" have many distinct non-numeric values.
    return bool(is_numeric.mean() >= 0.5 and len(non_numeric_counts) <= max(10, 0.05 * len(counts)))


def sample_cells(column: pd.Series, markers: Collection[str] = MISSING_MARKERS) -> pd.Series:
    """Return up to 5,000 randomly sampled non-empty cells, as stripped text."""
    if len(column) > 5000:
        rng = np.random.default_rng(0)  # A fixed stride could alias with a periodic column.
        indices = rng.choice(len(column), 5000, replace=False)
        if strip_cells(column.iloc[indices]).hasnans:
            indices = rng.permutation(np.flatnonzero(column.notna() & ~column.isin([""])))[:5000]
        column = column.iloc[indices]
    return strip_cells(column, markers).dropna()
