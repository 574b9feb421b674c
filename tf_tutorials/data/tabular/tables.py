"""Reading a table from a file or DataFrame, without its title, empty rows and footer."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from python_calamine import CalamineError

from tf_tutorials.console import format_names, print_notice
from tf_tutorials.data.encoders import normalize_name
from tf_tutorials.data.tabular import limits, numbers
from tf_tutorials.data.tabular.delimited import read_delimited
from tf_tutorials.data.tabular.header import SAMPLE_ROW_COUNT, Header, Rows, find_header
from tf_tutorials.data.tabular.options import FileOptions, create_encoding_error
from tf_tutorials.data.tabular.schema import INPUT_ROLES, TableSchema
from tf_tutorials.errors import DataError

# A file path, a DataFrame, or the rows or columns that `pd.DataFrame` accepts.
type TableSource = str | PathLike[str] | pd.DataFrame | Iterable[object]

SPREADSHEET_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods"}
SUFFIXES = SPREADSHEET_SUFFIXES | {".csv", ".tsv", ".tab", ".data", ".dat", ".parquet"}
_TOTAL_PATTERN = re.compile(r"(grand )?(totals?|sum):?")
_AVERAGE_PATTERN = re.compile(r"(averages?|avg|means?):?")


def read_table(
    source: TableSource, options: FileOptions, schema: TableSchema, is_training: bool = False
) -> pd.DataFrame:
    """Return `source` indexed by row number from 1, which in a text file is the line number.

    `schema` has the columns that are expected, of which only the numeric ones are parsed. The
    result's `attrs` have what was found of `header_row`, `delimiter` and `decimal`.
    """
    if isinstance(source, Mapping) and not any(map(np.ndim, source.values())):
        source = [source]
    if isinstance(source, str | PathLike):
        name, table = (
            str(source),
            _read_file(Path(source).expanduser(), options, schema, is_training),
        )
    else:
        try:
            name, table = "The table", pd.DataFrame(source)
        except (ValueError, TypeError) as error:
            raise DataError(f"This {type(source).__name__} is not a table: {error}") from None
        table = table.set_axis(pd.RangeIndex(1, len(table) + 1))
        table.attrs = {}
    limits.check_cell_count(*table.shape)
    limits.check_column_count(table.shape[1], schema)
    labels = [" ".join(str(label).split()) for label in table]
    names = [label or f"unnamed {i + 1}" for i, label in enumerate(labels)]
    name_counts = Counter(map(normalize_name, names))
    if duplicates := [label for label in names if name_counts[normalize_name(label)] > 1]:
        raise DataError(f"{name} has duplicate column names: {format_names(duplicates)}.")
    table = table.set_axis(names, axis=1)
    # A trailing delimiter on each line produces an unnamed, empty column.
    unnamed_columns = [label for label in names if normalize_name(label).startswith("unnamed")]
    table = table.drop(
        columns=[label for label in unnamed_columns if _is_blank(table[label]).all()]
    )
    if table.empty:
        raise DataError(f"{name} has no rows of data.")
    return table


def read_inputs(source: TableSource, options: FileOptions, schema: TableSchema) -> pd.DataFrame:
    """Return the input columns of `schema`, converted, from a table or from rows in its order."""
    if isinstance(source, pd.Series) and source.index.dtype.kind == "O":
        source = source.to_dict()
    names = schema.get_names(*INPUT_ROLES)
    layouts = [schema.get_names(*INPUT_ROLES, "dropped"), names]
    is_array = isinstance(source, np.ndarray | pd.Series) or (
        isinstance(source, list | tuple) and not isinstance(source[0], Mapping)
    )
    if is_array:
        rows = np.asarray(source, getattr(source, "dtype", object))
        if rows.ndim < 2:
            rows = rows.reshape((-1, 1) if len(layouts[0]) == 1 else (1, -1))
        if rows.ndim > 2:
            raise DataError(f"Expected rows of {len(layouts[0])} values; got shape {rows.shape}.")
        source = pd.DataFrame(rows).infer_objects()
    table = read_table(source, options, schema)
    if is_array or table.attrs.get("header_row") == 0:
        layouts = layouts if is_array else [list(schema.roles), *layouts]
        if not (layout := next((each for each in layouts if len(each) == table.shape[1]), None)):
            raise DataError(
                f"Expected {len(layouts[-2])} values per row, or a header: "
                f"{format_names(layouts[-2], 30)}; got {table.shape[1]}."
            )
        if not is_array:
            print_notice(f"No header (--header-row): the columns are {format_names(layout)}.")
            # Read again, now that the columns to keep as text are known.
            roles = {f"x{i}": schema.roles[name] for i, name in enumerate(layout)}
            if {"categorical", "text"} & set(roles.values()):
                table = read_table(source, options, replace(schema, roles=roles))
        table = table.set_axis(layout, axis=1)
    labels = {normalize_name(label): label for label in table}
    if missing := [name for name in names if normalize_name(name) not in labels]:
        hint = " If it has no header, pass --header-row 0." * (
            "header_row" in table.attrs and missing == names
        )
        raise DataError(
            f"The table is missing required columns: {format_names(missing, 30)}.{hint}"
        )
    table = table[[labels[normalize_name(name)] for name in names]].set_axis(names, axis=1)
    return schema.convert_table(table, options)


def drop_summary_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` without up to three final rows of totals or averages."""
    for count in range(min(3, len(table) - 2), 0, -1):
        body = table.iloc[:-count]
        if all(_is_summary(table.iloc[i], body) for i in range(-count, 0)):
            print_notice(
                f"Dropped {count} row(s) of totals or averages, from row {table.index[-count]}. "
                "To keep them, pass --footer-rows 0."
            )
            return body
    return table


