"""Device selection, and the choice between eager, graph and XLA execution."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import tensorflow as tf

from tf_tutorials.configs import Config, EpochConfig
from tf_tutorials.console import print_notice
from tf_tutorials.data import Dataset
from tf_tutorials.errors import ConfigError

type Mode = Literal["eager", "graph", "xla"]


def select_device(config: Config) -> str:
    """Return the device for a run, such as "CPU:0"."""
    device_type, _, suffix = config.device.upper().partition(":")
    _enable_memory_growth()
    if device_type == "AUTO":
        uses_gpu = config.prefers_gpu and tf.config.list_logical_devices("GPU")
        device_type = "GPU" if uses_gpu else "CPU"
    index, device_count = int(suffix or 0), len(tf.config.list_logical_devices(device_type))
    if index >= device_count:
        hint = " A GPU needs Linux or WSL2, and the package's gpu extra." * (device_type == "GPU")
        raise ConfigError(
            f"Cannot use {config.device}: TensorFlow sees {device_count} {device_type}s.{hint}"
        )
    return f"{device_type}:{index}"


def select_mode(config: EpochConfig, data: Dataset) -> Mode:
    """Return how to execute the lesson's steps on the current device."""
    if config.eager:
        return "eager"
    if data.encoder.kind == "text":  # XLA would compile again for each sparse batch's shape.
        return "graph"
    min_steps = 0 if get_current_device().startswith("GPU") else config.xla_min_steps
    uses_xla = min_steps is not None and config.count_steps(len(data.train)) >= min_steps
    return "xla" if uses_xla else "graph"


def select_inference_mode(eager: bool) -> Mode:
    """Return the mode of a sampler or the Bayesian fit, whose many small steps suit XLA."""
    return "eager" if eager else "xla"


@contextmanager
def use_device(device: str, eager: bool = False) -> Iterator[None]:
    """Place variables and operations on `device`, with TF32 off. `eager` disables tf.function."""
    used_tf32 = tf.config.experimental.tensor_float_32_execution_enabled()
    was_eager = tf.config.functions_run_eagerly()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    tf.config.run_functions_eagerly(eager)
    try:
        with tf.device(device):
            yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(used_tf32)
        tf.config.run_functions_eagerly(was_eager)


def get_device_name(tensor: tf.Tensor | tf.Variable) -> str:
    """Return the device of a tensor or variable, such as "GPU:0"."""
    return tensor.device.rpartition("device:")[2]


def get_current_device() -> str:
    """Return the device on which new tensors are placed."""
    return get_device_name(tf.identity(0.0))


def _enable_memory_growth() -> None:
    for gpu in tf.config.list_physical_devices("GPU"):
        try:
            tf.config.experimental.set_memory_growth(gpu, True)
        except RuntimeError, ValueError:
            if os.environ.get("TF_FORCE_GPU_ALLOW_GROWTH") != "true":
                print_notice(
                    "TensorFlow is already initialized, and keeps the GPU memory that it "
                    "allocated. Set TF_FORCE_GPU_ALLOW_GROWTH=true first to allocate on demand."
                )
