"""`resume.json`: what an unfinished run needs to be rebuilt, and the checks that it can be."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import filelock
from scipy import sparse

from tf_tutorials.configs import LESSONS, Config, Setting
from tf_tutorials.console import format_shell_command
from tf_tutorials.data import Dataset
from tf_tutorials.data.encoders import Json
from tf_tutorials.data.storage import serialize_preprocessing
from tf_tutorials.errors import TutorialError
from tf_tutorials.runs import directory


class ResumeRecord(NamedTuple):
    lesson: str
    arguments: Json  # Of the Config. Defaults and derived settings are omitted.
    options: dict[str, Setting]  # Every option that was used, to detect a changed default.
    replaced: dict[str, str]
    data_name: str
    is_custom_data: bool
    origin: tuple[str, Json] | None  # The loader and its arguments.
    data_digest: str


def create_record(config: Config, data: Dataset, replaced: Mapping[str, str]) -> ResumeRecord:
    source = data.source or data
    general = {name: getattr(config, name) for name in ("preset", "device", "offline", "eager")}
    return ResumeRecord(
        config.lesson,
        general | config.get_explicit_options(),
        config.get_options(),
        dict(replaced),
        source.name,
        source.is_custom,
        source.origin,
        _compute_digest(source),
    )


def write_record(run_dir: Path, record: ResumeRecord) -> None:
    # A NumPy integer can be a loader's seed.
    content = json.dumps(record._asdict(), indent=2, default=lambda value: value.item())
    directory.write_atomically(run_dir / directory.RESUME_FILE, content)


def read_record(run_dir: Path) -> ResumeRecord:
    """Return an unfinished run's record, or raise the reason that it cannot be resumed."""
    if not run_dir.is_dir():
        raise TutorialError(f"There is no directory {run_dir}.")
    if (run_dir / directory.RUN_FILE).exists():
        raise TutorialError(f"Cannot resume {run_dir}: the run has finished.")
    if not (path := run_dir / directory.RESUME_FILE).exists():
        hint = directory.suggest_run(run_dir, directory.RESUME_FILE)
        raise TutorialError(f"Cannot resume {run_dir}: it has no {path.name}.{hint}")
    try:
        record = ResumeRecord(**json.loads(path.read_text(encoding="utf-8")))
        LESSONS[record.lesson](**record.arguments)
    except OSError, ValueError, TypeError, KeyError:
        raise TutorialError(f"Cannot resume {run_dir}: {path.name} is corrupt.") from None
    return record


def find_obstacle(record: ResumeRecord) -> str | None:
    """Return why the command cannot rebuild the run, or None if it can."""
    if record.replaced:
        return f"its {' and '.join(record.replaced)} came from Python, and cannot be rebuilt"
    if record.is_custom_data and not record.origin:
        return f"its data, {record.data_name}, came from Python, and cannot be loaded again"
    return None


def check_same_run(run_dir: Path, current: ResumeRecord) -> None:
    """Raise unless `current` describes the unfinished run in `run_dir`."""
    stored = read_record(run_dir)
    changed = [name for name, value in current.options.items() if stored.options.get(name) != value]
    if stored.replaced or current.replaced:
        cause = "only a run with the lesson's own model, loss and optimizer can resume"
    elif stored.lesson != current.lesson:
        cause = f"it is a run of {stored.lesson}"
    elif stored.data_digest != current.data_digest:
        change = "has changed since the run started" if stored.origin else "came from Python"
        cause = f"its data, {stored.data_name}, {change}"
    elif changed:
        name = changed[0]
        cause = f"it had {name}={stored.options.get(name)}, which is now {current.options[name]}"
    else:
        return
    raise TutorialError(f"Cannot resume {run_dir}: {cause}.")


def format_command(run_dir: Path) -> str:
    return format_shell_command(["tf-tutorials", "resume", str(run_dir)])


@contextmanager
def lock_run(run_dir: Path) -> Iterator[None]:
    """Hold the run's lock, which the operating system releases if the process is killed."""
    lock = filelock.FileLock(run_dir / directory.LOCK_FILE, blocking=False)
    try:
        with directory.translate_write_errors(run_dir):
            try:
                lock.acquire()
            except filelock.Timeout:
                raise TutorialError(f"Cannot resume {run_dir}: it is still running.") from None
        yield
    finally:
        lock.release()


def _compute_digest(data: Dataset) -> str:
    # Standardized features alone would not show a change of units.
    digest = hashlib.sha256(json.dumps(serialize_preprocessing(data)).encode())
    for split in data.splits.values():
        features = split.features
        is_sparse = sparse.issparse(features)
        arrays = [features.data, features.indices, features.indptr] if is_sparse else [features]
        for array in *arrays, split.targets:
            digest.update(array.ravel(order="K"))
    return digest.hexdigest()
