"""A run of a lesson that trains by epochs: its progress, history and checkpoints."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np
import tensorflow as tf
from matplotlib.figure import Figure

from tf_tutorials.configs import EpochConfig
from tf_tutorials.runs import checkpoints, summaries
from tf_tutorials.runs.base import BaseRun
from tf_tutorials.runs.export import Activation
from tf_tutorials.runs.interrupts import DeferredInterrupt
from tf_tutorials.runs.result import MetricValue, Result
from tf_tutorials.training.batches import compute_batch_sizes
from tf_tutorials.training.divergence import check_final_state
from tf_tutorials.training.evaluation import create_validator
from tf_tutorials.training.history import History
from tf_tutorials.training.models import get_trainable_variables
from tf_tutorials.training.progress import advance_progress_bar, create_progress_bar
from tf_tutorials.training.protocols import LossFn, Metrics, Model

FLUSH_SECONDS = 1.0


class Run(BaseRun[EpochConfig]):
    """A run of a lesson that trains by epochs. The lesson owns the loop."""

    _write_batch_losses: Callable[[np.ndarray, int], None] | None = None
    _validator: Callable[[], Metrics] | None = None

    def track_checkpoint(self, checkpoint: tf.train.Checkpoint) -> None:
        """Save `checkpoint`, which has a `model` and an `optimizer`, periodically and on Ctrl-C.

        If the run resumes, restore it first, with `history`. Training time counts from this call.
        """
        if not getattr(checkpoint.optimizer, "built", True):  # Slots must exist, to be restored.
            checkpoint.optimizer.build(get_trainable_variables(checkpoint.model))
        super().track_checkpoint(checkpoint)
        self._checkpoint, self._interrupt = checkpoint, DeferredInterrupt()
        batch_sizes = compute_batch_sizes(len(self.data.train), self.config.batch_size)
        # An epoch's loss weights each batch by its size, and so does this mean.
        self._mean_batch_size = float(np.average(batch_sizes, weights=batch_sizes))
        self.history = History(batch_sizes, self._handle_progress)
        if self._restored:
            self.history.set_state(checkpoints.select_arrays(self._restored, "history/"))
        self._epoch = int(self._restored.get("epoch", 0))  # The first whose summaries are pending.
        self._logged_step_count = self.history.step_count
        self._step_count = self.config.count_steps(len(self.data.train))
        self._flush_time = time.perf_counter()
        self._start_time = self._flush_time - float(self._restored.get("seconds", 0))
        if len(batch_sizes) > 1:
            self._write_batch_losses = summaries.create_curve_writer("batch_loss", self._step_count)

    def iterate_epochs(self) -> Iterator[int]:
        """Yield `range(config.epochs)`, from where a resumed run stopped."""
        return (block.start for block in self.iterate_blocks(1))

    def iterate_blocks(self, block_size: int) -> Iterator[range]:
        """Yield ranges of `block_size` epochs, from where a resumed run stopped.

        Meanwhile, show progress, defer Ctrl-C to a checkpoint, and raise if training diverges.
        """
        bar = create_progress_bar(self._step_count, self.config.lesson, self.history.step_count)
        try:
            with bar as self._progress_bar, self._interrupt.install_handler():
                while self._epoch < self.config.epochs:
                    yield (block := range(self._epoch, self.config.epochs)[:block_size])
                    self.history.check_finite()
                    self._epoch = block.stop
                    self._handle_progress()
        finally:
            self._train_seconds = time.perf_counter() - self._start_time
        self._check_final_state()

    def validate(self, model: Model, loss: LossFn, epoch: int) -> dict[str, float]:
        """Return the metrics on the validation split, if any, and add them to the history.

        A loss that sums over rows is scaled to a training batch, to be comparable with training.
        Every call in a run must pass the same `model` and `loss`.
        """
        self.history.check_finite()
        if (split := self.data.validation) is None:
            return {}
        if self._validator is None:
            loss = partial(_compute_loss_for_batch_size, loss, self._mean_batch_size)
            can_trace = not (self.replaced or self.config.eager)
            has_classes = bool(self.data.classes)
            self._validator = create_validator(model, loss, split, has_classes, can_trace)
        metrics = {name: float(value) for name, value in self._validator().items()}
        self.history.add_validation(epoch, metrics)
        return metrics

    def finish(
        self,
        model: Model,
        metrics: Mapping[str, MetricValue],
        figures: Mapping[str, Figure],
        activation: Activation = tf.identity,
    ) -> Result:
        """Save the figures, and the model with `activation` applied to its outputs."""
        self._check_final_state()  # A loop that ends in `break` has not been checked.
        history, losses = self.history.to_frame(), self.history.steps["loss"].copy()
        return self._save_result(
            self.config, model, metrics, figures, activation, history, losses, self._train_seconds
        )

    def _check_final_state(self) -> None:
        steps, variables = self.history.steps, get_trainable_variables(self._checkpoint.model)
        learning_rate = steps["learning_rate"].max()
        check_final_state(steps["loss"], self.history.steps_per_epoch, learning_rate, variables)

    def _handle_progress(self) -> None:
        """Called between steps, where the variables, the history and the logs are consistent."""
        assert self._checkpointer
        step_count = self.history.step_count
        self._show_progress()
        is_interrupted = self._interrupt.acknowledge()
        # A run with custom components cannot resume, and they may not be serializable.
        can_save = step_count and not (self.history.has_diverged or self.replaced)
        if can_save and (is_interrupted or self._checkpointer.is_due):
            self._save_progress()
        elif time.perf_counter() - self._flush_time > FLUSH_SECONDS:
            self._flush_logs()
        if is_interrupted:
            raise KeyboardInterrupt

    def _show_progress(self) -> None:
        bar, history = self._progress_bar, self.history
        if not bar.disable and history.step_count:
            epoch = math.ceil(history.step_count / history.steps_per_epoch)
            with np.errstate(all="ignore"):  # Divergence is reported elsewhere.
                loss = history.steps["loss"][-min(history.steps_per_epoch, 100) :].mean()
            status = f"epoch {epoch}/{self.config.epochs}, loss {loss:.4g}"
            advance_progress_bar(bar, history.step_count - bar.n, status)

    def _save_progress(self) -> None:
        arrays = {f"history/{name}": array for name, array in self.history.get_state().items()}
        seconds = time.perf_counter() - self._start_time
        self._save_checkpoint(
            arrays | {"epoch": np.array(self._epoch), "seconds": np.array(seconds)}
        )

    def _write_pending_summaries(self) -> None:
        self._flush_time = time.perf_counter()
        if self._write_batch_losses and self.history.step_count > self._logged_step_count:
            self._write_batch_losses(self.history.steps["loss"], self._logged_step_count)
            self._logged_step_count = self.history.step_count


def _compute_loss_for_batch_size(
    loss: LossFn, batch_size: float, targets: tf.Tensor, outputs: tf.Tensor
) -> tf.Tensor:
    """Return the loss that `batch_size` rows like these would have.

    Repeating the rows doubles a sum and leaves a mean or a penalty unchanged, so the increase is
    the part of the loss that is proportional to the row count.
    """
    value = loss(targets, outputs)
    summed_part = loss(tf.concat([targets, targets], 0), tf.concat([outputs, outputs], 0)) - value
    is_mean = abs(summed_part) <= 1e-3 * abs(value)  # Within rounding error.
    return tf.where(is_mean, value, value + summed_part * (batch_size / outputs.shape[0] - 1))
