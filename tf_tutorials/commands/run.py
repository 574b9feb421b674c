"""`run`: one lesson, all of them, or a sweep."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

from tf_tutorials.configs import LESSONS, Config, Setting
from tf_tutorials.console import escape_control_characters, print_error, print_notice
from tf_tutorials.errors import ConfigError, Diverged, TutorialError
from tf_tutorials.lessons import import_lesson

if TYPE_CHECKING:  # Options are validated before the slow imports.
    from tf_tutorials.data import Dataset
    from tf_tutorials.data.encoders import Json
    from tf_tutorials.runs.result import Result

MAX_RUNS = 1000
SWEEP_VALIDATION_FRACTION = 0.2


class Job(NamedTuple):
    config: Config
    swept: dict[str, Setting]


def create_jobs(lesson: str, original: bool, **options: Any) -> list[Job]:
    """Return the runs that the options request. Every config is validated before any training."""
    options = {name: value for name, value in options.items() if value is not None}
    lessons = [lesson]
    if lesson == "all":
        lessons = [
            name
            for name, config_class in LESSONS.items()
            if not original or config_class.original_values is not None
        ]
    valid_names = {field.name for field in fields(LESSONS.get(lesson, Config))}
    if lesson == "all":
        valid_names.remove("validation")
    if invalid_names := sorted(options.keys() - valid_names):
        flag = invalid_names[0].replace("_", "-")
        raise ConfigError(f"--{flag} is not an option of run {lesson}.")

    grid = {name: value if isinstance(value, list) else [value] for name, value in options.items()}
    if (run_count := math.prod(map(len, grid.values()))) > MAX_RUNS:
        raise ConfigError(f"A sweep of {run_count:,} runs exceeds the limit of {MAX_RUNS:,}.")
    jobs = []
    for name, values in itertools.product(lessons, itertools.product(*grid.values())):
        settings = dict(zip(grid, values, strict=True))
        config = LESSONS[name](preset="original" if original else "default", **settings)
        jobs.append(Job(config, {key: settings[key] for key in grid if len(grid[key]) > 1}))
    return jobs


def run_jobs(
    jobs: list[Job], source: str | None, load_options: Mapping[str, Any], as_json: bool
) -> int:
    """Train, print, and return the exit status. One run's failure does not stop the others.

    `source` and `load_options` are arguments of `data.load`; without a source, each lesson loads
    its own data.
    """
    from tf_tutorials import data
    from tf_tutorials.runs import sweeps, tables
    from tf_tutorials.training.devices import select_device

    select_device(jobs[0].config)  # Reject a missing GPU once, before any data is read.
    has_one_lesson = jobs[0].config.lesson == jobs[-1].config.lesson
    records, has_failed = [], False
    for lesson, lesson_jobs in itertools.groupby(jobs, lambda job: job.config.lesson):
        module = import_lesson(lesson)
        outcomes: list[tuple[dict[str, Setting], Result | str]] = []
        dataset, seed = None, None
        for config, swept in lesson_jobs:
            try:
                if dataset is None or config.seed != seed:
                    options = {**load_options, "seed": config.seed, "offline": config.offline}
                    dataset = (
                        data.load(source, lesson, **options) if source else module.load_data(config)
                    )
                    seed = config.seed
                # Settings are compared on validation rows, so a sweep holds some out if needed.
                if swept.keys() - {"seed"} and not (dataset.validation or config.validation):
                    config = replace(config, validation=SWEEP_VALIDATION_FRACTION)
                with sweeps.mark_swept(swept):
                    result = module.train(config, dataset)
            except Exception as error:
                if len(jobs) == 1 or (dataset is None and has_one_lesson):
                    raise
                prefix = "" if isinstance(error, TutorialError) else f"{type(error).__name__}: "
                # Divergence is an expected outcome of a sweep, and not a failure.
                outcome = "diverged" if swept and isinstance(error, Diverged) else "failed"
                has_failed |= outcome == "failed"
                (print_error if outcome == "failed" else print_notice)(f"{lesson}: {prefix}{error}")
                outcomes.append((swept, outcome))
                records.append(_describe_failure(config, dataset, f"{prefix}{error}"))
            else:
                outcomes.append((swept, result))
                records.append(result.to_json())
                if not (as_json or swept):
                    tables.tabulate_result(result).show()
            if swept:
                records[-1]["swept"] = swept
        if swept and not as_json:
            tables.tabulate_sweep(lesson, outcomes).show()

    print_footer(records, jobs[0].config.logdir, as_json)
    return int(has_failed or not any(record["run_dir"] for record in records))


def print_footer(records: Sequence[Json], logdir: str | PathLike[str], as_json: bool) -> None:
    """Print the runs' JSON, or else where their results are."""
    from tf_tutorials.runs import directory, tables

    if as_json:
        print(directory.format_json(records))
    elif any(record["run_dir"] for record in records):
        if len(records) == 1:
            print(f"Saved in {escape_control_characters(records[0]['run_dir'])}")
        print(f"To see the logs:\n{tables.format_tensorboard_command(logdir)}")


def _describe_failure(config: Config, dataset: Dataset | None, error: str) -> Json:
    return {
        "lesson": config.lesson,
        "preset": config.preset,
        "data": dataset and dataset.name,
        "stand_in": bool(dataset and dataset.is_fallback),
        **dict.fromkeys(["device", "run_dir", "train_seconds"]),
        "metrics": {},
        "error": error,
    }
