"""Parsing of dates as elapsed days."""

import re
from itertools import product

import numpy as np
import pandas as pd

from tf_tutorials.console import print_notice
from tf_tutorials.data.tabular import numbers
from tf_tutorials.errors import ConfigError, DataError

ISO_FORMAT = "ISO8601"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
# Excludes version numbers such as 1.2.3 and 1.2.10.
_DATE_PATTERN = (
    r"(?i)([a-z]+,? )?(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d"
    r"|\d\d\.\d\d\.\d\d|(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d|(1[6-9]|20)\d\d-(0[1-9]|1[0-2])"
    rf"|\d\d?\w*[-./ ]+{_MONTH}[-,/ ]+\d{{2,4}}|{_MONTH}( \d\d?\w*,?)? \d{{4}})([ T].*)?"
)
_DATE_FORMATS = [
    delimiter.join(f"%{code}" for code in codes)
    for codes, delimiter in product(["Ymd", "dmY", "mdY", "dmy", "mdy", "dbY", "dby"], "/-. ")
] + ["%y-%m-%d", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%b %Y", "%B %Y"]
_TIME_FORMATS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]


def is_date_column(column: pd.Series, date_format: str | None) -> bool:
    if column.dtype.kind in "mM":
        return True
    is_numeric = column.dtype.kind in numbers.NUMERIC_KINDS
    if is_numeric and not date_format and not 19e6 < column.iloc[:100].astype(float).max() < 21e6:
        return False
    text = numbers.sample_cells(column)
    if date_format and _convert_to_days(text, date_format).notna().mean() > 0.5:
        return True
    return bool(text.str.fullmatch(_DATE_PATTERN).mean() > (0.99 if is_numeric else 0.5))


def match_dates(text: pd.Series) -> pd.Series:
    return text.str.fullmatch(_DATE_PATTERN)


def infer_format(text: pd.Series, preferred: list[str]) -> str | None:
    """Return a format that fits all of `text`: the first of `preferred` that does, if any."""
    cells = pd.Series(text.dropna().unique())

    def fits(date_format: str) -> bool:  # The first test rejects most formats cheaply.
        return not any(_convert_to_days(part, date_format).hasnans for part in (cells[:1], cells))

    if date_format := next(filter(fits, [*preferred, ISO_FORMAT]), None):
        return date_format
    times = _TIME_FORMATS[1:] if ":" in cells[0] else [""]
    if not (formats := list(filter(fits, map("".join, product(_DATE_FORMATS, times))))):
        return None
    for other in formats[1:]:
        is_different = _convert_to_days(cells, formats[0]) != _convert_to_days(cells, other)
        if is_different.any():
            raise DataError(
                f"Column {text.name!r} has dates such as {cells[is_different.idxmax()]!r}, whose "
                f"day and month order is ambiguous. Pass --date-format {formats[0]!r} or "
                f"--date-format {other!r}."
            )
    return formats[0]


def parse_dates(text: pd.Series, preferred: list[str]) -> pd.Series:
    """Return the days since 1970-01-01, under the format that `infer_format` selects."""
    days = _convert_to_days(text, date_format := infer_format(text, preferred) or preferred[0])
    if (is_invalid := days.isna() & text.notna()).any():
        row = is_invalid.idxmax()
        raise DataError(
            f"Column {text.name!r} has {text[row]!r} in row {row}, which is not a date in the "
            f"format {date_format!r}. Correct it, or pass --date-format or --missing."
        )
    if date_format not in (*preferred, ISO_FORMAT):
        print_notice(
            f"Column {text.name!r} does not fit {preferred[0]!r}, so all its dates are read as "
            f"{date_format!r} (--date-format)."
        )
    return days


def convert_timestamps(column: pd.Series) -> pd.Series:
    """Return a column of timestamps as days since 1970-01-01 UTC, or one of durations as days."""
    if column.dtype.kind == "M":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp("1970-01-01", tz="UTC")
    return (column / pd.Timedelta(days=1)).astype(np.float64)


def _convert_to_days(text: pd.Series, date_format: str) -> pd.Series:
    try:
        timestamps = pd.to_datetime(text, format=date_format, errors="coerce", utc=True)
    except (ValueError, re.PatternError) as error:
        raise ConfigError(f"Invalid date_format {date_format!r}: {error}.") from None
    return convert_timestamps(timestamps)
