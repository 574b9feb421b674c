"""TensorBoard in a cell's output."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from tf_tutorials.errors import TutorialError

if TYPE_CHECKING:  # This package is imported before TensorFlow is configured.
    from tf_tutorials.runs.result import Result

type RunSource = Result | str | os.PathLike[str]

# Set for non-interactive execution, so that no server starts and no output contains a port.
UNATTENDED_VARIABLE = "TF_TUTORIALS_UNATTENDED"
HINT = "TensorBoard needs a running kernel. If it is missing below, run all cells up to this one."


def show_tensorboard(*runs: RunSource, **named_runs: RunSource) -> None:
    """Display TensorBoard for exactly these results or directories, as they are now.

    A run is labelled with its keyword or, if it is positional, with its directory's name.
    """
    directories = [_get_directory(run) for run in runs]
    labelled = {directory.name: directory for directory in directories}
    if len(labelled) < len(set(directories)):
        labelled = {
            f"{i}-{directory.name}": directory for i, directory in enumerate(directories, 1)
        }
    labelled |= {label: _get_directory(run) for label, run in named_runs.items()}
    if not labelled:
        raise TutorialError("show_tensorboard needs at least one result or run directory.")
    # TensorBoard reads every run under one directory, so the selected ones are copied to a new one.
    with tempfile.TemporaryDirectory() as logdir:
        _copy_event_files(labelled, Path(logdir))
        print(HINT)
        if not os.environ.get(UNATTENDED_VARIABLE):
            from tensorboard import notebook

            notebook.display(_start_server(logdir), height=700)


def _get_directory(run: RunSource) -> Path:
    directory = run if isinstance(run, str | os.PathLike) else run.run_dir
    return Path(directory).expanduser().resolve()


def _copy_event_files(directories: Mapping[str, Path], logdir: Path) -> None:
    for label, directory in directories.items():
        if not (paths := list(directory.rglob("*.tfevents.*"))):
            raise TutorialError(f"There are no TensorBoard event files in {directory}.")
        for path in paths:
            destination = logdir / label / path.relative_to(directory)
            destination.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, destination)


def _start_server(logdir: str) -> int | None:
    """Load `logdir` into memory, serve it from a thread, and return the port.

    Unlike `%tensorboard`, this needs no executable on PATH, and the server exits with the kernel.
    """
    from tensorboard import program

    server = program.TensorBoard()
    server.configure(
        logdir=logdir,
        host="localhost",
        port=0,
        load_fast="false",
        reload_task="blocking",
        reload_interval=0,
    )
    return urlsplit(server.launch()).port
