"""Runs Markov chains in the compiled loop, on up to two threads."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from tf_tutorials.training import devices
from tf_tutorials.training.loop import CompiledLoop, concatenate_outputs
from tf_tutorials.training.progress import advance_progress_bar
from tf_tutorials.training.protocols import Metrics, StepFn, StepOutputs

_THINNED_OUTPUTS = {"position", "log_density", "gradient"}


class Chains:
    """Chains that `transition(position, momentum, uniform, step_size)` advances by one draw."""

    def __init__(
        self,
        transition: StepFn,
        initial_positions: np.ndarray,
        jitter: float,
        rng: np.random.Generator,
        eager: bool,
        progress_bar: tqdm,
        get_step_count: Callable[[], int],
    ) -> None:
        self.gradient_count = 0  # Of each chain, so far.
        self.seconds_per_gradient = 0.0  # In the latest transitions.
        self._get_step_count = get_step_count
        self._initial_positions, self._jitter = initial_positions, jitter
        self._progress_bar, self._device = progress_bar, devices.get_current_device()
        # One generator for each input, so that the draws do not depend on the steps per call.
        self._momentum_rng, self._uniform_rng, self._jitter_rng = rng.spawn(3)
        chain_count = initial_positions.shape[1]
        # An XLA loop uses one core. Results would vary by machine if the groups followed its cores.
        is_parallel = self._device.startswith("CPU") and chain_count >= 4 and not eager
        self._chain_groups = np.array_split(np.arange(chain_count), 2 if is_parallel else 1)
        self._positions = [tf.Variable(initial_positions[:, group]) for group in self._chain_groups]
        self._loops = [_create_loop(transition, position, eager) for position in self._positions]

    def copy_positions(self, source_indices: np.ndarray) -> None:
        """Move each chain to the current position of the chain at its index in `source_indices`."""
        positions = np.hstack(self._positions)[:, source_indices]
        for variable, group in zip(self._positions, self._chain_groups, strict=True):
            variable.assign(positions[:, group])

    def run_transitions(self, draw_count: int, step_size: float, thinning: int) -> StepOutputs:
        """Return the outputs of `draw_count` transitions, with positions and densities thinned."""
        blocks, completed_count, start_time = [], 0, time.perf_counter()
        with ThreadPoolExecutor(len(self._loops)) as executor:
            while completed_count < draw_count:
                max_count = min(loop.steps_per_call for loop in self._loops)
                count = min(draw_count - completed_count, max_count)
                inputs = self._sample_inputs(count, step_size)
                futures = [
                    executor.submit(self._call_loop, loop, count, [x[..., group] for x in inputs])
                    for loop, group in zip(self._loops, self._chain_groups, strict=True)
                ]
                block = concatenate_outputs([future.result() for future in futures], axis=-1)
                is_retained = (completed_count + 1 + np.arange(count)) % thinning == 0
                thinned = {
                    name: block[name][is_retained] for name in _THINNED_OUTPUTS & block.keys()
                }
                blocks.append(block | thinned)
                completed_count += count
                status = f"acceptance {block['acceptance'].mean():.2f}"
                advance_progress_bar(self._progress_bar, count, status)
        gradient_count = draw_count * self._get_step_count()
        self.gradient_count += gradient_count
        self.seconds_per_gradient = (time.perf_counter() - start_time) / gradient_count
        return concatenate_outputs(blocks)

    def _sample_inputs(self, count: int, step_size: float) -> list[np.ndarray]:
        """Return the momenta, uniform variates and step sizes of `count` transitions."""
        dimension_count, chain_count = self._initial_positions.shape
        inputs = [
            self._momentum_rng.standard_normal((count, dimension_count, chain_count)),
            self._uniform_rng.random((count, chain_count)),
            step_size * (1 + self._jitter * self._jitter_rng.uniform(-1, 1, (count, chain_count))),
        ]
        return [x.astype(self._initial_positions.dtype) for x in inputs]

    def _call_loop(self, loop: CompiledLoop, count: int, inputs: list[np.ndarray]) -> StepOutputs:
        with tf.device(self._device):  # Device scopes are thread-local.
            return loop(count, *inputs)


def _create_loop(transition: StepFn, position: tf.Variable, eager: bool) -> CompiledLoop:
    def run_step(*random_inputs: tf.Tensor) -> Metrics:
        outputs = transition(position.value(), *random_inputs)
        position.assign(outputs["position"])
        return outputs

    shapes = position.shape, position.shape[1:], position.shape[1:]
    specs = [tf.TensorSpec(shape, position.dtype) for shape in shapes]
    return CompiledLoop(run_step, specs, devices.select_inference_mode(eager))
