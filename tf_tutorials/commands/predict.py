"""The `predict` command, which prints a saved run's predictions as CSV or JSON."""

import json
import re
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

import tf_tutorials
from tf_tutorials.console import escape_control_characters
from tf_tutorials.data.encoders import Json
from tf_tutorials.data.storage import read_preprocessing
from tf_tutorials.data.tabular import tables
from tf_tutorials.data.tabular.options import FileOptions
from tf_tutorials.startup import BackgroundTask, import_tensorflow_quietly


def execute(run_dir: Path, inputs: list[Path], as_json: bool, options: Json) -> None:
    with BackgroundTask(lambda: _read_tables(run_dir, inputs, options)) as reading:
        import_tensorflow_quietly()
        run = tf_tutorials.load(run_dir)  # An invalid run is reported before invalid inputs.
        table = reading.wait_for_result()
    predictions = (
        run.predict(inputs, **options) if table is None else run.predict_converted_table(table)
    )
    if as_json:
        # `DataFrame.to_json` rounds to fixed decimals, which loses very small values.
        print(json.dumps(pa.Table.from_pandas(predictions, preserve_index=False).to_pylist()))
        return
    for name, column in predictions.select_dtypes("str").items():
        codes, texts = pd.factorize(column)
        predictions[name] = texts.map(_escape_csv_formula).take(codes)
    sys.stdout.flush()
    pyarrow.csv.write_csv(
        pa.Table.from_pandas(predictions, preserve_index=False), sys.stdout.buffer
    )


def _read_tables(run_dir: Path, paths: list[Path], options: Json) -> pd.DataFrame | None:
    """Return the rows of `paths`, or None if `SavedRun.predict` must determine their kind."""
    schema, encoder, _ = read_preprocessing(run_dir)
    if encoder.kind != "table" or not schema or "text" in options:
        return None
    return pd.concat([tables.read_inputs(path, FileOptions(**options), schema) for path in paths])


def _escape_csv_formula(text: str) -> str:
    """Return `text` with spreadsheet formulas and terminal control characters escaped."""
    is_formula = re.match(r"\s*[=+\-@]", text) and not re.fullmatch(r"[+-][\d.]*", text)
    return "'" * bool(is_formula) + escape_control_characters(text)
