"""Selecting the best of several fits that were trained side by side."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tf_tutorials.training.divergence import check_losses_finite
from tf_tutorials.training.loop import concatenate_outputs
from tf_tutorials.training.protocols import StepOutputs


class Fit(NamedTuple):
    weights: np.ndarray  # [size, 1]
    losses: np.ndarray  # [steps]
    gradient_norms: np.ndarray  # [steps]

    def to_frame(self) -> pd.DataFrame:
        columns = {"loss": self.losses, "gradient_norm": self.gradient_norms}
        return pd.DataFrame(columns).rename_axis("epoch")


def select_best_restart(
    blocks: Sequence[StepOutputs], last_weights: np.ndarray, learning_rate: float
) -> Fit:
    """Return the weights with the lowest loss in the last block, and that restart's curves.

    Each block has `loss` and `gradient_norm`, `[steps, restarts]`. `last_weights` is
    `[steps, size, restarts]`.
    """
    outputs, last_losses = concatenate_outputs(blocks), blocks[-1]["loss"]
    check_losses_finite(np.fmin.reduce(outputs["loss"], axis=1), learning_rate)
    step, restart = np.unravel_index(np.nanargmin(last_losses), last_losses.shape)
    curves = (outputs[name][:, restart] for name in ("loss", "gradient_norm"))
    return Fit(last_weights[step, :, restart, None], *curves)
