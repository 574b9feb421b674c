"""Upgrading the `preprocessing.json` of an earlier format version, in memory.

A migrated run predicts exactly as it did under the release that wrote it.
"""

from tf_tutorials.data import text
from tf_tutorials.data.encoders import Json


def migrate_from_v1(stored: Json) -> Json:
    """Return the version 2 form of a version 1 `preprocessing.json`."""
    inputs, roles = stored["inputs"], {}
    if stored["kind"] == "images":
        inputs = inputs | {"white_level": None, "truncate_depth": True}
    elif stored["kind"] == "text":
        roles = {inputs["column"]: "text"} if inputs["column"] else {}
        inputs = text.migrate_from_v1(inputs)
    else:
        roles = dict.fromkeys(inputs["given"], "dropped") | {
            column["name"]: "categorical" if column["categories"] else "numeric"
            for column in inputs["columns"]
        }
        # Version 1 merged every category's spellings.
        columns = [column | {"exact": False} for column in inputs["columns"]]
        inputs = {"columns": columns, "whitening": inputs["whitening"]}
    # Version 1 read 12% as 12, and inferred the decimal mark from each file alone.
    schema = {"roles": roles, "percent_divisor": 1, "decimal": None, "has_header": True}
    schema |= {"date_formats": {}, "missing": None, "literals": {}}
    return stored | {"inputs": inputs, "schema": schema if roles else None}
