"""The compiled inner loop: many steps in one `tf.while_loop`, in one call of a `tf.function`."""

import time
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from tf_tutorials.training.devices import Mode, get_current_device, get_device_name
from tf_tutorials.training.protocols import Metrics, StepFn, StepOutputs
from tf_tutorials.training.tracing import list_nodes, trace_function

CALL_SECONDS = 0.25  # Control returns to Python this often, for progress, checkpoints and Ctrl-C.
MAX_STEPS_PER_CALL = 1024
MAX_ELEMENTS_PER_CALL = 2**20  # In one call's inputs and outputs.

type _Arrays = dict[str, tf.TensorArray]


class CompiledLoop:
    """Repeats `step`, which keeps its state in variables and returns tensors by name.

    `specs` describe the step's arguments. The step is traced once, and the division of the steps
    into calls does not affect the result.
    """

    def __init__(self, step: StepFn, specs: Sequence[tf.TensorSpec], mode: Mode) -> None:
        self.mode, self._specs, self._python_step = mode, specs, step
        self.graph: tf.Graph | None = None
        self.steps_per_call = 1  # The most steps that the next call should take.
        self._capacity = MAX_STEPS_PER_CALL
        self._compiled_loop: tf.types.experimental.ConcreteFunction | None = None
        if mode == "eager":
            return
        on_cpu = get_current_device().startswith("CPU")
        # A small step takes less time than dispatching its operations to a thread pool.
        self._executor = "SINGLE_THREADED_EXECUTOR" if on_cpu else ""
        with tf.experimental.function_executor_type(self._executor):
            self._step = _trace_step(step, specs)
        self.graph = self._step.graph
        element_count = sum(each.shape.num_elements() for each in [*specs, *self._step.outputs])
        self._capacity = int(np.clip(MAX_ELEMENTS_PER_CALL // element_count, 1, MAX_STEPS_PER_CALL))

        op_types = {node.op for node in list_nodes(self.graph)}
        has_convolution = any("Conv" in op_type for op_type in op_types)
        variable_devices = set(map(get_device_name, self.graph.variables))
        # XLA and the single-threaded executor cannot reach a variable on another device, and both
        # are slow for convolutions on a CPU.
        if variable_devices - {get_current_device()} or (on_cpu and has_convolution):
            self.mode, self._executor = "graph", ""
        elif any(op_type.endswith(("If", "Case", "While")) for op_type in op_types):
            # SINGLE_THREADED_EXECUTOR deadlocks on If, Case or While nested in tf.while_loop.
            self._executor = ""

    def __call__(self, step_count: int, *inputs: np.ndarray) -> StepOutputs:
        """Take at most `steps_per_call` steps, each on its row of `inputs`."""
        start_time = time.perf_counter()
        if self.mode == "eager":
            steps = [
                self._python_step(*(tf.constant(array[index]) for array in inputs))
                for index in range(step_count)
            ]
            outputs = {name: np.stack([step[name] for step in steps]) for name in steps[0]}
        else:
            with tf.experimental.function_executor_type(self._executor):
                if self._compiled_loop is None:
                    self._compile_loop(inputs)
                    start_time = time.perf_counter()
                outputs = self._call_compiled_loop(step_count, inputs)
        steps_per_second = step_count / (time.perf_counter() - start_time)
        self.steps_per_call = int(np.clip(steps_per_second * CALL_SECONDS, 1, self._capacity))
        return outputs

    def run_steps(
        self,
        step_count: int,
        create_inputs: Callable[[int], tuple[np.ndarray, ...]] = lambda count: (),
        on_outputs: Callable[[StepOutputs], None] = lambda outputs: None,
    ) -> StepOutputs:
        """Take any number of steps. `create_inputs(count)` returns the next `count` input rows.

        `on_outputs` receives the outputs of each call.
        """
        outputs = []
        while step_count:
            count = min(self.steps_per_call, step_count)
            outputs.append(self(count, *create_inputs(count)))
            on_outputs(outputs[-1])
            step_count -= count
        return concatenate_outputs(outputs)

    def _call_compiled_loop(self, step_count: int, inputs: Sequence[np.ndarray]) -> StepOutputs:
        assert self._compiled_loop
        if self.mode == "xla":  # Pad to one shape, since XLA compiles again for each new shape.
            inputs = [np.resize(array, (self._capacity, *array.shape[1:])) for array in inputs]
        outputs = self._compiled_loop(tf.constant(step_count), *map(tf.constant, inputs))
        return {name: values.numpy()[:step_count] for name, values in outputs.items()}

    def _compile_loop(self, inputs: Sequence[np.ndarray]) -> None:
        uses_xla = self.mode == "xla"
        row_count = self._capacity if uses_xla else None
        specs = [tf.TensorSpec([row_count, *spec.shape], spec.dtype) for spec in self._specs]
        function = tf.function(self._repeat_step, jit_compile=uses_xla, autograph=False)
        self._compiled_loop = function.get_concrete_function(tf.TensorSpec([], tf.int32), *specs)
        try:
            self._call_compiled_loop(0, inputs)
        except tf.errors.InvalidArgumentError, tf.errors.UnimplementedError:
            if not uses_xla:
                raise
            self.mode = "graph"  # The step has an operation that XLA cannot compile.
            self._compile_loop(inputs)

    def _repeat_step(self, step_count: tf.Tensor, *inputs: tf.Tensor) -> Metrics:
        def run_step(index: tf.Tensor, arrays: _Arrays) -> tuple[tf.Tensor, _Arrays]:
            metrics = self._step(*(tf.gather(tensor, index) for tensor in inputs))
            return index + 1, {name: arrays[name].write(index, metrics[name]) for name in arrays}

        size = self._capacity if self.mode == "xla" else step_count
        arrays = {
            name: tf.TensorArray(output.dtype, size, element_shape=output.shape)
            for name, output in self._step.structured_outputs.items()
        }
        _, arrays = tf.while_loop(
            lambda index, _: index < step_count, run_step, (0, arrays), parallel_iterations=1
        )
        return {name: array.stack() for name, array in arrays.items()}


def _trace_step(
    step: StepFn, specs: Sequence[tf.TensorSpec]
) -> tf.types.experimental.ConcreteFunction:
    try:  # AutoGraph takes tenths of a second, and only Python control flow on tensors needs it.
        return trace_function(tf.function(step, autograph=False), specs)
    except tf.errors.OperatorNotAllowedInGraphError:
        return trace_function(tf.function(step), specs)


def concatenate_outputs(outputs: Sequence[StepOutputs], axis: int = 0) -> StepOutputs:
    """Return the outputs of several calls as those of one."""
    return {name: np.concatenate([each[name] for each in outputs], axis) for name in outputs[0]}
