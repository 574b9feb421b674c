"""Finding the header, if there is one, among the first rows of a file."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tf_tutorials.console import print_notice
from tf_tutorials.data.encoders import normalize_name
from tf_tutorials.data.tabular import dates, numbers
from tf_tutorials.data.tabular.options import FileOptions
from tf_tutorials.data.tabular.schema import INPUT_ROLES, TableSchema
from tf_tutorials.errors import DataError

SAMPLE_ROW_COUNT = 200
type Rows = dict[int, list[str]]  # Stripped cells of non-empty rows, by row number from 1.


class Header(NamedTuple):
    names: list[str]
    row: int  # 0 if there is none, in which case the names are x0, x1, ...
    first_data_row: int


def find_modal_width(rows: Iterable[list[str]]) -> tuple[int, int]:
    """Return the most frequent cell count among non-blank rows, and its frequency."""
    widths = Counter(len(row) for row in rows if "".join(row).strip())
    return max(widths.items(), key=lambda entry: entry[::-1], default=(0, 0))


def find_header(rows: Rows, path: Path, options: FileOptions, schema: TableSchema) -> Header:
    """Return the header: the row that `options` gives or that has `schema`'s names, or a guess."""
    if not rows:
        raise DataError(f"{path} is empty.")
    width, _ = find_modal_width(row for n, row in rows.items() if n >= (options.header_row or 0))
    full_rows = {number: row for number, row in rows.items() if len(row) == width}
    fitted = {number: _fit_names(row, width, full_rows) for number, row in rows.items()}
    candidates = {number: row for number, row in fitted.items() if len(row) == width}
    if (header_row := options.header_row) is None:
        names = set(map(normalize_name, schema.get_names(*INPUT_ROLES))) - {""}
        matches = (n for n, row in candidates.items() if names <= set(map(normalize_name, row)))
        header_row = (names and next(matches, 0)) or _guess_header_row(
            candidates, full_rows, path, options, schema
        )
    elif header_row and header_row not in rows:
        raise DataError(f"--header-row is {header_row}, but {path} has no values in that row.")
    first_row = header_row or (min(full_rows) if options.header_row is None else min(rows))
    if options.header_row is None and first_row > min(rows):
        print_notice(f"Skipped the rows above row {first_row} as a title (--header-row).")
    if not header_row:
        last_name = f"x{width - 1}" if any(row[-1] for row in full_rows.values()) else ""
        return Header([*(f"x{i}" for i in range(width - 1)), last_name], 0, first_row)
    if header_row == max(rows):
        raise DataError(f"{path} has no rows of data below its header (--header-row).")
    return Header(fitted[header_row], header_row, min(n for n in rows if n > header_row))


def _fit_names(row: list[str], width: int, full_rows: Rows) -> list[str]:
    """Return `row` as `width` names if it is a known form of header, and otherwise unchanged."""
    if row[0].startswith("# "):  # As `numpy.savetxt` writes it.
        row = [row[0][2:], *row[1:]]
    if len(row) == width + 1 and (row[0] == "#" or not row[-1]):
        return row[1:] if row[-1] else row[:-1]
    if len(row) == width - 1:
        if not any(cells[-1] for cells in full_rows.values()):  # Rows end in a delimiter.
            return [*row, ""]
        if width > 2 and len({cells[0] for cells in full_rows.values()}) == len(full_rows):
            return ["", *row]  # R gives its column of row names no header.
    return row


def _guess_header_row(
    candidates: Rows, full_rows: Rows, path: Path, options: FileOptions, schema: TableSchema
) -> int:
    """Return the row above the data that has the most names, or 0 if the data comes first."""
    cells = np.array(list(candidates.values()), object)
    markers = [*numbers.MISSING_NUMBER_MARKERS, *(options.missing or schema.missing or ())]
    text = numbers.strip_cells(pd.Series(cells.ravel()), markers)
    is_value = (numbers.match_numbers(text) | dates.match_dates(text)).to_numpy()
    is_value = is_value.reshape(cells.shape)
    is_word = text.notna().to_numpy().reshape(cells.shape) & ~is_value
    row_numbers, body = list(candidates), slice(len(cells) // 2, None)
    is_typed = is_value[body].sum(axis=0) > 4 * is_word[body].sum(axis=0)
    if is_typed.any():
        # A column that mixes numbers and codes counts only if no other has numbers alone.
        is_pure = is_typed & ~is_word[body].any(axis=0)
        columns = is_pure if is_pure.any() else is_typed
        is_data = is_value[:, columns].any(axis=1) & ~is_word[:, columns].any(axis=1)
    else:
        is_data = is_word.sum(axis=1) > np.median(is_word.sum(axis=1)) / 2
    first = int((is_data & np.isin(row_numbers, list(full_rows))).argmax())
    if first and (is_typed.any() or row_numbers[first - 1] not in full_rows):
        scores = [
            is_word[i].sum() / (2 if full_rows.get(number, [""])[0].startswith("# ") else 1)
            for i, number in enumerate(row_numbers[:first])
        ]
        if is_typed.any() or max(scores) >= is_word[first].sum() - 1 > 0:
            return row_numbers[np.argmax(scores)]

    # The first row has the types of the data: it is a header only if its values stand out.
    row, below = cells[first], cells[first + 1 :]
    is_category = is_word[first] & (is_word.mean(axis=0) > 0.5) & (below == row).any(axis=0)
    if not schema.has_header or is_category.any():
        return 0
    if not is_typed.any():
        return row_numbers[first]
    labels = pd.to_numeric(pd.Series(row[is_value[first]]), errors="coerce").to_numpy()
    values = pd.to_numeric(pd.Series(below[:, is_value[first]].ravel()), errors="coerce")
    is_years = ((labels >= 1900) & (labels <= 2100)).all() and (np.diff(labels) > 0).all()
    if is_years and len(values) and not values.between(1800, 2200).any():
        return row_numbers[first]
    is_sequence = len(set(np.diff(labels))) == 1 and labels[1] > labels[0] and len(below) > 2
    if is_sequence and (len(labels) > 3 or (labels[0], labels[1]) == (0, 1)):
        if len(labels) > 3 or (values % 1 > 0).all():  # As pandas names columns: 0, 1, 2, ...
            return row_numbers[first]
        raise DataError(
            f"Row {row_numbers[first]} of {path} may be a header of column numbers, or data. Pass "
            f"--header-row {row_numbers[first]} for a header, or --header-row 0 for data."
        )
    return 0
