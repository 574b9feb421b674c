"""A training split on the device, and the rows of each of its batches."""

from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf
from scipy import sparse

from tf_tutorials.configs import EpochConfig
from tf_tutorials.data import Split
from tf_tutorials.data.encoders import Features
from tf_tutorials.training.loop import MAX_ELEMENTS_PER_CALL, MAX_STEPS_PER_CALL
from tf_tutorials.training.protocols import Metrics, ModelInput, StepFn
from tf_tutorials.training.tracing import Signature


def to_model_input(features: Features | tf.Tensor) -> ModelInput:
    """Return features as a model takes them: float32, pixels in [0, 1], words as a SparseTensor."""
    if isinstance(features, sparse.sparray | sparse.spmatrix):
        entries = features.tocoo()
        indices = np.stack(entries.coords, 1, dtype=np.int64)
        return tf.SparseTensor(indices, entries.data, entries.shape)
    tensor = tf.convert_to_tensor(features)
    floats = tf.cast(tensor, tf.float32)
    return floats * (1 / 255) if tensor.dtype == tf.uint8 else floats


def to_loss_input(split: Split) -> tf.Tensor:
    """Return targets as a loss takes them: class indices, or float32."""
    return tf.constant(split.targets, tf.float32 if split.targets.dtype.kind == "f" else None)


def compute_batch_sizes(row_count: int, batch_size: int) -> np.ndarray:
    """Return the size of each batch of an epoch. A `batch_size` of 0 means all the rows."""
    return np.diff(np.arange(0, row_count, batch_size or row_count), append=row_count)


class Batches:
    """NumPy selects each step's rows, so that a seed gives the same run on every device.

    Batches are served in order from `first_step`, which is above 0 when a run resumes.
    """

    def __init__(
        self, split: Split, config: EpochConfig, rng: np.random.Generator, first_step: int = 0
    ) -> None:
        self._row_count, self._shuffle, self._rng = len(split), config.shuffle, rng
        self.sizes = compute_batch_sizes(len(split), config.batch_size).astype(np.int32)
        self._size, self._last_size = self.sizes[[0, -1]].tolist()
        self._example_shape = split.features.shape[1:]
        self._is_sparse = sparse.issparse(split.features)
        self._is_full_batch = len(self.sizes) == 1 and not self._is_sparse
        self._targets = to_loss_input(split)
        self._features = tf.constant(split.features.data if self._is_sparse else split.features)
        if self._is_sparse:
            self._row_starts = tf.constant(split.features.indptr, tf.int64)
            self._columns = tf.constant(split.features.indices.astype(np.int64))
        # A step's row indices, and how many of them are valid. A GPU keeps int32 on the host,
        # where a size is needed, and int64 in device memory, where the rows are.
        index_specs = [tf.TensorSpec([self._size], tf.int64), tf.TensorSpec([], tf.int32)]
        self.index_specs = [] if self._is_full_batch else index_specs

        self._step = first_step if self._is_full_batch else 0
        self._queue = np.empty((0, self._size), np.int64)
        while self._step < first_step:  # Draw the skipped permutations, to advance `rng`.
            self.get_batch_indices(min(first_step - self._step, MAX_STEPS_PER_CALL))

    def get_signatures(self, static_shapes: bool = True) -> list[Signature]:
        """Return the specs of a batch's features and targets, for each shape that a batch has.

        Without `static_shapes`, batches of two sizes share one signature whose size is None.
        """
        sizes: list[int | None] = list(dict.fromkeys([self._size, self._last_size]))
        spec_class = tf.SparseTensorSpec if self._is_sparse else tf.TensorSpec
        return [
            (
                spec_class([size, *self._example_shape], tf.float32),
                tf.TensorSpec([size, *self._targets.shape[1:]], self._targets.dtype),
            )
            for size in (sizes if static_shapes or len(sizes) == 1 else [None])
        ]

    def get_batch_indices(self, step_count: int) -> tuple[np.ndarray, ...]:
        """Return the row indices `[steps, batch]` and sizes `[steps]` of the next batches."""
        steps = np.arange(self._step, self._step + step_count)
        self._step += step_count
        if self._is_full_batch:
            return ()
        if (missing_count := step_count - len(self._queue)) > 0:
            epoch_count = -(-missing_count // len(self.sizes))
            orders = np.zeros((epoch_count, len(self.sizes) * self._size), np.int64)
            for order in orders[:, : self._row_count]:
                order[:] = (self._rng.permutation if self._shuffle else np.arange)(len(order))
            self._queue = np.concatenate([self._queue, orders.reshape(-1, self._size)])
        indices, self._queue = self._queue[:step_count], self._queue[step_count:]
        return indices, self.sizes[steps % len(self.sizes)]

    def bind_step(
        self, step: Callable[[ModelInput, tf.Tensor], Metrics], static_shapes: bool
    ) -> StepFn:
        """Return `step(features, targets)` as a function of one row of `get_batch_indices`."""
        if self._is_full_batch:
            return lambda: step(to_model_input(self._features), self._targets)

        def run_batch(indices: tf.Tensor) -> Metrics:
            return step(self._gather_features(indices), tf.gather(self._targets, indices))

        def run_step(indices: tf.Tensor, size: tf.Tensor) -> Metrics:
            if self._last_size == self._size:
                return run_batch(indices)
            if static_shapes:
                return tf.cond(
                    size == self._size,
                    lambda: run_batch(indices),
                    lambda: run_batch(indices[: self._last_size]),
                )
            return run_batch(indices[:size])

        return run_step

    def get_stack_signatures(self) -> list[Signature]:
        """Return the signatures of what `iterate_stacks` yields."""
        return [
            [tf.TensorSpec([None, *spec.shape], spec.dtype) for spec in signature]
            for signature in self.get_signatures()
        ]

    def iterate_stacks(self, epoch: int) -> Iterator[tuple[tf.Tensor, tf.Tensor]]:
        """Yield the remaining dense batches of `epoch`, stacked as `[steps, batch, ...]`.

        A stack's size is bounded, and a last batch that is smaller is a stack of its own.
        """
        end_step = (epoch + 1) * len(self.sizes)
        batch_elements = self._size * int(np.prod(self._example_shape))
        max_count = int(np.clip(MAX_ELEMENTS_PER_CALL // batch_elements, 1, MAX_STEPS_PER_CALL))
        while self._step < end_step:
            full_count = end_step - self._step - (self._last_size != self._size)
            selection = self.get_batch_indices(min(max(full_count, 1), max_count))
            if self._is_full_batch:
                features, targets = self._features, self._targets
                yield to_model_input(tf.expand_dims(features, 0)), tf.expand_dims(targets, 0)
            else:
                indices = tf.constant(selection[0][:, : selection[1][0]])
                yield self._gather_features(indices), tf.gather(self._targets, indices)

    def _gather_features(self, indices: tf.Tensor) -> ModelInput:
        if not self._is_sparse:
            return to_model_input(tf.gather(self._features, indices))
        starts = tf.gather(self._row_starts, indices)
        ends = tf.cumsum(lengths := tf.gather(self._row_starts, indices + 1) - starts)
        offsets = tf.range(ends[-1])
        documents = tf.searchsorted(ends, offsets, side="right", out_type=tf.int64)
        entries = offsets + tf.gather(starts - (ends - lengths), documents)
        coordinates = tf.stack([documents, tf.gather(self._columns, entries)], axis=1)
        shape = [tf.size(indices, tf.int64), *self._example_shape]
        return tf.SparseTensor(coordinates, tf.gather(self._features, entries), shape)
