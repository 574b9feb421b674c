"""The size limits of a table, each checked as early as its value is known."""

from tf_tutorials.data.tabular.schema import TableSchema
from tf_tutorials.errors import DataError

MAX_FILE_BYTES, MAX_CELLS, MAX_FEATURES = 4 * 2**30, 500_000_000, 20_000
MAX_ROW_BYTES = 2**23  # Also the size of the blocks that are parsed in parallel.


def check_cell_count(row_count: int, column_count: int) -> None:
    if row_count * column_count > MAX_CELLS:
        raise DataError(
            f"{row_count:,} rows by {column_count:,} columns exceed the limit of "
            f"{MAX_CELLS:,} cells."
        )


def check_column_count(column_count: int, schema: TableSchema) -> None:
    """Check the number of columns that `schema` does not account for."""
    check_feature_count(column_count - len(schema.roles))


def check_feature_count(feature_count: int) -> None:
    if feature_count > MAX_FEATURES:
        raise DataError(f"{feature_count:,} features exceed the limit of {MAX_FEATURES:,}.")
