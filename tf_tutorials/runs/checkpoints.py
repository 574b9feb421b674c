"""A run's checkpoints: the lesson's variables, the run's progress, and the extent of its logs."""

import io
import os
import time
import typing
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf

from tf_tutorials.errors import TutorialError
from tf_tutorials.runs.directory import CHECKPOINT_DIRECTORY, EVENT_FILE_PATTERN
from tf_tutorials.runs.paths import avoid_glob_characters

CHECKPOINT_SECONDS = 3.0
MAX_OVERHEAD = 0.05  # Saves are further apart if they would take more of the time than this.

type Arrays = dict[str, np.ndarray]


class _ArrayState(tf.train.experimental.PythonState):
    """NumPy arrays of any shape, as one entry of a checkpoint."""

    def __init__(self) -> None:
        self.arrays: Arrays = {}

    def serialize(self) -> bytes:
        np.savez(buffer := io.BytesIO(), allow_pickle=False, **self.arrays)
        return buffer.getvalue()

    def deserialize(self, string_value: bytes) -> None:
        self.arrays = dict(np.load(io.BytesIO(string_value)))


class Checkpointer:
    """Saves and restores `checkpoint` through a `tf.train.CheckpointManager`."""

    def __init__(self, checkpoint: tf.train.Checkpoint, run_dir: Path) -> None:
        self._run_dir, self._state = run_dir, _ArrayState()
        self._checkpoint = tf.train.Checkpoint(root=checkpoint, run=self._state)
        self._directory = run_dir / CHECKPOINT_DIRECTORY
        self._manager = tf.train.CheckpointManager(self._checkpoint, self._directory, max_to_keep=1)
        self._next_save_time = time.monotonic() + CHECKPOINT_SECONDS

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next_save_time

    def save(self, arrays: Arrays) -> None:
        """Save the variables, `arrays`, and the size of each event file, which must be flushed."""
        start_time = time.monotonic()
        event_files = self._run_dir.glob(EVENT_FILE_PATTERN)
        sizes = {f"events/{path.name}": np.array(path.stat().st_size) for path in event_files}
        self._state.arrays = arrays | sizes
        # The manager points to a checkpoint only once it is complete, and then deletes the last.
        name = Path(self._manager.save()).name
        # TensorFlow reads a path as a glob pattern, so it deletes nothing if that has brackets.
        for path in self._directory.glob("ckpt-*.*"):
            if path.stem != name:
                path.unlink()
        duration = time.monotonic() - start_time
        self._next_save_time = start_time + max(CHECKPOINT_SECONDS, duration / MAX_OVERHEAD)

    def restore(self, event_files: list[Path]) -> Arrays:
        """Restore the latest checkpoint, and return its arrays, or {} if there is none.

        `event_files` are truncated to their size at that checkpoint, since the later summaries
        will be written again.
        """
        if prefix := self._manager.latest_checkpoint:
            try:
                with avoid_glob_characters(self._directory) as directory:
                    status = self._checkpoint.restore(str(directory / Path(prefix).name))
                    status.expect_partial().assert_consumed()
            except (
                tf.errors.OpError,
                AssertionError,
                ValueError,
                IndexError,
                RuntimeError,
            ) as error:
                raise TutorialError(
                    f"Cannot restore the checkpoint of {self._run_dir}: it is corrupt. Delete its "
                    f"{CHECKPOINT_DIRECTORY} directory to resume from the first step."
                ) from error
        for path in event_files:
            if (size := self._state.arrays.get(f"events/{path.name}")) is None:
                path.unlink()
            else:
                os.truncate(path, min(int(size), path.stat().st_size))
        return self._state.arrays


def select_arrays(arrays: Mapping[str, np.ndarray], prefix: str) -> Arrays:
    """Return the arrays whose names start with `prefix`, without it."""
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def flatten_record(record: tuple, prefix: str) -> Arrays:
    """Return the fields of a NamedTuple, and of nested ones, as arrays named by their path."""
    arrays: Arrays = {}
    for name, value in zip(typing.get_type_hints(type(record)), record, strict=True):
        if isinstance(value, tuple):
            arrays |= flatten_record(value, f"{prefix}{name}/")
        else:
            arrays[prefix + name] = np.asarray(value)
    return arrays


def unflatten_record[R: tuple](record_class: type[R], arrays: Arrays) -> R:
    """Return the NamedTuple that `flatten_record` stored as `arrays`."""
    values = []
    for name, field_type in typing.get_type_hints(record_class).items():
        if name not in arrays:
            values.append(unflatten_record(field_type, select_arrays(arrays, f"{name}/")))
        else:
            values.append(arrays[name] if field_type is np.ndarray else arrays[name].tolist())
    return record_class(*values)
