"""Utilities for the notebooks: initialization, source listings, TensorBoard and exercise checks."""

from tf_tutorials.notebook.dashboard import UNATTENDED_VARIABLE, show_tensorboard
from tf_tutorials.notebook.environment import find_log_directory, initialize_environment
from tf_tutorials.notebook.exercises import (
    check_exercise,
    expect_close,
    expect_instance,
    expect_returned,
    expect_shape,
)
from tf_tutorials.notebook.listings import format_source

__all__ = [
    "UNATTENDED_VARIABLE",
    "check_exercise",
    "expect_close",
    "expect_instance",
    "expect_returned",
    "expect_shape",
    "find_log_directory",
    "format_source",
    "initialize_environment",
    "show_tensorboard",
]
