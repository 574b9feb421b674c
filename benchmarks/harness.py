"""The definition and timing of a benchmark. Each implementation imports only its own framework."""

import gc
import importlib
import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tf_tutorials import lessons
from tf_tutorials.configs import Config
from tf_tutorials.startup import import_tensorflow_quietly

if TYPE_CHECKING:
    from tf_tutorials.runs.result import Result

LESSON = "lesson"  # The name of this package's implementation. The others are baselines.
TF1_REFERENCE = "TF1 reference"
MEASUREMENT_PATH = Path("measurement.json")


class Timer:
    """Accumulates the time in `with timer.measure():` blocks, which exclude imports and set-up."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.overhead_seconds: float | None = None  # A lesson's data loading, plots and export.
        self.rhat: float | None = None  # A sampler's largest R-hat.
        self.work_units = 1.0  # Divides `seconds`, where implementations do unequal work.

    @contextmanager
    def measure(self) -> Iterator[None]:
        gc.freeze()  # As in the CLI, garbage collection skips the objects that imports created.
        start_time = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - start_time


class Benchmark(NamedTuple):
    # Each returns its answer, a number or an array. The first key is LESSON.
    implementations: dict[str, Callable[[Timer], ArrayLike]]
    tolerance: float  # The maximum absolute difference from the lesson's answer.
    min_answer: float = float("-inf")
    create_inputs: Callable[[], None] = lambda: None  # Writes files to the working directory.


class Measurement(NamedTuple):
    seconds: float  # Per work unit.
    overhead_seconds: float | None
    peak_mib: float
    answer: float | list[float]
    rhat: float | None


def import_tensorflow() -> ModuleType:
    """Import and initialize TensorFlow, without its optional import of JAX."""
    sys.modules["jax"] = None  # type: ignore[assignment]
    import_tensorflow_quietly()
    tf = importlib.import_module("tensorflow")
    tf.identity(0.0)
    return tf


def import_jax() -> ModuleType:
    """Import and initialize JAX, with one CPU device for each of two cores."""
    jax = importlib.import_module("jax")
    jax.config.update("jax_num_cpu_devices", 2)
    jax.numpy.zeros(1).block_until_ready()
    return jax


def import_lesson(name: str) -> ModuleType:
    import_tensorflow()
    return lessons.import_lesson(name)


def train_lesson(timer: Timer, config: Config) -> Result:
    """Call the lesson's `train`, and add its `train_seconds` to `timer`."""
    lesson, start_time = import_lesson(config.lesson), time.perf_counter()
    result = lesson.train(config)
    if result.data.is_fallback:
        sys.exit("The benchmarks require the full data sets: run `tf-tutorials data --fetch`.")
    timer.seconds += result.train_seconds
    timer.overhead_seconds = time.perf_counter() - start_time - result.train_seconds
    return result


def run_implementation(module_name: str, benchmark_name: str, implementation: str) -> None:
    """Run one implementation in this process, and write its measurement to MEASUREMENT_PATH."""
    timer = Timer()
    benchmark = importlib.import_module(module_name).BENCHMARKS[benchmark_name]
    answer = np.asarray(benchmark.implementations[implementation](timer), float).tolist()
    # VmHWM, since `getrusage` includes the parent process's size at the time of the fork.
    peak_mib = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**10
    seconds = timer.seconds / timer.work_units
    measurement = Measurement(seconds, timer.overhead_seconds, peak_mib, answer, timer.rhat)
    MEASUREMENT_PATH.write_text(json.dumps(measurement._asdict()))


if __name__ == "__main__":
    run_implementation(*sys.argv[1:])
