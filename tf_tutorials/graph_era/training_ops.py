"""Finds the optimizer, slots, gradients and step counter in a TF1 graph."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import tensorflow as tf

from tf_tutorials.console import format_names
from tf_tutorials.errors import ConfigError
from tf_tutorials.graph_era.slots import BETA_POWER_PATTERN, TF1_OPTIMIZERS, find_slot_names

VARIABLE_OPS = {"Variable", "VariableV2", "VarHandleOp"}
_APPLY_OP = re.compile(r"(?:Resource)?(?:Sparse)?Apply(?:Centered)?(\w+)")
_ASSIGN_OP = re.compile(r"Assign.*|(Resource)?Scatter(Nd)?(Add|Sub|Update|Mul|Div|Min|Max)")
# `tf.gradients` names each operation's scope NAME_grad, and aggregates with AddN or concat.
_BACKPROPAGATION = re.compile(r"_grad(_\d+)?/|gradients(_\d+)?/(AddN|concat)")
_ELEMENTWISE_OP = re.compile(
    r"Identity|Mul|Div|RealDiv|Add|AddV2|Sub|Neg|Minimum|Maximum|ClipByValue|Cast|Select(V2)?"
    r"|CheckNumerics|UnsortedSegmentSum"  # The last sums a sparse gradient's duplicate rows.
)
# By the argument names of the Apply operations.
_SLOT_ARGUMENTS = {"m": "m", "v": "v", "ms": "rms", "mg": "mg", "mom": "momentum"}
_HYPERPARAMETER_ARGUMENTS = {"alpha": "learning_rate", "lr": "learning_rate"} | {
    name: name for name in ("beta1", "beta2", "epsilon", "momentum", "rho")
}


class Update(NamedTuple):
    """How the graph trains one variable. Tensors and variables are given by name."""

    optimizer: str  # One of `TF1_OPTIMIZERS`.
    gradient: str  # Before any clipping. For a sparse gradient, its values.
    indices: str | None  # The rows of a sparse gradient.
    slots: dict[str, str]
    hyperparameters: dict[str, str]
    clipped_gradient: str | None = None  # None if the graph does not clip it.
    nesterov: bool = False


class TrainingOps(NamedTuple):
    updates: dict[str, Update]  # By variable name.
    written: set[str]  # The variables that the step may change.
    counter: str | None  # The variable that counts the steps.
    beta_powers: dict[str, str]  # For each of Adam's power variables, the tensor of its beta.


def find_training_ops(operations: Sequence[tf.Operation], names: Collection[str]) -> TrainingOps:
    """Analyze the `operations` of one training step. `names` are the graph's variables."""
    writers: dict[str, list[tf.Operation]] = {}
    for op in operations:
        for name in _find_written_variables(op):
            writers.setdefault(name, []).append(op)

    updates, counters, beta_powers = {}, [], {}
    slot_names = find_slot_names(names)
    for name, ops in writers.items():
        if applies := [op for op in ops if _APPLY_OP.fullmatch(op.type)]:
            if len(applies) > 1:
                raise ConfigError(
                    f"train_op applies {len(applies)} updates to {name!r}: check each separately."
                )
            updates[name] = _read_apply_op(applies[0])
        elif BETA_POWER_PATTERN.search(name):
            beta_powers[name] = ops[0].inputs[1].op.inputs[1].name  # power.assign(power * beta)
        elif _is_increment(ops[0]):
            counters.append(name)
        elif update := _read_assignment(ops, slot_names.get(name, {}), writers):
            updates[name] = update
    for update in list(updates.values()):
        for slot in update.slots.values():
            updates.pop(slot, None)  # Sparse Adam's moments are also assigned from a gradient.
    if not updates:
        raise ConfigError(
            "train_op updates no variable from its gradient with a supported optimizer "
            f"({', '.join(TF1_OPTIMIZERS)}). Pass the result of minimize or apply_gradients."
        )
    counter = min(counters, key=lambda name: ("global_step" not in name, name), default=None)
    return TrainingOps(updates, set(writers), counter, beta_powers)


def _resolve_variable(tensor: tf.Tensor) -> str | None:
    """Return the name of the variable that `tensor` is a reference to, or a handle of."""
    while tensor.op.type not in VARIABLE_OPS:
        if not tensor.op.inputs:
            return None
        tensor = tensor.op.inputs[0]  # Through Switch, Enter, Identity or an earlier Assign.
    return tensor.op.name


