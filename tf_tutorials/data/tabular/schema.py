"""`TableSchema`: what training learned about a table, which prediction applies to new rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from tf_tutorials.console import format_names, print_notice
from tf_tutorials.data.tabular import dates, numbers
from tf_tutorials.data.tabular.options import FileOptions

type Role = Literal["numeric", "categorical", "date", "text", "target", "dropped"]
INPUT_ROLES: Sequence[Role] = ("numeric", "categorical", "date", "text")


@dataclass(frozen=True)
class TableSchema:
    roles: dict[str, Role]  # Of every source column, in order.
    decimal: str | None = None  # None if the training table did not show one.
    date_formats: dict[str, str] = field(default_factory=dict)
    missing: list[str] | None = None  # The markers of missing values, if not the default ones.
    # By column, the default markers that are categories, such as NA among EU and AS.
    literals: dict[str, list[str]] = field(default_factory=dict)
    has_header: bool = True
    percent_divisor: int = 100  # 1 in a run that was stored in format version 1.

    def get_names(self, *roles: Role) -> list[str]:
        return [name for name, role in self.roles.items() if role in roles]

    def convert_table(self, table: pd.DataFrame, options: FileOptions) -> pd.DataFrame:
        """Return the input columns: numbers and dates as floats, and the others as text."""
        missing = self.missing if options.missing is None else options.missing
        decimal = infer_table_decimal(table, self.get_names("numeric"))
        decimal = decimal or self.decimal or table.attrs.get("default_decimal")
        converted = {}
        for name in self.get_names(*INPUT_ROLES):
            role, cells = self.roles[name], table[name]
            if role == "numeric":
                cells = numbers.parse_numbers(
                    cells, missing or (), options.decimal, decimal, self.percent_divisor
                )
            elif role == "categorical":
                cells = strip_categories(cells, missing, self.literals.get(name, ()))
            elif role == "date" and cells.dtype.kind in "mM":
                cells = dates.convert_timestamps(cells)
            elif role == "date":
                text = numbers.strip_cells(cells, [*numbers.MISSING_MARKERS, *(missing or ())])
                formats = filter(None, [options.date_format, self.date_formats[name]])
                cells = dates.parse_dates(text, list(formats))
            converted[name] = cells
        return pd.DataFrame(converted, copy=False)

    def print_roles(self) -> None:
        labels: dict[Role, str] = {
            "target": "Target (--target)",
            "text": "Text (--text)",
            "numeric": "Numbers (--numeric)",
            "categorical": "Categories (--categorical)",
        }
        for role, label in labels.items():
            if names := self.get_names(role):
                print_notice(f"  {label}: {format_names(names)}")
        for name in self.get_names("date"):
            years = ", from 1969 to 2068" * ("%y" in self.date_formats[name])
            print_notice(f"  Dates (--date-format): {name!r}, as {self.date_formats[name]}{years}")


def strip_categories(
    cells: pd.Series, missing: list[str] | None, literals: Sequence[str]
) -> pd.Series:
    markers = numbers.MISSING_MARKERS if missing is None else missing
    markers = list(set(markers) - set(map(str.lower, literals)))
    if cells.dtype != "str":
        return numbers.strip_cells(cells, markers)
    spellings = pd.Series(cells.unique())
    is_clean = numbers.strip_cells(spellings, markers).equals(spellings)  # Skips a pass, if so.
    return cells if is_clean else numbers.strip_cells(cells, markers)


def infer_table_decimal(table: pd.DataFrame, numeric_names: list[str]) -> str | None:
    """Return the decimal mark that the file's reader found, or that the columns of text show."""
    if decimal := table.attrs.get("decimal"):
        return str(decimal)
    samples = [
        numbers.sample_cells(table[name]) for name in numeric_names if table[name].dtype.kind == "O"
    ]
    if not samples or "default_decimal" in table.attrs:
        return None
    return numbers.infer_decimal_mark(pd.concat(samples, ignore_index=True))
