"""A data set's schema, encoder and target as the JSON of `preprocessing.json`."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from tf_tutorials.data.dataset import Dataset
from tf_tutorials.data.encoders import Encoder, Json, Target
from tf_tutorials.data.images import ImageEncoder
from tf_tutorials.data.migration import migrate_from_v1
from tf_tutorials.data.tabular.columns import TableEncoder
from tf_tutorials.data.tabular.schema import TableSchema
from tf_tutorials.data.text import TextEncoder

PREPROCESSING_FILE = "preprocessing.json"
_DESERIALIZERS: dict[str, Callable[[Json], Encoder]] = {
    TableEncoder.kind: TableEncoder.from_json,
    ImageEncoder.kind: ImageEncoder.from_json,
    TextEncoder.kind: TextEncoder.from_json,
}


def serialize_preprocessing(data: Dataset) -> Json:
    encoder, schema = data.encoder, data.schema
    if not schema and isinstance(encoder, TableEncoder):  # A built-in table.
        schema = TableSchema({column.name: "numeric" for column in encoder.columns})
    return {
        "kind": encoder.kind,
        "schema": schema and asdict(schema),
        "inputs": encoder.to_json(),
        "target": asdict(data.target),
    }


def read_preprocessing(run_dir: Path) -> tuple[TableSchema | None, Encoder, Target]:
    """Return a run's schema, encoder and target, without verifying the file's checksum."""
    stored = json.loads((run_dir / PREPROCESSING_FILE).read_text(encoding="utf-8"))
    if "schema" not in stored:  # Format version 1.
        stored = migrate_from_v1(stored)
    return (
        stored["schema"] and TableSchema(**stored["schema"]),
        _DESERIALIZERS[stored["kind"]](stored["inputs"]),
        Target(**stored["target"]),
    )
