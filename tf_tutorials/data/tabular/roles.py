"""Inferring the role of each column, where no option gives it."""

import re

import pandas as pd

from tf_tutorials.console import format_names, print_notice
from tf_tutorials.data.encoders import normalize_name
from tf_tutorials.data.tabular import dates, numbers
from tf_tutorials.data.tabular.options import TableOptions
from tf_tutorials.data.tabular.schema import Role
from tf_tutorials.data.tabular.tables import measure_text_columns
from tf_tutorials.errors import DataError

_IDENTIFIER_PATTERN = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|index|unnamed.*|no\.?|nr\.?|#|row\W?(names?|number)?)"
    r"|.*[a-z](Id|ID)"
)
_TEXT_NAME_PATTERN = re.compile(r"(.* )?(text|review|comment|message|tweet|sentence|body)s?")


def infer_role(cells: pd.Series, options: TableOptions, is_only: bool) -> tuple[Role, str]:
    """Return a feature column's role, with its date format or the reason for dropping it."""
    name, missing = str(cells.name), options.missing or ()
    markers = [*numbers.MISSING_MARKERS, *missing]
    if cells.dtype.kind in "mM":
        return "date", dates.ISO_FORMAT
    is_date_like = cells.dtype != "category" and dates.is_date_column(cells, options.date_format)
    if is_date_like:
        preferred = [options.date_format] if options.date_format else []
        if date_format := dates.infer_format(numbers.strip_cells(cells, markers), preferred):
            return "date", date_format
    has_codes = (
        cells.dtype.kind == "O"
        and pd.Series(cells.unique(), dtype="str")
        .str.fullmatch(rf"\s*{numbers.CODE_PATTERN}\s*")
        .any()
        and not numbers.sample_cells(cells).str.contains(r"\d[.,]\d").any()
    )
    identifiers = "identifiers; --numeric or --categorical keeps one"
    if not has_codes and numbers.is_numeric_column(cells, missing):
        if not is_only and _IDENTIFIER_PATTERN.fullmatch(name):
            text = numbers.sample_cells(cells, markers)
            if text.str.fullmatch(r"-?\d+").all() and text.nunique() > len(text) / 2:
                return "dropped", identifiers
        return "numeric", ""
    text = numbers.sample_cells(cells, markers)
    unique_count = len(set(map(normalize_name, text.unique())))
    max_count = len(text) / 2
    if not _IDENTIFIER_PATTERN.fullmatch(name):
        max_count = max(max_count, min(len(text) - 1, 10))
    if unique_count <= max_count:
        return "categorical", ""
    if is_date_like:
        return "dropped", "dates that no one format fits; see --date-format and --missing"
    is_prose = text.str.count(" ").mean() >= 3
    return "dropped", "free text; --categorical keeps one" if is_prose else identifiers


def find_literals(cells: pd.Series) -> list[str]:
    """Return the missing-value markers in `cells` that resemble its other categories."""
    values = set(numbers.strip_cells(pd.Series(cells.unique())).dropna())
    others = {value for value in values if value.lower() not in numbers.MISSING_MARKERS}
    literals = ["-"] if {"+", "-"} <= values else []
    if "NA" in values and others and all(re.fullmatch("[A-Z]{2}", value) for value in others):
        literals.append("NA")
    if literals:
        print_notice(f"In {cells.name!r}, {format_names(literals)} is a value (--missing).")
    return literals


def select_text_column(table: pd.DataFrame) -> str:
    """Return the column of documents: by far the longest, or a long one named like one."""
    lengths = measure_text_columns(table)
    candidates = list(lengths.index[lengths >= lengths.iloc[0] / 4])
    named = [name for name in candidates if _TEXT_NAME_PATTERN.fullmatch(normalize_name(name))]
    rivals = [
        name
        for name in named or candidates
        if lengths[name] >= lengths[(named or candidates)[0]] / 2
    ]
    if (
        len(prose := [name for name in rivals if table[name].astype("str").str.contains(" ").any()])
        > 1
    ):
        raise DataError(f"The text may be in {format_names(prose)}. Select one with --text.")
    return str((prose or rivals)[0])
