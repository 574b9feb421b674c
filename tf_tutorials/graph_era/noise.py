"""Gives two graphs the same random noise, and finds their dropout rates.

Each random operation becomes a stateless one that reads a common seed. Its output then depends only
on the seed and the element index, so the operations of the two graphs need no pairing, and may be
inside conditionals, loops and functions.
"""

from collections.abc import Iterable, MutableSequence

import tensorflow as tf
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.core.framework.node_def_pb2 import NodeDef

SEED_VARIABLE = "check_port_seed"
_DISTRIBUTIONS = {
    "StatelessRandomUniform": "RandomUniform",
    "StatelessRandomNormal": "RandomStandardNormal",
    "StatelessTruncatedNormal": "TruncatedNormal",
}
STATELESS_EQUIVALENTS = {
    op_type: stateless
    for stateless, stateful in _DISTRIBUTIONS.items()
    for op_type in (stateful, stateless, f"{stateless}V2")
}


def convert_to_variable(node: NodeDef, name: str, spec: tf.TensorSpec) -> None:
    """Make `node` the handle of the session's resource variable `name`."""
    node.op = "VarHandleOp"
    node.ClearField("attr")
    node.attr["shared_name"].s = name.encode()
    node.attr["dtype"].type = spec.dtype.as_datatype_enum
    node.attr["shape"].shape.CopyFrom(spec.shape.as_proto())


def share_noise(graph_def: GraphDef) -> None:
    """Rewrite the random operations of `graph_def` and its functions to read `SEED_VARIABLE`."""
    _rewrite_random_nodes(graph_def.node, in_function=False)
    for function in graph_def.library.function:
        _rewrite_random_nodes(function.node_def, in_function=True)
    graph_def.node.append(_create_seed_handle(SEED_VARIABLE))


def _create_seed_handle(name: str) -> NodeDef:
    handle = NodeDef(name=name)
    convert_to_variable(handle, SEED_VARIABLE, tf.TensorSpec([2], tf.int32))
    return handle


def _rewrite_random_nodes(nodes: MutableSequence[NodeDef], in_function: bool) -> None:
    for node in [node for node in nodes if node.op in STATELESS_EQUIVALENTS]:
        shape = node.input[0]
        handle = _create_seed_handle(f"{node.name}/{SEED_VARIABLE}")
        if not in_function:  # The control edge puts the seed in the frame of a TF1 while loop.
            handle.input.append("^" + shape.partition(":")[0])
        seed = NodeDef(name=f"{handle.name}/read", op="ReadVariableOp")
        seed.input.append(handle.name + ":resource:0" * in_function)
        seed.attr["dtype"].type = tf.int32.as_datatype_enum
        nodes.extend([handle, seed])

        types = {name: value.type for name, value in node.attr.items()}
        control_inputs = [name for name in node.input if name.startswith("^")]
        node.op = STATELESS_EQUIVALENTS[node.op]
        node.input[:] = [shape, seed.name + ":value:0" * in_function, *control_inputs]
        node.ClearField("attr")
        node.attr["dtype"].type = types.get("dtype", tf.float32.as_datatype_enum)
        node.attr["T"].type = types.get("T") or types.get("Tshape", tf.int32.as_datatype_enum)
        node.attr["Tseed"].type = tf.int32.as_datatype_enum


def find_dropout_thresholds(operations: Iterable[tf.Operation]) -> list[tuple[str, bool]]:
    """Return the name of each dropout's probability tensor, and whether it is a `keep_prob`."""

    def is_uniform_noise(tensor: tf.Tensor) -> bool:
        while tensor.op.type in {"Add", "AddV2", "Mul"}:  # The scaling to [minval, maxval).
            tensor = tensor.op.inputs[0]
        return STATELESS_EQUIVALENTS.get(tensor.op.type) == "StatelessRandomUniform"

    thresholds = []
    for op in operations:
        if op.type == "GreaterEqual" and is_uniform_noise(op.inputs[0]):
            thresholds.append((op.inputs[1].name, False))
        elif op.type == "Floor" and op.inputs[0].op.type in {"Add", "AddV2"}:
            keep_prob, noise = op.inputs[0].op.inputs  # Early TF1: floor(keep_prob + noise).
            if is_uniform_noise(noise):
                thresholds.append((keep_prob.name, True))
    return thresholds
