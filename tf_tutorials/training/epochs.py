"""Epochs of a lesson's training step, through the compiled inner loop."""

import numpy as np
import tensorflow as tf

from tf_tutorials.configs import EpochConfig
from tf_tutorials.data import Dataset
from tf_tutorials.training.batches import Batches, compute_batch_sizes
from tf_tutorials.training.devices import select_mode
from tf_tutorials.training.history import History
from tf_tutorials.training.loop import CompiledLoop
from tf_tutorials.training.protocols import Metrics, ModelInput, Optimizer, StepOutputs
from tf_tutorials.training.tracing import Function, trace_function


class EpochLoop:
    """Calls `train_step(features, targets)`, a `tf.function`, on each batch of the training split.

    A call of a `tf.function` costs more than a small step, so consecutive steps share one
    `tf.while_loop`. Each step's metrics, and the learning rate of `optimizer`, are appended to
    `history`. Training continues from the last step in it.
    """

    def __init__(
        self,
        train_step: Function,
        optimizer: Optimizer,
        config: EpochConfig,
        data: Dataset,
        rng: np.random.Generator,
        history: History | None = None,
    ) -> None:
        self.history = history or History(compute_batch_sizes(len(data.train), config.batch_size))
        self._epoch_count = config.epochs
        self._batches = Batches(data.train, config, rng, self.history.step_count)
        mode = select_mode(config, data)
        signatures = self._batches.get_signatures(static_shapes=mode == "xla")
        self.signature = signatures[0]  # The specs of a full batch's features and targets.
        for signature in signatures if mode != "eager" else ():
            trace_function(train_step, signature)
        step = train_step.python_function if mode == "eager" else train_step

        def run_step(features: ModelInput, targets: tf.Tensor) -> Metrics:
            learning_rate = tf.cast(optimizer.learning_rate, tf.float32)  # Before the update.
            return {**step(features, targets), "learning_rate": learning_rate}

        bound_step = self._batches.bind_step(run_step, static_shapes=mode == "xla")
        self._loop = CompiledLoop(bound_step, self._batches.index_specs, mode)

    def run_epoch(self, epoch: int) -> dict[str, float]:
        """Train to the end of `epoch`, and return the mean of each metric over its batches."""
        self._train_until(epoch + 1)
        return self.history.get_epoch_metrics(epoch)

    def run_epochs(self, epochs: range) -> StepOutputs:
        """Train to the end of `epochs`, and return each metric's mean in each of them.

        The arrays are shorter than `epochs` if the loss stopped being finite.
        """
        self._train_until(epochs.stop)
        if self.history.epoch_count <= epochs.start:
            self.history.check_finite()
        return self.history.compute_epoch_means(epochs.start)

    def run_all_epochs(self) -> None:
        """Train to the end without logs. Raise Diverged if a loss is not finite."""
        self._train_until(self._epoch_count)
        self.history.check_finite()

    def _train_until(self, epoch_count: int) -> None:
        history, end_step = self.history, epoch_count * self.history.steps_per_epoch
        while history.step_count < end_step and not history.has_diverged:
            count = min(self._loop.steps_per_call, end_step - history.step_count)
            history.append(self._loop(count, *self._batches.get_batch_indices(count)))
