"""Delimited text files: find the delimiter, the header and the decimal mark, then parse."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tf_tutorials.data.encoders import normalize_name
from tf_tutorials.data.tabular import numbers
from tf_tutorials.data.tabular.header import (
    SAMPLE_ROW_COUNT,
    Header,
    Rows,
    find_header,
    find_modal_width,
)
from tf_tutorials.data.tabular.limits import MAX_ROW_BYTES, check_column_count
from tf_tutorials.data.tabular.options import WHITESPACE, FileOptions
from tf_tutorials.data.tabular.schema import INPUT_ROLES, TableSchema
from tf_tutorials.errors import DataError

LAST_COLUMN = ""  # In a schema's roles, stands for the last column, whose name is not yet known.
_NO_DELIMITER = "\x1f"  # The ASCII unit separator, assumed absent from the data.
_WORD_PATTERN = re.compile(r'"(?:[^"]|"")*"(?!\S)|\S+')
_SAMPLE_CHARACTERS = 2**20
_PLAIN_BLOCK_BYTES, _MAX_PLAIN_WIDTH = 2**20, 1000
# "plain" is twice as fast as "parallel": its blocks fit the CPU cache, and are split at any line
# break, without a scan for quotes. Only "serial" numbers the rows that it skips.
type ParseMode = Literal["plain", "parallel", "serial"]


def read_delimited(
    path: Path, options: FileOptions, schema: TableSchema
) -> tuple[pd.DataFrame, Header, Rows]:
    """Return the rows indexed by line number, the header, and the rows of another cell count."""
    with _open_lines(path, options) as file:
        lines = list(islice(file, (options.header_row or 0) + 10))
        lines += file.readlines(_SAMPLE_CHARACTERS)[:SAMPLE_ROW_COUNT]
        sample = [line for line in lines[max((options.header_row or 0) - 1, 0) :] if line.strip()]
        delimiter = options.delimiter or _infer_delimiter(sample, schema)
        rows = _split_rows(lines, delimiter)
    check_column_count(find_modal_width(rows.values())[0], schema)
    header = find_header(rows, path, options, schema)
    width = len(header.names)
    body = [row for n, row in rows.items() if n >= header.first_data_row and len(row) == width]
    cells = pd.Series([cell for row in body for cell in row], dtype="str")
    decimal = options.decimal or _infer_decimal(cells[:20_000], path, delimiter, schema)

    text_names = set(map(normalize_name, schema.get_names("categorical", "date", "text")))
    is_text = np.array([normalize_name(name) in text_names - {""} for name in header.names])
    if LAST_COLUMN in text_names and body:
        is_text[np.flatnonzero((cells != "").to_numpy().reshape(-1, width).any(axis=0))[-1]] = True
    # Arrow would respell dates and times, read 0x1A as 26, and drop the leading zeros of codes.
    is_text |= cells.str.match(r"\d+[-:]\d|0[xX]").to_numpy().reshape(-1, width).any(axis=0)
    may_be_code = cells.str.fullmatch(r"\d{4,}|").to_numpy().reshape(-1, width).all(axis=0)
    may_be_code |= cells.str.fullmatch(numbers.CODE_PATTERN).to_numpy().reshape(-1, width).any(0)
    convert_options = pyarrow.csv.ConvertOptions(
        column_types={str(i): pa.string() for i in np.flatnonzero(is_text | may_be_code)},
        decimal_point=decimal or schema.decimal or ".",
        true_values=[],
        false_values=[],
    )
    is_plain = width <= _MAX_PLAIN_WIDTH and not cells.str.contains('["\r\n]').any()
    table, line_numbers, irregular_rows = _parse(
        path, options, delimiter, header, convert_options, "plain" if is_plain else "parallel"
    )
    for index in map(int, np.flatnonzero(may_be_code & ~is_text)):
        column = pc.if_else(pc.equal(table[index], ""), None, table[index])
        has_zero = pc.and_(pc.starts_with(column, "0"), pc.not_equal(column, "0"))
        if not pc.any(has_zero).as_py():
            with suppress(pa.ArrowInvalid):
                table = table.set_column(index, str(index), column.cast(pa.int64()))
    frame = table.to_pandas(split_blocks=True, self_destruct=True).set_axis(line_numbers)
    frame.attrs |= {"decimal": decimal, "delimiter": delimiter.strip(_NO_DELIMITER)}
    return frame, header, irregular_rows


@contextmanager
def _open_lines(path: Path, options: FileOptions) -> Iterator[TextIO]:
    previous_limit = csv.field_size_limit(MAX_ROW_BYTES)  # The default is too small for documents.
    try:
        with path.open(encoding=options.encoding or "utf-8", newline="") as file:
            if file.read(1) != "\ufeff":
                file.seek(0)
            yield file
    finally:
        csv.field_size_limit(previous_limit)


def _split_rows(lines: Iterable[str], delimiter: str) -> Rows:
    if delimiter == WHITESPACE:
        lines, delimiter = map(_replace_whitespace, lines), _NO_DELIMITER
    reader, rows, line_number = csv.reader(lines, delimiter=delimiter), {}, 1
    for row in reader:
        if "".join(row).strip():
            rows[line_number] = [cell.strip() for cell in row]
        line_number = reader.line_num + 1
    return rows


def _replace_whitespace(line: str) -> str:
    return _NO_DELIMITER.join(_WORD_PATTERN.findall(line) if '"' in line else line.split()) + "\n"


def _infer_delimiter(lines: list[str], schema: TableSchema) -> str:
    """Return the delimiter that gives the most rows one cell count, above 1."""

    def count_consistent_rows(delimiter: str, lines: list[str] = lines) -> int:
        width, row_count = find_modal_width(_split_rows(lines, delimiter).values())
        return row_count if width > 1 else 0

    counts = {
        delimiter: count_consistent_rows(delimiter)
        for delimiter in "\t;|,"
        if any(delimiter in line for line in lines)
    }
    best = max(filter(counts.get, counts), key=counts.__getitem__, default=_NO_DELIMITER)
    if best == "," and "," not in lines[0]:
        values = numbers.sample_cells(pd.Series(lines[1:], dtype="str"))
        if numbers.match_numbers(values).all():
            return ";"  # One column, with decimal commas.
    # Below the one expected name, delimiters are punctuation, unless that line is a title.
    names = set(map(normalize_name, schema.get_names(*INPUT_ROLES)))
    if lines and names == {normalize_name(lines[0].strip().strip('"'))}:
        rows = _split_rows(lines, best).values()
        if not any(len(row) > 1 and names <= set(map(normalize_name, row)) for row in rows):
            return _NO_DELIMITER
    if best == "\t":  # Tabs can be mixed with spaces, or repeated to align columns.
        lines = [line for line in lines if "\t" in line]
    words = pd.Series(_WORD_PATTERN.findall("".join(lines))[:20_000], dtype="str")
    number_fraction = words.str.fullmatch(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?").mean()
    count = count_consistent_rows(WHITESPACE, lines)
    if best == _NO_DELIMITER and count == len(lines) > 2 and not schema.get_names("text"):
        return WHITESPACE
    # Whitespace wins a tie if it aligns columns, or if the commas are decimal marks.
    is_aligned = best == "\t" and all(re.search(r"\d  +[-\d]", line) for line in lines)
    has_decimal_commas = best == "," and words.str.fullmatch(r"-?\d+,\d+").all()
    is_better = count + (is_aligned or has_decimal_commas) > max(
        counts.get(best, 0), len(lines) / 2
    )
    return WHITESPACE if is_better and number_fraction > 0.1 else best


def _infer_decimal(cells: pd.Series, path: Path, delimiter: str, schema: TableSchema) -> str | None:
    """Return the decimal mark that `cells` show or, if `schema` has none, `delimiter` implies."""
    if (mark := numbers.infer_decimal_mark(cells)) or schema.decimal:
        return mark
    ambiguous_cells = cells[cells.str.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}")]
    if delimiter == ";" and cells.str.fullmatch(r"-?\d+,\d+").any():
        return ","
    if delimiter == ";" and len(ambiguous_cells):
        raise DataError(
            f"{path} has semicolons and {ambiguous_cells.iloc[0]!r}, which "
            + numbers.describe_ambiguity(".")
        )
    return None


def _parse(
    path: Path,
    options: FileOptions,
    delimiter: str,
    header: Header,
    convert_options: pyarrow.csv.ConvertOptions,
    mode: ParseMode,
    allow_quotes: bool = True,
) -> tuple[pa.Table, np.ndarray, Rows]:
    """Return the rows that fit `header`, their line numbers, and the other non-empty rows."""
    source, encoding, arrow_delimiter = str(path), options.encoding or "utf8", delimiter
    if delimiter == WHITESPACE:
        with _open_lines(path, options) as file:
            source = pa.BufferReader("".join(map(_replace_whitespace, file)).encode())
        encoding, arrow_delimiter = "utf8", _NO_DELIMITER
    skipped: list[pyarrow.csv.InvalidRow] = []

    def skip_row(row: pyarrow.csv.InvalidRow) -> str:
        skipped.append(row)
        return "skip"

    parse_again = partial(_parse, path, options, delimiter, header, convert_options)
    read_options = pyarrow.csv.ReadOptions(
        use_threads=mode != "serial",
        block_size=_PLAIN_BLOCK_BYTES if mode == "plain" else MAX_ROW_BYTES,
        skip_rows=header.first_data_row - 1,
        column_names=list(map(str, range(len(header.names)))),
        encoding=encoding,
    )
    parse_options = pyarrow.csv.ParseOptions(
        delimiter=arrow_delimiter,
        quote_char=allow_quotes and '"',
        newlines_in_values=mode != "plain",
        ignore_empty_lines=False,
        invalid_row_handler=skip_row,
    )
    try:
        table = pyarrow.csv.read_csv(source, read_options, parse_options, convert_options)
    except pa.ArrowInvalid:
        if mode == "plain":  # A row may be longer than a block.
            return parse_again("parallel")
        raise
    if skipped and mode != "serial":
        return parse_again("serial", allow_quotes)
    # A block that starts inside a quoted cell leaves a quote or a line break in some cell.
    if mode == "plain" and any(_contains_bytes(column, b'"\r\n') for column in table.columns):
        return parse_again("parallel")
    if any(pa.types.is_binary(dtype) for dtype in table.schema.types):
        raise UnicodeError

    line_breaks = np.zeros(len(table) + len(skipped), int)
    skipped_indices = [row.number - header.first_data_row for row in skipped]
    kept_indices = np.delete(np.arange(len(line_breaks)), skipped_indices)
    line_breaks[skipped_indices] = [row.text.count("\n") for row in skipped]
    for column in table.columns:
        if _contains_bytes(column, b"\n"):
            line_breaks[kept_indices] += pc.count_substring(column, "\n").to_numpy()
    # An unmatched quote would silently merge the following rows into one cell.
    if line_breaks.any() and (
        line := _find_unmatched_quote(path, options, arrow_delimiter, header)
    ):
        if arrow_delimiter not in ("\t", _NO_DELIMITER):
            raise DataError(f"{path} has an unmatched quotation mark in the row at line {line}.")
        # IANA's TSV has no quoting.
        return parse_again(mode, allow_quotes=False)
    line_numbers = header.first_data_row + np.cumsum(line_breaks + 1) - line_breaks - 1
    irregular_rows = {
        int(line_numbers[index]): row.text.split(arrow_delimiter)
        for index, row in zip(skipped_indices, skipped, strict=True)
        if row.text.strip(arrow_delimiter + ' \t"\x1a')
    }
    return table, line_numbers[kept_indices], irregular_rows


def _contains_bytes(column: pa.ChunkedArray, values: bytes) -> bool:
    """Return whether a text column has any of `values`. Buffers are faster to search than cells."""
    if not pa.types.is_string(column.type):
        return False
    buffers = (chunk.buffers()[2].to_pybytes() for chunk in column.chunks)
    return any(value in buffer for buffer in buffers for value in values)


def _find_unmatched_quote(
    path: Path, options: FileOptions, delimiter: str, header: Header
) -> int | None:
    """Return the line number of the first multi-line row with invalid quoting, or None."""
    with _open_lines(path, options) as file:
        lines = islice(file, header.first_data_row - 1, None)
        reader = csv.reader(lines, delimiter=delimiter, strict=True)
        while True:
            start = reader.line_num
            try:
                if next(reader, None) is None:
                    return None
            except csv.Error:
                if reader.line_num > start + 1:
                    return header.first_data_row + start
