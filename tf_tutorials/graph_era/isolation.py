"""Runs a copy of a graph in a private session, so that the original's state never changes."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.core.framework.node_def_pb2 import NodeDef

from tf_tutorials.console import format_names
from tf_tutorials.errors import ConfigError
from tf_tutorials.graph_era import noise

tf1 = tf.compat.v1

type Values = dict[str, np.ndarray]

# Stateful operations whose only state is in variables, or lasts for one step.
_REPRODUCIBLE_OPS = re.compile(
    r".*Variable.*|Var(Handle|IsInitialized)Op|Resource(Gather|Scatter|Apply|SparseApply|Strided).*"
    r"|If|While|Case|StatefulPartitionedCall|TensorArray.*|Stack.*|Assert|CheckNumerics.*|Print.*"
    r"|(Eager)?PyFunc|RngReadAndSkip"
)


class IsolatedGraph:
    """A graph whose variables and noise seed the caller sets before each run.

    `variables` maps the name of each variable's operation to its shape and dtype. `roots` names
    the operations that will run, and `fed` the tensors that will be fed.
    """

    def __init__(
        self,
        graph_def: GraphDef,
        variables: Mapping[str, tf.TensorSpec],
        roots: Iterable[str],
        fed: Collection[str],
    ) -> None:
        noise.share_noise(graph_def)
        _remove_placement(graph_def)
        self._placeholders: dict[str, tf.Tensor] = {}
        self._reads: dict[str, tf.Tensor] = {}
        self._assignments: list[tf.Operation] = []
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(graph_def, name="")
            specs = {**variables, noise.SEED_VARIABLE: tf.TensorSpec([2], tf.int32)}
            for name, spec in specs.items():
                self._add_accessors(graph.get_operation_by_name(name), spec)
        del self._reads[noise.SEED_VARIABLE]
        self._operations = find_ancestors(map(graph.get_operation_by_name, roots), fed)
        nodes = _list_nodes(self._operations, graph_def)
        self.op_types = {node.op for node in nodes}
        _reject_unsupported_ops(graph, nodes)

        # A GPU's TensorFloat-32 exceeds the tolerances. Optimizing costs more than it saves here.
        config = tf1.ConfigProto(device_count={"GPU": 0})
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        config.graph_options.optimizer_options.opt_level = tf1.OptimizerOptions.L0
        self._session = tf1.Session(graph=graph, config=config)

    def _add_accessors(self, op: tf.Operation, spec: tf.TensorSpec) -> None:
        variable, value = op.outputs[0], tf1.placeholder(spec.dtype)
        if op.type == "VarHandleOp":
            assignment = tf.raw_ops.AssignVariableOp(resource=variable, value=value)
            read = tf.raw_ops.ReadVariableOp(resource=variable, dtype=spec.dtype)
        else:
            assignment = tf.raw_ops.Assign(ref=variable, value=value, validate_shape=False).op
            read = variable
        self._placeholders[op.name], self._reads[op.name] = value, read
        self._assignments.append(assignment)

    def write_state(self, values: Values, seed: int) -> None:
        state = {**values, noise.SEED_VARIABLE: np.array([seed, 0])}
        feed = {placeholder: state[name] for name, placeholder in self._placeholders.items()}
        self._session.run(self._assignments, feed)

    def read_state(self) -> Values:
        return self._session.run(self._reads)

    def run(self, fetches: object, feed: Mapping[str, object]) -> Any:
        """Return the values of the tensors named in `fetches`, in the same nested structure."""
        return self._session.run(fetches, feed)

    def evaluate_dropout_rates(self, feed: Mapping[str, object]) -> list[float]:
        """Return the rates of the dropouts that are outside of functions and loops."""
        rates = []
        for name, is_keep_prob in noise.find_dropout_thresholds(self._operations):
            with suppress(tf.errors.InvalidArgumentError):  # In a loop, or an untaken branch.
                value = float(np.mean(self.run(name, feed)))
                rates.append(1 - value if is_keep_prob else value)
        return sorted(rates)

    def close(self) -> None:
        self._session.close()


def find_ancestors(roots: Iterable[tf.Operation], fed: Collection[str]) -> list[tf.Operation]:
    """Return the operations that running `roots` needs, if the tensors in `fed` are fed."""
    pending = list(roots)
    ancestors = dict.fromkeys(pending)
    while pending:
        op = pending.pop()
        producers = [tensor.op for tensor in op.inputs if tensor.name not in fed]
        for parent in (*producers, *op.control_inputs):
            if parent not in ancestors:
                ancestors[parent] = None
                pending.append(parent)
    return list(ancestors)


def _remove_placement(graph_def: GraphDef) -> None:
    """Remove devices and XLA compilation, under which the seed variable is inaccessible."""
    functions = graph_def.library.function
    nodes = [*graph_def.node, *(node for function in functions for node in function.node_def)]
    for node in nodes:
        node.ClearField("device")
    for owner in (*nodes, *functions):
        if "_XlaMustCompile" in owner.attr:
            del owner.attr["_XlaMustCompile"]


def _list_nodes(operations: Iterable[tf.Operation], graph_def: GraphDef) -> list[NodeDef]:
    """Return the nodes of `operations`, and of the functions that they call."""
    functions = {each.signature.name: each.node_def for each in graph_def.library.function}
    names = {op.name for op in operations}
    nodes = [node for node in graph_def.node if node.name in names]
    for node in nodes:  # Grows during the iteration.
        callees = [each for value in node.attr.values() for each in (value.func, *value.list.func)]
        for name in (node.op, *(callee.name for callee in callees)):
            nodes.extend(functions.pop(name, []))
    return nodes


def _reject_unsupported_ops(graph: tf.Graph, nodes: Iterable[NodeDef]) -> None:
    for op_type, name in {node.op: node.name for node in nodes}.items():
        is_random = "Random" in op_type or "Multinomial" in op_type
        if op_type in noise.STATELESS_EQUIVALENTS or op_type.startswith("StatelessRandomGet"):
            continue
        if _REPRODUCIBLE_OPS.fullmatch(op_type) or graph._is_function(op_type):
            continue
        if is_random or graph.op_def_for_type(op_type).is_stateful:
            raise ConfigError(
                f"Unsupported operation {op_type} ({format_names([name])}): check_port cannot "
                "reproduce its state. Put its outputs in the feeds, and take them as arguments "
                "of compute_loss."
            )
