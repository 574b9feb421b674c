"""Traces a port's training step, and runs it on copies of its variables."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
import tensorflow as tf

from tf_tutorials.console import format_names
from tf_tutorials.errors import ConfigError
from tf_tutorials.graph_era.isolation import IsolatedGraph
from tf_tutorials.graph_era.noise import convert_to_variable
from tf_tutorials.graph_era.tf1_program import Feed, GradientArrays, StepResult
from tf_tutorials.graph_era.variables import PortVariable
from tf_tutorials.training.protocols import Gradient, Optimizer

type PortState = dict[int, np.ndarray]  # By `id` of a tf.Variable.
type GradientTransform = Callable[[list[Gradient]], Sequence[Gradient]]


def create_signatures(graph: tf.Graph, feeds: Sequence[Feed]) -> list[tuple[Hashable, ...]]:
    """Return the arguments with which to trace `compute_loss`, for each step.

    Booleans, and Python numbers that are the same in every feed, remain Python values, as Keras's
    `training` and `rate` must be. The other values become tensors.
    """
    columns: list[list[Hashable]] = []
    for name in feeds[0]:
        values = [feed[name] for feed in feeds]
        is_python = not any(isinstance(value, np.ndarray) for value in values)
        if is_python and (isinstance(values[0], bool) or len(set(values)) == 1):
            columns.append(values)
            continue
        shape = tf.TensorShape(np.shape(values[0]))
        for other in {np.shape(value) for value in values}:
            shape = shape.most_specific_compatible_shape(other)
        columns.append([tf.TensorSpec(shape, graph.get_tensor_by_name(name).dtype)] * len(feeds))
    return [tuple(column[index] for column in columns) for index in range(len(feeds))]


def build_model(
    compute_loss: Callable[..., tf.Tensor], signature: Sequence[Hashable]
) -> list[tf.Variable]:
    """Create any deferred variables, and return the trainable ones that the loss uses.

    Tracing, unlike a call, updates no moving average.
    """

    converted = _enable_autograph(compute_loss)

    @tf.function(autograph=False)
    def call_port(*arguments: object) -> None:
        converted(*arguments)

    return list(call_port.get_concrete_function(*signature).trainable_variables)


def _enable_autograph[Function](function: Function) -> Function:
    """Convert only the user's code: AutoGraph would wrap a ConfigError raised by this module."""
    autograph = tf.__internal__.autograph
    return autograph.tf_convert(function, autograph.control_status_ctx())


class TracedPort(ExitStack):
    """The port's loss and gradients, followed by its optimizer's update from TF1's gradients."""

    def __init__(
        self,
        compute_loss: Callable[..., tf.Tensor],
        optimizer: Optimizer,
        transform_gradients: GradientTransform | None,
        variables: Mapping[str, PortVariable],  # The trainable ones, by TF1 name.
    ) -> None:
        super().__init__()
        self._compute_loss = _enable_autograph(compute_loss)
        self._transform_gradients = transform_gradients and _enable_autograph(transform_gradients)
        self._optimizer, self._variables = optimizer, variables
        self._traces: dict[Hashable, Trace] = {}

    def get_trace(self, signature: Hashable, gradients: Mapping[str, GradientArrays]) -> Trace:
        if signature not in self._traces:
            specs = {name: _create_gradient_specs(arrays) for name, arrays in gradients.items()}
            step = tf.function(self._run_step, autograph=False)
            function = step.get_concrete_function(signature, specs)
            self._traces[signature] = trace = Trace(function)
            self.enter_context(closing(trace.graph))
        return self._traces[signature]

    def _run_step(self, arguments: Sequence[object], tf1_gradients: Mapping[str, Any]) -> object:
        with tf.GradientTape() as tape:
            loss = self._compute_loss(*arguments)
        if not tf.is_tensor(loss):
            raise ConfigError(f"compute_loss must return a tensor; got {type(loss).__name__}.")
        variables = {name: each.variable for name, each in self._variables.items()}
        gradients = tape.gradient(loss, variables)
        learning_rate = tf.convert_to_tensor(self._optimizer.learning_rate)

        applied = [
            _convert_gradient(tf1_gradients.get(name), gradients[name], variable)
            for name, variable in variables.items()
        ]
        if self._transform_gradients is not None:
            applied = list(self._transform_gradients(applied))
            if len(applied) != len(variables) or any(isinstance(each, list) for each in applied):
                raise ConfigError(
                    f"transform_gradients must return a list of {len(variables)} gradients. "
                    "With tf.clip_by_global_norm, return its first result."
                )
        originals = [each.original for each in self._variables.values()]
        pairs = [pair for pair in zip(applied, originals, strict=True) if pair[0] is not None]
        if pairs:
            self._optimizer.apply_gradients(pairs)
        arrays = {
            name: (each.values, each.indices) if isinstance(each, tf.IndexedSlices) else (each,)
            for name, each in gradients.items()
            if each is not None
        }
        return loss, arrays, learning_rate


