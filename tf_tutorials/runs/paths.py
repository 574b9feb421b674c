"""Reading TensorFlow's checkpoints from a directory of any name."""

import glob
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def avoid_glob_characters(directory: Path) -> Iterator[Path]:
    """Yield `directory`, or a temporary copy if TensorFlow would read its path as a pattern."""
    if glob.escape(str(directory)) == str(directory):
        yield directory
        return
    with tempfile.TemporaryDirectory() as parent:
        yield Path(shutil.copytree(directory, Path(parent, "copy")))
