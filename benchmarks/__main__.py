"""Run each benchmark's implementations in turn, in subprocesses, and print a Markdown table."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np

from benchmarks import (
    bayesian,
    bayesian_tables,
    convnet,
    convnet_examples,
    custom_data,
    regressions,
    sentiment,
    softmax,
)
from benchmarks.harness import LESSON, MEASUREMENT_PATH, Measurement

MODULES = (
    regressions,
    softmax,
    sentiment,
    bayesian,
    bayesian_tables,
    convnet,
    convnet_examples,
    custom_data,
)
MODULES_BY_BENCHMARK = {name: module for module in MODULES for name in module.BENCHMARKS}
OPENBLAS_IMPLEMENTATIONS = "NumPy", "scikit-learn", "autograd"
HEADER = "benchmark", "implementation", "seconds", "ratio", "overhead", "process", "MiB", "answer"


def measure_in_subprocess(name: str, implementation: str) -> tuple[Measurement, float]:
    """Return one run's measurement, and the wall-clock seconds of its process."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    if implementation in OPENBLAS_IMPLEMENTATIONS:  # Let OpenBLAS select its fastest kernels.
        environment = {k: v for k, v in environment.items() if not k.startswith("OPENBLAS_")}
    arguments = [MODULES_BY_BENCHMARK[name].__name__, name, implementation]
    command = [sys.executable, "-m", "benchmarks.harness", *arguments]
    start_time = time.perf_counter()
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    process_seconds = time.perf_counter() - start_time
    if process.returncode:
        raise click.ClickException(
            f"Implementation {implementation!r} of benchmark {name!r} exited with status "
            f"{process.returncode}:\n{process.stderr[-3000:]}"
        )
    return Measurement(**json.loads(MEASUREMENT_PATH.read_text())), process_seconds


def run_benchmark(name: str, repeat_count: int, baselines: tuple[str, ...]) -> bool:
    """Print the benchmark's rows, and return whether every answer matches the lesson's."""
    benchmark = MODULES_BY_BENCHMARK[name].BENCHMARKS[name]
    benchmark.create_inputs()
    runs: dict[str, list[tuple[Measurement, float]]] = {
        implementation: []
        for implementation in benchmark.implementations
        if not baselines or implementation in (LESSON, *baselines)
    }
    for _ in range(repeat_count):
        for implementation, results in runs.items():
            results.append(measure_in_subprocess(name, implementation))

    expected_answer = runs[LESSON][0][0].answer
    lesson_seconds = np.median([measurement.seconds for measurement, _ in runs[LESSON]])
    all_match = True
    for implementation, results in runs.items():
        measurements, process_seconds = zip(*results, strict=True)
        answers = np.array([each.answer for each in measurements])
        max_error = np.abs(answers - expected_answer).max()
        is_match = bool(max_error <= benchmark.tolerance and answers.min() >= benchmark.min_answer)
        all_match &= is_match
        seconds = [each.seconds for each in measurements]
        overheads = [each.overhead_seconds for each in measurements]
        rhats = [each.rhat for each in measurements if each.rhat is not None]
        rhat = f" (R-hat {max(rhats):.3f})" if rhats else ""
        cells = [
            name if implementation == LESSON else "",
            implementation,
            f"{np.median(seconds):.3g} ({min(seconds):.3g} to {max(seconds):.3g})",
            "" if implementation == LESSON else f"{np.median(seconds) / lesson_seconds:.2f}",
            "" if None in overheads else f"{np.median(overheads):.2f}",
            f"{np.median(process_seconds):.1f}",
            f"{max(each.peak_mib for each in measurements):,.0f}",
            f"{answers[0].mean():.4g}"
            + rhat
            + ("" if is_match else f" DIFFERS by {max_error:.2g}"),
        ]
        print("| " + " | ".join(cells) + " |", flush=True)
    return all_match


@click.command(epilog=f"The benchmarks are {', '.join(MODULES_BY_BENCHMARK)}.")
@click.argument(
    "names", nargs=-1, type=click.Choice(list(MODULES_BY_BENCHMARK)), metavar="[BENCHMARK]..."
)
@click.option("--repeats", default=3, type=click.IntRange(1), help="Runs of each implementation.")
@click.option("--only", multiple=True, metavar="NAME", help="Run only this baseline; repeatable.")
def main(names: tuple[str, ...], repeats: int, only: tuple[str, ...]) -> None:
    """Time the lessons against baselines. Exits 1 if an implementation's answer differs."""
    print("| " + " | ".join(HEADER) + " |")
    print("| --- " * len(HEADER) + "|")
    with tempfile.TemporaryDirectory() as working_directory:
        os.chdir(working_directory)
        matches = [run_benchmark(name, repeats, only) for name in names or MODULES_BY_BENCHMARK]
    sys.exit(not all(matches))


main()
