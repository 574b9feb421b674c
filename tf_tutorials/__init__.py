"""Classic graph-era notebooks, ported to TensorFlow 2. The lessons are in `lessons`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tf_tutorials.errors import ConfigError, DataError, Diverged, NotConverged, TutorialError

if TYPE_CHECKING:
    from os import PathLike

    from tf_tutorials.prediction import SavedRun

__all__ = ["ConfigError", "DataError", "Diverged", "NotConverged", "TutorialError", "load"]


def load(run_dir: str | PathLike[str]) -> SavedRun:
    """Reopen a finished run, ready to `predict`."""
    from tf_tutorials.prediction import SavedRun  # Importing TensorFlow takes seconds.

    return SavedRun(run_dir)