def _create_gradient_specs(arrays: GradientArrays) -> tuple[tf.TensorSpec, ...]:
    if len(arrays) == 1:
        return (tf.TensorSpec(np.shape(arrays[0]), arrays[0].dtype),)
    return tuple(tf.TensorSpec([None, *array.shape[1:]], array.dtype) for array in arrays)


def _convert_gradient(
    tensors: Sequence[tf.Tensor] | None, port_gradient: Gradient, variable: tf.Variable
) -> Gradient:
    """Return TF1's gradient, as an IndexedSlices only if the port's gradient is one too."""
    if tensors is None:
        return None
    values = tf.cast(tensors[0], variable.dtype)
    if len(tensors) == 1:
        return values
    slices = tf.IndexedSlices(values, tensors[1], tf.constant(list(variable.shape)))
    return slices if isinstance(port_gradient, tf.IndexedSlices) else tf.convert_to_tensor(slices)


class Trace:
    """A traced step whose captured variables are replaced by a private session's."""

    def __init__(self, function: tf.types.experimental.ConcreteFunction) -> None:
        graph, graph_def = function.graph, function.graph.as_graph_def()
        nodes = {node.name: node for node in graph_def.node}
        by_handle = {id(variable.handle): variable for variable in function.variables}
        self.variables: dict[str, tf.Variable] = {}
        self._constants, specs = {}, {}
        for value, placeholder in graph.captures:
            name = placeholder.op.name
            if (variable := by_handle.get(id(value))) is not None:
                self.variables[name] = variable
                specs[name] = tf.TensorSpec(variable.shape, variable.dtype)
                convert_to_variable(nodes[name], name, specs[name])
            elif value.dtype in {tf.resource, tf.variant}:
                users = sorted({op.type for op in placeholder.consumers()})
                raise ConfigError(
                    f"Unsupported operation {format_names(users)} in compute_loss: it uses a "
                    "resource that is not a variable. Pass its outputs through the feeds."
                )
            else:
                self._constants[placeholder.name] = value.numpy()
        self._inputs = [tensor.name for tensor in graph.inputs]  # The arguments come first.
        self._outputs = tf.nest.pack_sequence_as(
            function.structured_outputs, [tensor.name for tensor in graph.outputs]
        )
        self._roots = [op.name for op in (*graph.control_outputs, *(t.op for t in graph.outputs))]
        self._signature = function.structured_input_signature[0][0]
        self.graph = IsolatedGraph(graph_def, specs, self._roots, ())

    def create_feed(self, feed: Feed, gradients: Mapping[str, GradientArrays]) -> Feed:
        pairs = zip(feed.values(), self._signature, strict=True)
        values = [value for value, spec in pairs if isinstance(spec, tf.TensorSpec)]
        values += tf.nest.flatten(gradients)
        return dict(zip(self._inputs, values, strict=False)) | self._constants

    def run_step(self, state: PortState, feed: Feed, seed: int) -> StepResult[PortState]:
        """A variable that is absent from `state` starts at its current value."""
        values = {
            name: state[id(variable)] if id(variable) in state else variable.numpy()
            for name, variable in self.variables.items()
        }
        self.graph.write_state(values, seed)
        (loss, gradients, learning_rate), _ = self.graph.run([self._outputs, self._roots], feed)
        changed = {id(self.variables[name]): v for name, v in self.graph.read_state().items()}
        return StepResult(loss, gradients, {"learning_rate": float(learning_rate)}, state | changed)
