"""Exercise checks, whose verdict is always one line."""

import logging
import sys
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from tf_tutorials.notebook.diagnosis import describe_error, extract_message

MAX_DIAGNOSIS_LENGTH = 400


@contextmanager
def check_exercise(number: int) -> Iterator[Path]:
    """Yield a temporary directory for the check's runs, and print the verdict on the block.

    A `NotImplementedError` without a message marks an unanswered exercise. Pass what an answer
    returns through an `expect_` function before `train`, for which None selects the lesson's own.
    """
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch_directory,
        _suppress_tensorflow_warnings(),
        _restore_default_writer(),
    ):
        try:
            yield Path(scratch_directory)
        except Exception as error:
            if isinstance(error, NotImplementedError) and not extract_message(error):
                print(f"Exercise {number} is not done yet.")
            else:
                diagnosis = textwrap.shorten(describe_error(error), MAX_DIAGNOSIS_LENGTH)
                print(f"✗ Exercise {number} is not right yet. {diagnosis}")
        else:
            print(f"✓ Exercise {number} is right.")


@contextmanager
def _suppress_tensorflow_warnings() -> Iterator[None]:
    """Repeated attempts trace the same code, which TensorFlow reports as excessive retracing."""
    logger = logging.getLogger("tensorflow")
    previous_level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(previous_level)


@contextmanager
def _restore_default_writer() -> Iterator[None]:
    """After an answer's `set_as_default()`, later attempts would use a closed summary writer."""
    import tensorflow as tf  # This module is imported before TensorFlow is configured.

    # Leaving as_default() restores the previous writer. A no-op writer's does not.
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory,
        closing(tf.summary.create_file_writer(directory)) as writer,
        writer.as_default(),
    ):
        yield


def expect_returned[T](value: T | None, description: str) -> T:
    """Return `value` unless it is None. `description` names the call, as in "create_model()"."""
    assert value is not None, f"{description} returned None: is a return missing?"
    return value


def expect_instance[T](
    value: object, expected_type: type[T] | tuple[type[T], ...], description: str
) -> T:
    """Return `value` if it is an instance of `expected_type`."""
    expect_returned(value, description)
    types = expected_type if isinstance(expected_type, tuple) else (expected_type,)
    assert isinstance(value, types), (
        f"{description}: expected type {' or '.join(option.__name__ for option in types)}; "
        f"got {type(value).__name__}."
    )
    return value


def expect_shape(
    actual: ArrayLike | None, expected_shape: Sequence[int], description: str, hint: str = ""
) -> None:
    """Assert that a tensor, array or number has `expected_shape`."""
    shape = list(_convert_to_array(actual, description).shape)
    assert shape == list(expected_shape), (
        f"{description}: expected shape {list(expected_shape)}; got {shape}. {hint}"
    )


def expect_close(
    actual: ArrayLike | None,
    expected: ArrayLike,
    description: str,
    hint: str = "",
    *,
    rtol: float = 1e-4,
    atol: float = 1e-6,
) -> None:
    """Assert equal shapes and close values. `hint` follows a message about the values."""
    expected_array = np.asarray(expected, float)
    expect_shape(actual, expected_array.shape, description)
    actual_array = np.asarray(np.asarray(actual), float)  # A tensor cannot cast in __array__.
    is_close = np.isclose(actual_array, expected_array, rtol=rtol, atol=atol)
    if is_close.all():
        return
    if expected_array.size > 8:  # An abbreviated array could omit the mismatch.
        index = tuple(np.argwhere(~is_close)[0].tolist())
        description += f" at index {list(index)}"
        actual_array, expected_array = actual_array[index], expected_array[index]
    raise AssertionError(
        f"{description}: expected {_format_array(expected_array)}; "
        f"got {_format_array(actual_array)}. {hint}"
    )


def _convert_to_array(value: ArrayLike | None, description: str) -> np.ndarray:
    expect_returned(value, description)
    try:
        array = np.asarray(value)
    except ValueError:
        raise AssertionError(f"{description}: expected items of one shape; got several.") from None
    if array.dtype == object:
        for item in array.flat:
            assert item is not None, f"{description}: an item is None. Is it a missing gradient?"
            assert np.isscalar(item) or hasattr(item, "shape"), (
                f"{description}: expected numbers; got {type(item).__name__}."
            )
    return array


def _format_array(array: np.ndarray) -> str:
    return np.array2string(
        np.asarray(array), sys.maxsize, separator=", ", formatter={"float_kind": "{:.5g}".format}
    )
