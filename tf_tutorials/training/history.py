"""The metrics of every step of a run, and their means by epoch."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_tutorials.training.divergence import check_losses_finite
from tf_tutorials.training.protocols import StepOutputs


class History:
    """`batch_sizes` are those of one epoch. `on_append` is called after each `append`."""

    def __init__(
        self, batch_sizes: np.ndarray, on_append: Callable[[], None] = lambda: None
    ) -> None:
        self.steps_per_epoch = len(batch_sizes)
        self.step_count = 0
        self.has_diverged = False
        self._batch_weights, self._on_append = batch_sizes / batch_sizes.sum(), on_append
        self._buffers: StepOutputs = {}
        self._validation: dict[int, dict[str, float]] = {}

    @property
    def epoch_count(self) -> int:
        """The number of completed epochs."""
        return self.step_count // self.steps_per_epoch

    @property
    def steps(self) -> StepOutputs:
        """Each metric's value at every step so far."""
        return {name: buffer[: self.step_count] for name, buffer in self._buffers.items()}

    @property
    def final_loss(self) -> float:
        """The mean loss of the last completed epoch."""
        return self.get_epoch_metrics(self.epoch_count - 1)["loss"]

    def append(self, outputs: Mapping[str, np.ndarray | tf.Tensor]) -> None:
        """Record the metrics of consecutive steps, which include `loss` and `learning_rate`."""
        if self.has_diverged:
            self.check_finite()
        start = self.step_count
        self._extend_buffers(outputs)
        self.has_diverged = not np.isfinite(self._buffers["loss"][start : self.step_count]).all()
        self._on_append()

    def add_validation(self, epoch: int, metrics: dict[str, float]) -> None:
        self._validation[epoch] = metrics

    def check_finite(self) -> None:
        """Raise Diverged if any loss is not finite."""
        if self.has_diverged:
            check_losses_finite(self.steps["loss"], self.steps["learning_rate"])

    def compute_epoch_means(self, first_epoch: int = 0) -> StepOutputs:
        """Return the means of each completed epoch from `first_epoch`, weighted by batch size."""
        steps = slice(first_epoch * self.steps_per_epoch, self.epoch_count * self.steps_per_epoch)
        return {
            name: buffer[steps].reshape(-1, self.steps_per_epoch) @ self._batch_weights
            for name, buffer in self._buffers.items()
        }

    def get_epoch_metrics(self, epoch: int) -> dict[str, float]:
        """Return one completed epoch's means."""
        if epoch >= self.epoch_count:
            self.check_finite()
        return {name: float(means[0]) for name, means in self.compute_epoch_means(epoch).items()}

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each completed epoch. Validation is NaN where it was not measured."""
        frame = pd.DataFrame(self.compute_epoch_means()).rename_axis("epoch")
        if self._validation:
            frame = frame.join(pd.DataFrame.from_dict(self._validation, orient="index"))
        return frame

    def get_state(self) -> dict[str, np.ndarray]:
        """Return the record as arrays, for a checkpoint."""
        validation = pd.DataFrame.from_dict(self._validation, orient="index")
        state = {f"steps/{name}": values for name, values in self.steps.items()}
        return state | {"validation": validation.to_records(index=True)}

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        """Restore, into an empty history, what `get_state` returned."""
        validation = pd.DataFrame.from_records(state["validation"], index="index")
        self._validation = validation.to_dict(orient="index")
        prefix = "steps/"
        self._extend_buffers(
            {name.removeprefix(prefix): state[name] for name in state if name.startswith(prefix)}
        )

    def _extend_buffers(self, outputs: Mapping[str, np.ndarray | tf.Tensor]) -> None:
        start, end = self.step_count, self.step_count + len(outputs["loss"])
        for name, values in outputs.items():
            buffer = self._buffers.get(name, np.empty(0, np.float32))
            if end > len(buffer):  # Doubling keeps the total cost of appends linear.
                buffer = self._buffers[name] = np.resize(buffer, 2 * end)
            buffer[start:end] = values
        self.step_count = end