def _find_written_variables(op: tf.Operation) -> Iterator[str]:
    targets = []
    if _APPLY_OP.fullmatch(op.type) or _ASSIGN_OP.fullmatch(op.type):
        targets = [op.inputs[0]]
    elif op.type in {"If", "While", "Case", "StatefulPartitionedCall"}:
        has_attribute = "_read_only_resource_inputs" in op.node_def.attr
        read_only = op.get_attr("_read_only_resource_inputs") if has_attribute else []
        targets = [
            tensor
            for index, tensor in enumerate(op.inputs)
            if tensor.dtype == tf.resource and index not in read_only
        ]
    return filter(None, map(_resolve_variable, targets))


def _is_increment(op: tf.Operation) -> bool:
    if not op.type.startswith("AssignAdd"):
        return False
    increment = tf.get_static_value(op.inputs[1])
    return increment is not None and increment.shape == () and increment == 1


def _trace_gradient(tensor: tf.Tensor) -> tuple[tf.Tensor | None, str | None]:
    """Return the one backpropagated tensor that `tensor` is an elementwise function of, if any.

    Also return the name of the clipped gradient, if that function clips.
    """
    sources, visited, pending, clipped = [], set(), [tensor], None
    while pending:
        current = pending.pop()
        if current.name in visited:
            continue
        visited.add(current.name)
        if _BACKPROPAGATION.search(current.op.name):
            sources.append(current)
            continue
        if clipped is None and "clip" in current.name:
            clipped = current.name
        if current.op.type == "UnsortedSegmentSum":
            pending.append(current.op.inputs[0])
        elif _ELEMENTWISE_OP.fullmatch(current.op.type):
            pending.extend(current.op.inputs)
    return sources[0] if len(sources) == 1 else None, clipped


def _trace_indices(indices: tf.Tensor) -> str:
    """Return the name of a sparse gradient's indices, from before duplicates were removed."""
    return (indices.op.inputs[0] if indices.op.type == "Unique" else indices).name


def _read_apply_op(op: tf.Operation) -> Update:
    optimizer = _APPLY_OP.sub(r"\1", op.type)
    if optimizer not in TF1_OPTIMIZERS:
        raise ConfigError(
            f"Unsupported operation {op.type} ({format_names([op.name])}). The supported "
            f"optimizers are {', '.join(TF1_OPTIMIZERS)}."
        )
    inputs = {arg.name: each for arg, each in zip(op.op_def.input_arg, op.inputs, strict=True)}
    applied, indices = inputs["grad" if "grad" in inputs else "delta"], inputs.get("indices")
    gradient, clipped = _trace_gradient(applied)
    roles = _SLOT_ARGUMENTS | {"accum": "momentum" if optimizer == "Momentum" else "accumulator"}
    if gradient is None:  # Such as an average over towers: compare what the optimizer receives.
        gradient, indices_name = applied, None if indices is None else indices.name
    else:
        indices_name = None if indices is None else _trace_indices(indices)
    return Update(
        optimizer,
        gradient.name,
        indices_name,
        {role: str(_resolve_variable(inputs[arg])) for arg, role in roles.items() if arg in inputs},
        {key: inputs[arg].name for arg, key in _HYPERPARAMETER_ARGUMENTS.items() if arg in inputs},
        clipped,
        "use_nesterov" in op.node_def.attr and op.get_attr("use_nesterov"),
    )


def _read_assignment(
    ops: Sequence[tf.Operation], slots: dict[str, str], writers: dict[str, list[tf.Operation]]
) -> Update | None:
    """Read an update that has no Apply operation: sparse Adam, or sparse or manual descent."""
    is_adam = slots.get("m") in writers
    for op in writers[slots["m"]] if is_adam else ops:
        if _ASSIGN_OP.fullmatch(op.type):
            gradient, clipped = _trace_gradient(op.inputs[-1])
            if gradient is not None:
                indices = _trace_indices(op.inputs[1]) if "Scatter" in op.type else None
                optimizer, slots = ("Adam", slots) if is_adam else ("GradientDescent", {})
                return Update(optimizer, gradient.name, indices, slots, {}, clipped)
    return None
