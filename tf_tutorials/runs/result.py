"""What `train` returns."""

import html
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tf_tutorials.configs import Config
from tf_tutorials.data import Dataset
from tf_tutorials.data.encoders import Json
from tf_tutorials.runs import tables
from tf_tutorials.training.protocols import Model

if TYPE_CHECKING:  # Slow to import, and not used to predict.
    from matplotlib.figure import Figure

type MetricValue = float | dict[str, float]  # A linear model's weights are keyed by column.


@dataclass(frozen=True)
class SavedFigure:
    """A PNG file, which a notebook displays."""

    path: Path

    def write(self, figure: Figure) -> None:
        with warnings.catch_warnings():  # The figure reports missing glyphs, in one notice.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            figure.savefig(self.path, dpi=100)

    def _repr_png_(self) -> bytes:
        return self.path.read_bytes()

    def __repr__(self) -> str:
        return f"SavedFigure({self.path.name})"


@dataclass(frozen=True, repr=False)
class Result:
    config: Config  # With any derived settings filled in.
    data: Dataset  # As the model received it.
    model: Model
    metrics: Json  # Each is a MetricValue.
    history: pd.DataFrame
    batch_losses: np.ndarray  # One for each step.
    run_dir: Path
    figures: dict[str, SavedFigure]
    device: str
    train_seconds: float
    replaced: dict[str, str]  # The names of any custom model, loss or optimizer.

    def to_json(self) -> Json:
        """Return the object that `run --json` prints."""
        return {
            "lesson": self.config.lesson,
            "preset": self.config.preset,
            "data": self.data.name,
            "stand_in": self.data.is_fallback,
            "device": self.device,
            "run_dir": str(self.run_dir),
            "train_seconds": self.train_seconds,
            "metrics": self.metrics,
        }

    def __repr__(self) -> str:
        title, header, rows = tables.tabulate_result(self)
        return f"{title}\n{pd.DataFrame(rows, columns=header).to_string(index=False)}"

    def _repr_html_(self) -> str:
        title, header, rows = tables.tabulate_result(self)
        table = pd.DataFrame(rows, columns=header).to_html(index=False, border=0)
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><b>{html.escape(title)}</b>{table}</div>'
        )
