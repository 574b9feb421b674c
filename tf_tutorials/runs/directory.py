"""The run directory: creating one, marking it as finished, and opening it again."""

import errno
import hashlib
import itertools
import json
import math
import os
import platform
import re
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

import tensorflow as tf

from tf_tutorials.configs import Config, Setting
from tf_tutorials.data import Dataset
from tf_tutorials.data.encoders import Encoder, Json, Target
from tf_tutorials.data.storage import (
    PREPROCESSING_FILE,
    read_preprocessing,
    serialize_preprocessing,
)
from tf_tutorials.data.tabular.schema import TableSchema
from tf_tutorials.errors import TutorialError
from tf_tutorials.runs.result import Result
from tf_tutorials.runs.sweeps import get_swept_settings

FORMAT_VERSION = 2
RUN_FILE, MODEL_DIRECTORY = "run.json", "model"
EVENT_FILE_PATTERN = "events.out.tfevents.*"
# These exist only while a run is unfinished.
RESUME_FILE, LOCK_FILE, CHECKPOINT_DIRECTORY = "resume.json", "run.lock", "checkpoints"
_WRITE_ERROR_CODES = (
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EFBIG,
    errno.ENAMETOOLONG,
    errno.EROFS,
    errno.EACCES,
    errno.ENOENT,
)


def create_run_directory(config: Config, data: Dataset, replaced: Mapping[str, str] = {}) -> Path:
    """Create a directory named for swept settings, the time, preset, unusual data and changes."""
    swept = get_swept_settings()  # First, since TensorBoard cuts off the end of a long name.
    words = [f"{name}={value}" for name, value in swept.items()]
    max_length = max(110, len("-".join(words)))
    words += [time.strftime("%Y%m%d-%H%M%S"), config.preset]
    words += ["stand-in"] if data.is_fallback else [data.name[:30]] if data.is_custom else []
    changes = {**replaced, **config.get_changed_options(replaced)}
    words += [f"{name}={value}" for name, value in changes.items() if name not in swept]
    name = re.sub(r"[^\w.=-]+", "_", "-".join(words), flags=re.ASCII)[:max_length].rstrip(".")
    parent = Path(config.logdir).expanduser().absolute() / config.lesson
    with translate_write_errors(parent):
        parent.mkdir(parents=True, exist_ok=True)
        for attempt in itertools.count(1):
            run_dir = parent / (name if attempt == 1 else f"{name}-{attempt}")
            try:
                run_dir.mkdir()  # Atomic: of two runs in one second, only one gets the name.
                break
            except FileExistsError:
                continue
    return run_dir


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Raise a failure to write under `path` as one line. The context must not call user code."""
    try:
        yield
    except (OSError, tf.errors.OpError) as error:
        raise create_write_error(path, error) from error


def create_write_error(path: Path, error: OSError | tf.errors.OpError) -> TutorialError:
    # TensorFlow's messages hold the operating system's, among paths and kernel names.
    known_causes = (cause for cause in map(os.strerror, _WRITE_ERROR_CODES) if cause in str(error))
    cause = getattr(error, "strerror", None) or next(known_causes, " ".join(str(error).split()))
    location = str(path) if len(str(path)) <= 300 else f"{str(path)[:100]}…{str(path)[-100:]}"
    return TutorialError(f"Cannot write logs to {location}: {cause}.")


def write_atomically(path: Path, text: str) -> None:
    temporary_path = path.with_name(f"{path.name}.part")
    temporary_path.write_text(text, encoding="utf-8")
    temporary_path.replace(path)


def get_settings(config: Config, replaced: Mapping[str, str]) -> dict[str, Setting]:
    """Return the settings that affected a result, as plain values."""
    return {"lesson": config.lesson, "preset": config.preset, **config.get_options(replaced)}


def format_json(value: object) -> str:
    """Return strict JSON, in which a number that is not finite is null."""

    def replace_non_finite(value: object) -> object:
        if isinstance(value, dict):
            return {name: replace_non_finite(item) for name, item in value.items()}
        if isinstance(value, list):
            return [replace_non_finite(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(replace_non_finite(value), indent=2)


def write_run_metadata(result: Result) -> None:
    """Write the preprocessing and then `run.json`, whose presence marks the run as finished."""
    run_dir, data = result.run_dir, result.data
    preprocessing = json.dumps(serialize_preprocessing(data))
    (run_dir / PREPROCESSING_FILE).write_text(preprocessing, encoding="utf-8")
    paths = [run_dir / PREPROCESSING_FILE, *sorted((run_dir / MODEL_DIRECTORY).rglob("*"))]
    versions = {name: metadata.version(name) for name in ("tf-tutorials", "numpy", "scikit-learn")}
    record = {
        "format_version": FORMAT_VERSION,
        **{name: value for name, value in result.to_json().items() if name != "run_dir"},
        "config": get_settings(result.config, result.replaced) | {"eager": result.config.eager},
        "replaced": result.replaced,
        "rows": {name: len(split) for name, split in data.splits.items()},
        "versions": versions | {"tensorflow": tf.__version__, "python": platform.python_version()},
        "sha256": {
            path.relative_to(run_dir).as_posix(): _compute_sha256(path)
            for path in paths
            if path.is_file()
        },
    }
    write_atomically(run_dir / RUN_FILE, format_json(record))


def remove_resume_files(run_dir: Path) -> None:
    shutil.rmtree(run_dir / CHECKPOINT_DIRECTORY, ignore_errors=True)
    for name in RESUME_FILE, LOCK_FILE:
        (run_dir / name).unlink(missing_ok=True)


def suggest_run(parent: Path, file_name: str) -> str:
    """Return a hint that names the latest run under `parent` that has `file_name`, or ""."""
    patterns = f"*/{file_name}", f"*/*/{file_name}"
    paths = [path for pattern in patterns for path in parent.glob(pattern)]
    latest = max(paths, key=lambda path: (path.stat().st_mtime, path), default=None)
    return f" Did you mean {latest.parent}?" if latest else ""


def open_run(run_dir: Path) -> tuple[Json, TableSchema | None, Encoder, Target]:
    """Return a finished run's record, schema, encoder and target, after verifying checksums."""
    if not run_dir.is_dir():
        raise TutorialError(f"There is no directory {run_dir}.")
    if not (run_dir / RUN_FILE).exists():
        is_unfinished = (run_dir / RESUME_FILE).exists()
        hint = " `tf-tutorials resume` finishes it." * is_unfinished or suggest_run(
            run_dir, RUN_FILE
        )
        raise TutorialError(f"{run_dir} is not a finished run: it has no {RUN_FILE}.{hint}")
    name = RUN_FILE
    try:
        record = json.loads((run_dir / name).read_text(encoding="utf-8"))
        if (version := record["format_version"]) not in (1, FORMAT_VERSION):
            raise TutorialError(f"{run_dir} has format version {version}: upgrade tf-tutorials.")
        for name, digest in record["sha256"].items():
            if _compute_sha256(run_dir / name) != digest:
                raise ValueError
        name = PREPROCESSING_FILE
        return record, *read_preprocessing(run_dir)
    except OSError, ValueError, KeyError, TypeError, AttributeError:
        raise TutorialError(f"{run_dir} is corrupt: {name} is missing or has changed.") from None


def _compute_sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