def _is_summary(row: pd.Series, body: pd.DataFrame) -> bool:
    words = {name: normalize_name(cell) for name, cell in row.items() if isinstance(cell, str)}
    if any(
        _TOTAL_PATTERN.fullmatch(word) and not (body[name] == row[name]).any()
        for name, word in words.items()
    ):
        return True
    values = row[(body.dtypes.map(lambda dtype: dtype.kind in numbers.NUMERIC_KINDS)) & row.notna()]
    if any(map(_AVERAGE_PATTERN.fullmatch, words.values())):  # It is also a common category.
        if values.empty:  # The numbers are formatted, so rely on the label being unique.
            return not any((body[name] == row[name]).any() for name in words if words[name])
        return all(np.isclose(value, body[name].mean(), 0.01, 0) for name, value in values.items())
    return (len(values) > 1 or (len(values) == 1 and _is_blank(row).any())) and all(
        value > max(0, 2 * body[name].max()) and np.isclose(value, body[name].sum(), 1e-4, 0)
        for name, value in values.items()
    )


def find_column(table: pd.DataFrame, name: str) -> str:
    """Return the column name that matches `name`, ignoring case and spacing."""
    for label in table:
        if normalize_name(label) == normalize_name(name):
            return str(label)
    raise DataError(f"The table has no column {name!r}. It has {format_names(table, 30)}.")


def measure_text_columns(table: pd.DataFrame) -> pd.Series:
    """Return the total length of each column of text, longest first."""
    lengths = {
        name: cells.astype("str").str.len().sum()
        for name, cells in table.items()
        if cells.dtype.kind == "O"
    }
    if not lengths:
        raise DataError(
            f"The table has no column of text, only {format_names(table) or 'the target'}."
        )
    return pd.Series(lengths).sort_values(ascending=False, kind="stable")


def _is_blank(cells: pd.Series) -> pd.Series:
    return cells.isna() | (cells.dtype.kind == "O" and cells.astype("str").str.strip() == "")


def _drop_empty_rows(table: pd.DataFrame) -> pd.DataFrame:
    empty_rows = table.index
    for _, cells in table.items():  # Few candidate rows remain after the first column.
        if (empty_rows := empty_rows[_is_blank(cells.loc[empty_rows])]).empty:
            return table
    return table.drop(empty_rows)


