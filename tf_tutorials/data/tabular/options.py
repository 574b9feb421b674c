"""The options that overrule what is inferred about a table."""

import codecs
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tf_tutorials.errors import ConfigError, DataError

WHITESPACE = " "  # As a delimiter: any run of spaces and tabs.
_DELIMITER_NAMES = {"tab": "\t", r"\t": "\t", "space": WHITESPACE, "whitespace": WHITESPACE}


@dataclass(kw_only=True)
class FileOptions:
    """How a file is written, in training or prediction. None means inferred."""

    header_row: int | None = None  # From 1, or 0 for no header.
    footer_rows: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    date_format: str | None = None
    missing: list[str] | None = None
    text: str | None = None  # The column of documents.

    def __post_init__(self) -> None:
        for name, value in ("header_row", self.header_row), ("footer_rows", self.footer_rows):
            if value is not None and (type(value) is not int or value < 0):
                raise ConfigError(f"Expected an integer {name} >= 0; got {value!r}.")
        if self.delimiter is not None:
            self.delimiter = _DELIMITER_NAMES.get(self.delimiter, self.delimiter)
            if len(self.delimiter.encode()) != 1 or self.delimiter in '"\r\n':
                raise ConfigError(
                    "Expected one ASCII character, 'tab' or 'space' as delimiter; "
                    f"got {self.delimiter!r}."
                )
        if self.decimal not in (None, ".", ","):
            raise ConfigError(f"Expected '.' or ',' as decimal; got {self.decimal!r}.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise ConfigError(f"Unknown encoding {self.encoding!r}.") from None
        if self.missing is not None:
            self.missing = convert_to_strings(self.missing)


@dataclass(kw_only=True)
class TableOptions(FileOptions):
    """Adds the columns' roles, which only training chooses."""

    target: str | None = None
    drop: Sequence[str] = ()
    numeric: Sequence[str] = ()
    categorical: Sequence[str] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.target = None if self.target is None else str(self.target)
        self.drop, self.numeric, self.categorical = map(
            convert_to_strings, (self.drop, self.numeric, self.categorical)
        )


def create_encoding_error(path: Path, encoding: str | None) -> DataError:
    return DataError(
        f"{path} is not {encoding or 'UTF-8'} text. Pass its encoding, as in "
        "--encoding cp1252 or --encoding utf-16."
    )


def convert_to_strings(values: object) -> list[str]:
    """Return one value, or an iterable of them, as a list of strings."""
    if isinstance(values, Iterable) and not isinstance(values, str):
        return list(map(str, values))
    return [] if values is None else [str(values)]
