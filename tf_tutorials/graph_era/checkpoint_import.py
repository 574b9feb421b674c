"""Loads a TF1 `Saver` checkpoint into a TF2 model and its optimizer."""

import os
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from tensorflow.core.framework.variable_pb2 import VariableDef

from tf_tutorials.console import format_names
from tf_tutorials.errors import ConfigError, DataError
from tf_tutorials.graph_era.matching import Source, VariableMap, match_variables
from tf_tutorials.graph_era.slots import (
    BETA_POWER_PATTERN,
    SLOT_PATTERN,
    PortOptimizer,
    count_adam_steps,
    find_slot_names,
)
from tf_tutorials.graph_era.variables import PortVariable, list_port_variables
from tf_tutorials.training.protocols import Model, Optimizer

type _Assignments = list[tuple[tf.Variable, np.ndarray | int]]


def import_checkpoint(
    prefix: str | os.PathLike[str],
    model: Model,
    optimizer: Optimizer | None = None,
    variable_map: VariableMap | None = None,
    step: int | None = None,
) -> dict[str, Any]:
    """Load weights and moving averages into `model`, and slots and step count into `optimizer`.

    `prefix` is what `Saver.save` returned, or its directory. `step` overrides the step count.
    Returns `{TF1 name: variable of model}`. After an error, no value has been assigned.
    """
    if step is not None and not (isinstance(step, Integral) and step >= 0):
        raise ConfigError(f"Expected an integer step >= 0; got step={step!r}.")
    prefix = os.fspath(prefix)
    if Path(prefix).is_dir():
        prefix = tf.train.latest_checkpoint(prefix) or prefix
    values = _read_checkpoint(prefix)
    counter = _find_counter(values)
    names = [n for n in values if not (SLOT_PATTERN.fullmatch(n) or BETA_POWER_PATTERN.search(n))]
    meta_graph = _read_meta_graph(Path(f"{prefix}.meta"))
    trainability = _list_meta_graph_variables(meta_graph)
    has_order = trainability.keys() >= set(names)
    if has_order:
        names.sort(key={name: index for index, name in enumerate(trainability)}.__getitem__)
    sources = [
        Source(name, value.shape, value.dtype.kind == "f", trainability.get(name), name != counter)
        for name, value in ((name, values[name]) for name in names)
    ]
    targets = list_port_variables(model, optimizer)
    matching = match_variables(
        sources, targets, variable_map, lambda each: each.variable.dtype.is_floating, has_order
    )
    assignments: _Assignments = [(v.variable, values[name]) for name, v in matching.pairs.items()]
    if optimizer is not None:
        port_optimizer = PortOptimizer(optimizer)
        slot_names = _find_optimizer_slots(values, matching.pairs, port_optimizer.kind)
        if step is None:
            _reject_different_betas(meta_graph, port_optimizer)
            step = _infer_step_count(values, counter, port_optimizer, matching.skipped)
        port_optimizer.build(model)
        assignments += _convert_slots(values, slot_names, matching.pairs, port_optimizer, step)
    for variable, value in assignments:
        variable.assign(np.asarray(value, variable.dtype.as_numpy_dtype))
    return {name: target.original for name, target in matching.pairs.items()}


def _read_checkpoint(prefix: str) -> dict[str, np.ndarray]:
    try:
        reader = tf.train.load_checkpoint(prefix)
        names = reader.get_variable_to_shape_map()
        values = {name: np.asarray(reader.get_tensor(name)) for name in names}
    except (tf.errors.OpError, ValueError, IndexError, RuntimeError) as error:
        raise DataError(
            f"Cannot read the checkpoint {prefix!r}. Expected the prefix that Saver.save returned, "
            f"without .index or .meta, or its directory. {error}"
        ) from None
    if "_CHECKPOINTABLE_OBJECT_GRAPH" in values:
        raise DataError(f"{prefix!r} is a TF2 checkpoint: restore it with tf.train.Checkpoint.")
    return values


def _read_meta_graph(path: Path) -> tf.compat.v1.MetaGraphDef:
    """Return an empty MetaGraphDef if the file does not exist."""
    try:
        return tf.compat.v1.MetaGraphDef.FromString(path.read_bytes() if path.is_file() else b"")
    except DecodeError:
        raise DataError(f"{str(path)!r} is corrupt. Remove it to match by name alone.") from None


