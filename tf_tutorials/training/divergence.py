"""Detecting that training has diverged."""

from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from tf_tutorials.errors import Diverged

MAX_LOSS_GROWTH = 1000


def create_divergence_error(step: int, learning_rate: float, symptom: str) -> Diverged:
    return Diverged(
        f"Training diverged at step {step}, with learning rate {learning_rate:g}: {symptom}. "
        "Try a smaller learning rate."
    )


def check_losses_finite(losses: np.ndarray, learning_rates: float | np.ndarray) -> None:
    """Raise Diverged at the first step whose loss is NaN or infinite."""
    if (is_invalid := ~np.isfinite(losses)).any():
        step = int(is_invalid.argmax())
        learning_rate = np.broadcast_to(learning_rates, losses.shape)[step]
        raise create_divergence_error(step, learning_rate, f"the loss is {losses[step]}")


def check_final_state(
    losses: np.ndarray, steps_per_epoch: int, learning_rate: float, variables: Iterable[tf.Variable]
) -> None:
    """Raise Diverged if training ended while diverging, before any loss overflowed."""
    if not all(np.isfinite(variable.numpy()).all() for variable in variables):
        raise create_divergence_error(len(losses) - 1, learning_rate, "a weight is not finite")
    # Relative to the first step, since the first epoch's mean may have diverged already.
    max_loss = MAX_LOSS_GROWTH * max(abs(losses[0]), 1.0)
    if (final_loss := losses[-steps_per_epoch:].mean()) > max_loss:
        symptom = f"the loss grew from {losses[0]:.3g} to {final_loss:.3g}"
        raise create_divergence_error(int(np.argmax(losses > max_loss)), learning_rate, symptom)
