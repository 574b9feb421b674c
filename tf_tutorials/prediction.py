"""Prediction with the saved model of a finished run."""

import logging
import math
import re
from collections.abc import Iterator, Mapping, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import batched
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_tutorials.console import print_notice
from tf_tutorials.data import ImageEncoder, TextEncoder, sources
from tf_tutorials.data.table_datasets import convert_to_images
from tf_tutorials.data.tabular import tables
from tf_tutorials.data.tabular.delimited import LAST_COLUMN
from tf_tutorials.data.tabular.options import FileOptions
from tf_tutorials.data.tabular.schema import TableSchema
from tf_tutorials.data.text import convert_to_documents
from tf_tutorials.errors import DataError, TutorialError
from tf_tutorials.image_inputs import collect_images
from tf_tutorials.runs import directory
from tf_tutorials.runs.paths import avoid_glob_characters
from tf_tutorials.training import compute_outputs

_IMAGE_CHUNK_SIZE = 500


class SavedRun:
    """A finished run. `record` is its `run.json`, and `kind` is "table", "images" or "text"."""

    def __init__(self, run_dir: str | PathLike[str]) -> None:
        path = Path(run_dir).expanduser()
        self.record, self._schema, self._encoder, self._target = directory.open_run(path)
        self.kind: str = self._encoder.kind
        if "model/saved_model.pb" not in self.record["sha256"]:
            raise TutorialError(f"{path} has no saved model: it could not run as a graph.")
        self._model = _load_model(path.absolute() / "model")
        (self._serve,) = self._model.serve.concrete_functions

    def predict(self, inputs: Any, **options: Any) -> pd.DataFrame:
        """Return a row per example, with its `prediction` as a class name or in source units.

        A classifier adds that class's `probability`, the Bayesian model adds the `lower` and
        `upper` bounds of a 90% interval, image or text files add their `file`, and a table file
        adds each `row`, from 1.

        `inputs` is a table (a path, a DataFrame or an array), images (files, directories, arrays
        or PIL images), or documents (strings, a table, or the `Path` of text files or directories).
        `options` describe a table, as in `data.load`: `header_row`, `footer_rows`, `delimiter`,
        `decimal`, `encoding`, `sheet`, `date_format`, `missing` and `text`.
        """
        file_options = FileOptions(**options)
        if isinstance(inputs, np.ndarray) and not inputs.ndim:
            inputs = inputs.item()
        if isinstance(inputs, Real):
            inputs = [inputs]
        if isinstance(inputs, Iterator):
            inputs = list(inputs)
        if isinstance(inputs, Sized) and not isinstance(inputs, str) and len(inputs) == 0:
            raise DataError("inputs is empty; expected at least one example.")
        if self.kind == "text" and isinstance(inputs, str):
            inputs = _resolve_path_string(inputs)
        if table_sources := self._find_tables(inputs):
            table = pd.concat([self._read_table(each, file_options) for each in table_sources])
            predictions = self.predict_converted_table(table)
            if not isinstance(table_sources[0], str | PathLike):
                del predictions["row"]
        else:
            predictions = self._predict_examples(inputs, file_options)
        if isinstance(inputs, pd.DataFrame | pd.Series) and len(inputs) == len(predictions):
            predictions.index = inputs.index
        return predictions

    def predict_converted_table(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the predictions, with each `row`, for a result of `tables.read_inputs`."""
        examples = table
        if isinstance(self._encoder, ImageEncoder):
            examples = convert_to_images(table.to_numpy(np.float32), self._encoder.shape)
        elif isinstance(self._encoder, TextEncoder):
            examples = convert_to_documents(table.iloc[:, 0])
        outputs = compute_outputs(self._serve, self._encoder.encode(examples))
        return self._tabulate_outputs(outputs, table.index).assign(row=table.index.to_numpy())

    def _predict_examples(self, inputs: Any, options: FileOptions) -> pd.DataFrame:
        """Return the predictions for images or documents, with each `file` if they are files."""
        if options != FileOptions(encoding=options.encoding if self.kind == "text" else None):
            raise DataError("The options apply only to tables, and inputs is not a table.")
        examples: Any
        if isinstance(self._encoder, ImageEncoder):
            examples, files = collect_images(inputs, self._encoder.shape)
        else:
            examples, files = _collect_documents(inputs, options.encoding)
        if self.kind == "images" and len(files) > _IMAGE_CHUNK_SIZE:
            outputs = self._compute_image_outputs(files)
        else:
            outputs = compute_outputs(self._serve, self._encoder.encode(examples))
        predictions = self._tabulate_outputs(outputs, range(1, len(outputs) + 1))
        if files:
            predictions.insert(0, "file", list(map(str, files)))
        return predictions

    def _compute_image_outputs(self, files: list[Path]) -> np.ndarray:
        """Run the model on each chunk of `files` in a thread, while the next chunk is decoded."""
        futures: list[Future[np.ndarray]] = []
        with ThreadPoolExecutor(1) as executor:
            for chunk in batched(files, _IMAGE_CHUNK_SIZE, strict=False):
                features = self._encoder.encode(chunk)
                wait(futures[-1:])  # Bounds memory, and the delay after an interrupt.
                futures.append(executor.submit(compute_outputs, self._serve, features))
        return np.concatenate([future.result() for future in futures])

    def _tabulate_outputs(self, outputs: np.ndarray, row_numbers: Sequence[int]) -> pd.DataFrame:
        if not np.isfinite(outputs).all():
            row = row_numbers[int(np.isfinite(outputs).all(axis=1).argmin())]
            raise DataError(f"Row {row} has a value so large that the output is not finite.")
        if not (classes := self._target.classes):
            names = ["prediction", "lower", "upper"]
            return pd.DataFrame(dict(zip(names, self._target.unscale(outputs).T, strict=False)))
        probabilities = np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs
        labels = probabilities.argmax(axis=1)
        return pd.DataFrame(
            {
                "prediction": pd.Index(np.array(classes)).take(labels),
                "probability": probabilities[np.arange(len(labels)), labels],
            }
        )

    def _find_tables(self, inputs: Any) -> list[tables.TableSource]:
        """Return the tables in `inputs`, or none if it has images or documents."""
        items = inputs if isinstance(inputs, list | tuple) else [inputs]
        # Among texts or a table's values, a string in a list is never a path.
        is_path = [
            isinstance(item, PathLike) or (isinstance(item, str) and self.kind == "images")
            for item in items
        ]
        if self.kind == "table":
            return list(items) if all(is_path) else [inputs]
        if isinstance(self._encoder, ImageEncoder):
            if not self._schema:
                return []
            pixel_count = math.prod(self._encoder.shape)
            if isinstance(inputs, np.ndarray) and inputs.shape[1:] in ((), (pixel_count,)):
                return [inputs]
        if isinstance(inputs, pd.DataFrame) or all(isinstance(item, Mapping) for item in items):
            return [inputs]
        if not all(is_path):
            return []
        is_table = [Path(item).suffix.lower() in tables.SUFFIXES for item in items]
        if any(is_table) and not all(is_table):
            raise DataError("inputs mixes tables and other files; pass only one kind.")
        return list(items) if all(is_table) else []

    def _read_table(self, source: tables.TableSource, options: FileOptions) -> pd.DataFrame:
        schema = self._schema
        if options.text and self.kind != "text":
            raise DataError("--text applies only to a run on texts.")
        if options.text:
            schema = TableSchema({options.text: "text"})
        if schema:
            return tables.read_inputs(source, options, schema)
        # The run was not trained on a table, so its text column has no known name.
        table = tables.read_table(source, options, TableSchema({LAST_COLUMN: "text"}))
        column = tables.measure_text_columns(table).index[0]
        if table.shape[1] > 1:
            print_notice(f"Reading the text from {column!r} (--text).")
        return table[[column]]


def _load_model(path: Path) -> tf.Module:
    """Load a SavedModel, without the warning that it lacks gradients: prediction needs none."""

    def is_relevant(record: logging.LogRecord) -> bool:
        return "unsaved custom gradients" not in record.getMessage()

    logging.getLogger("absl").addFilter(is_relevant)
    try:
        with avoid_glob_characters(path) as model_directory:
            return tf.saved_model.load(str(model_directory))
    finally:
        logging.getLogger("absl").removeFilter(is_relevant)


def _collect_documents(inputs: Any, encoding: str | None) -> tuple[list[str], list[Path]]:
    """Return `inputs` as documents, and their paths if they are text files."""
    items = [inputs] if isinstance(inputs, str | PathLike) else list(inputs)
    paths = [item for item in items if isinstance(item, PathLike)]
    if not paths:
        return convert_to_documents(items), []
    if len(paths) < len(items):
        raise DataError("inputs mixes documents and paths; pass only one kind.")
    files = sources.expand_paths(paths, "text")
    return sources.read_texts(files, encoding), files


def _resolve_path_string(text: str) -> str | Path:
    """Return `text` as a path if it names an existing table, or a directory with a separator."""
    path = Path(text)
    if path.suffix.lower() in sources.SUFFIXES["text"] and path.is_file():
        raise DataError(
            f"{text!r} may be a document or a path. Pass Path({text!r}) to read the file, or "
            f"[{text!r}] to classify the string as a document."
        )
    is_table = path.suffix.lower() in tables.SUFFIXES and path.is_file()
    return path if is_table or (re.search(r"\w[/\\]", text) and path.is_dir()) else text