def _drop_footer(
    table: pd.DataFrame,
    irregular_rows: Rows,
    path: Path,
    footer_rows: int | None,
    is_training: bool,
) -> pd.DataFrame:
    """Return `table` without `footer_rows`. Reject irregular rows but comments and final notes."""
    if footer_rows:
        first_row = sorted([*table.index[-footer_rows:], *irregular_rows, 0])[-footer_rows:][0]
        table = table[table.index < first_row]
        irregular_rows = {n: row for n, row in irregular_rows.items() if n < first_row}
    has_numbers = any(dtype.kind in numbers.NUMERIC_KINDS for dtype in table.dtypes)
    for number, row in irregular_rows.items():
        is_last = footer_rows is None and len(table) and number > table.index[-1]
        # Below a first column of text, the row may be data. Only training can omit a short one,
        # which has no target.
        may_be_data = table.dtypes.iloc[0].kind == "O" and not (
            is_training and len(row) < table.shape[1]
        )
        has_number = numbers.match_numbers(pd.Series(row[: 1 + has_numbers])).any()
        is_note = is_last and not (may_be_data or has_number)
        if not (is_note or row[0].startswith("#")):
            raise DataError(
                f"{path} has {len(row)} cell(s) in line {number}; expected {table.shape[1]}. "
                "Correct the line, or pass --delimiter, --header-row or --footer-rows."
            )
    if irregular_rows:
        print_notice(
            f"Skipped {len(irregular_rows):,} line(s) of comments or notes (--footer-rows). "
            f"The first is line {min(irregular_rows)}."
        )
    return table


def _read_file(
    path: Path, options: FileOptions, schema: TableSchema, is_training: bool
) -> pd.DataFrame:
    irregular_rows: Rows = {}
    try:
        if path.stat().st_size > limits.MAX_FILE_BYTES:
            raise DataError(
                f"{path} exceeds the limit of {limits.MAX_FILE_BYTES / 2**30:g} GiB for a table."
            )
        if path.suffix.lower() == ".parquet":
            shape = pyarrow.parquet.read_metadata(path)
            limits.check_cell_count(shape.num_rows, shape.num_columns)
            limits.check_column_count(shape.num_columns, schema)
            table = pd.read_parquet(path).set_axis(pd.RangeIndex(1, shape.num_rows + 1))
            table.attrs = {}
        else:
            if path.suffix.lower() in SPREADSHEET_SUFFIXES:
                table, header = _read_spreadsheet(path, options, schema)
            else:
                table, header, irregular_rows = read_delimited(path, options, schema)
            table.columns, table.attrs["header_row"] = header.names, header.row
    except UnicodeError:
        raise create_encoding_error(path, options.encoding) from None
    except (OSError, pa.ArrowException, CalamineError, csv.Error) as error:
        cause = getattr(error, "strerror", None) or error
        if re.search("straddl|field limit|larger than block size", str(cause)):
            cause = (
                f"a row exceeds the limit of {limits.MAX_ROW_BYTES // 2**20} MiB, or has an "
                "unmatched quotation mark."
            )
        raise DataError(f"{path} cannot be read as a table: {cause}") from None
    return _drop_footer(
        _drop_empty_rows(table), irregular_rows, path, options.footer_rows, is_training
    )


def _read_spreadsheet(
    path: Path, options: FileOptions, schema: TableSchema
) -> tuple[pd.DataFrame, Header]:
    sheets = pd.read_excel(
        path, sheet_name=None, header=None, engine="calamine", dtype=object, na_filter=False
    )
    if (name := options.sheet or max(sheets, key=lambda name: sheets[name].size)) not in sheets:
        raise DataError(f"{path} has no sheet {name!r}. It has {format_names(sheets)}.")
    if not options.sheet and sum(not sheet.empty for sheet in sheets.values()) > 1:
        print_notice(f"Reading the largest sheet, {name!r} (--sheet).")
    cells = sheets[name].set_axis(sheets[name].index + 1)
    cells = cells.loc[:, (cells != "").any()]
    sample = cells.head(SAMPLE_ROW_COUNT + (options.header_row or 0)).astype(str)
    rows = {n: [cell.strip() for cell in row] for n, *row in sample.itertuples() if any(row)}
    header = find_header(rows, path, options, schema)
    cells = cells.loc[header.first_data_row :]
    table = cells.mask(cells == "").infer_objects()
    table.attrs["default_decimal"] = "."
    return table, header