def _list_meta_graph_variables(meta_graph: tf.compat.v1.MetaGraphDef) -> dict[str, bool]:
    """Return whether each variable is trainable, in creation order."""

    def list_names(key: str) -> list[str]:
        definitions = map(VariableDef.FromString, meta_graph.collection_def[key].bytes_list.value)
        return [definition.variable_name.removesuffix(":0") for definition in definitions]

    trainable = set(list_names("trainable_variables"))
    return {name: name in trainable for name in list_names("variables")}


def _find_counter(values: Mapping[str, np.ndarray]) -> str | None:
    """Return the name of the global step, which may be just the only integer scalar."""
    scalars = [name for name, value in values.items() if value.ndim == 0]
    counters = [name for name in scalars if name.rpartition("/")[2] == "global_step"]
    counters = counters or [name for name in scalars if values[name].dtype.kind == "i"]
    return counters[0] if len(counters) == 1 else None


def _find_optimizer_slots(
    values: Mapping[str, np.ndarray], pairs: Mapping[str, PortVariable], kind: str
) -> dict[str, dict[str, str]]:
    """Return the slots' names, after checking that an optimizer of this `kind` wrote them."""
    slot_names = find_slot_names(values)
    known = {slot for slots in slot_names.values() for slot in slots.values()}
    matches = filter(None, map(SLOT_PATTERN.fullmatch, sorted(values)))
    if foreign := [match[0] for match in matches if match[2] != kind or match[0] not in known]:
        raise ConfigError(
            f"The checkpoint's slots {format_names(foreign, 3)} are not those of one {kind} "
            "optimizer. Pass the matching optimizer, or none to load just the model."
        )
    missing = [name for name, each in pairs.items() if each.trainable and name not in slot_names]
    if missing and kind != "GradientDescent":
        raise ConfigError(
            f"The checkpoint has no {kind} slots for {format_names(missing)}. Make those variables "
            "non-trainable, or pass no optimizer to load just the model."
        )
    return slot_names


def _reject_different_betas(
    meta_graph: tf.compat.v1.MetaGraphDef, optimizer: PortOptimizer
) -> None:
    """Once beta1's power has underflowed, a different beta2 would give a wrong count unnoticed."""
    betas = optimizer.get_hyperparameters()
    for node in meta_graph.graph_def.node:
        name = node.name.removesuffix("/initial_value").removesuffix("/Initializer")
        if node.op == "Const" and (match := BETA_POWER_PATTERN.search(name)) and match[1] in betas:
            beta = tf.make_ndarray(node.attr["value"].tensor).item()
            if not np.isclose(beta, betas[match[1]], rtol=1e-6):
                raise ConfigError(
                    f"{match[1]} is {beta:.6g} in TF1, and {betas[match[1]]:.6g} in optimizer. "
                    "Use TF1's value, or pass step to load the slots anyway."
                )


def _infer_step_count(
    values: Mapping[str, np.ndarray],
    counter: str | None,
    optimizer: PortOptimizer,
    skipped: Sequence[str],
) -> int:
    count = None if counter is None or counter in skipped else int(values[counter])
    if optimizer.kind == "Adam":
        betas = optimizer.get_hyperparameters()
        matches = filter(None, map(BETA_POWER_PATTERN.search, values))
        adam_count = count_adam_steps((float(values[m.string]), betas[m[1]]) for m in matches)
        if count and adam_count not in (None, count):
            raise ConfigError(
                f"{counter!r} is {count}, but Adam's beta powers give {adam_count} steps. "
                "Pass step to choose."
            )
        count = count or adam_count  # A global step that `minimize` was not given remains 0.
    if count is None and optimizer.needs_step_count:
        raise ConfigError(
            "The optimizer needs the step count, but the checkpoint has neither a global step nor "
            "beta powers above underflow. Pass step."
        )
    return count or 0


def _convert_slots(
    values: Mapping[str, np.ndarray],
    slot_names: Mapping[str, Mapping[str, str]],
    pairs: Mapping[str, PortVariable],
    optimizer: PortOptimizer,
    step_count: int,
) -> _Assignments:
    learning_rate = optimizer.compute_learning_rate(step_count)
    assignments: _Assignments = [(optimizer.iterations, step_count)]
    for name, target in pairs.items():
        if not target.trainable:
            continue
        slots, names = optimizer.get_slots(target), slot_names.get(name, {})
        if ("mg" in slots) != ("mg" in names):
            raise ConfigError(f"The checkpoint's RMSProp needs centered={'mg' in names}.")
        for role, slot in slots.items():
            value = optimizer.convert_slot(values[names[role]], learning_rate)
            assignments.append((slot.variable, value))
            if slot.scale is not None:
                assignments.append((slot.scale, 1))
    return assignments
