"""Runs an old and a new training step in lockstep, to find the first quantity that differs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tf_tutorials.console import format_names
from tf_tutorials.errors import ConfigError

type IndexedStep = Callable[[int], Mapping[str, object]]

_CHANGE_RTOL = 1e-2  # Of a quantity's change since the first step.
_ROUNDING_RTOL = 1e-6  # About eight units in the last place of a float32.


class Difference(NamedTuple):
    step: int
    quantity: str
    size: float  # Relative to the arrays' largest entry; infinite for NaN or a shape mismatch.
    old: np.ndarray
    new: np.ndarray


@dataclass(frozen=True, repr=False)
class Comparison:
    """True if every quantity was within the tolerance at every step."""

    steps: int  # The number of steps that ran.
    largest: float  # The maximum relative difference.
    first: Difference | None  # The first difference that exceeded the tolerance.
    in_change: bool = False  # Whether `first.size` is relative to the quantity's change.

    def __bool__(self) -> bool:
        return self.first is None

    def __repr__(self) -> str:
        if self.first is None:
            return (
                f"They agree for {self.steps} steps; the largest difference is {self.largest:.2g}."
            )
        step, quantity, size, old, new = self.first
        if old.shape != new.shape:
            detail = f"shape {list(old.shape)} became {list(new.shape)}"
        else:
            with np.errstate(invalid="ignore"):
                index = np.argmax(np.abs(old - new))
            detail = f"{old.flat[index]:.7g} became {new.flat[index]:.7g}"
            detail += f", a difference of {size:.1e}" + " of its change" * self.in_change
        message = f"They first differ at step {step}, in {quantity!r}: {detail}."
        if step > 0 and size < (0.1 if self.in_change else 1e-3):
            message += (
                "\nThis may be drift: rounding errors grow from step to step even in a correct "
                "port.\ncheck_port starts each step from the same state, so it has no drift."
            )
        return message


def lockstep(
    old_step: IndexedStep, new_step: IndexedStep, steps: int, rtol: float = 1e-5
) -> Comparison:
    """Call both steps with 0, 1, 2, ... and stop at the first difference above `rtol`.

    Each makes one update, from the same initial values and on that step's batch, and returns a
    dictionary of arrays. They are compared in the order of `old_step`'s keys, so list causes before
    effects: loss, learning rate, gradients, weights. A difference is relative to the largest entry
    of the two arrays, because an entry near zero has no meaningful relative error.

    Weights can change by less than `rtol`, so each quantity's change since the first step must also
    agree, to 1% beyond rounding. Rounding errors accumulate, and such drift can fail a correct
    port: `check_port` has none.
    """
    if steps < 1 or not rtol >= 0:
        raise ConfigError(f"Expected steps >= 1 and rtol >= 0; got steps={steps}, rtol={rtol}.")
    largest = 0.0
    changes: dict[str, _ChangeTracker] = {}
    for step in range(steps):
        # Copy each result immediately: `new_step` may mutate an array that `old_step` returned.
        old, new = (_copy_quantities(function(step)) for function in (old_step, new_step))
        if not old or old.keys() != new.keys():
            raise ConfigError(
                "old_step and new_step must return the same keys, and at least one; got "
                f"{format_names(old) or 'none'} from old_step and "
                f"{format_names(new) or 'none'} from new_step."
            )
        for name in old:
            size = _compute_relative_difference(old[name], new[name])
            in_change = False
            if size <= rtol:
                if name not in changes or changes[name].first_old.shape != old[name].shape:
                    changes[name] = _ChangeTracker(old[name], new[name], rtol)
                change_size = changes[name].compute_difference(old[name], new[name])
                if in_change := change_size > max(rtol, _CHANGE_RTOL):
                    size = change_size
            largest = max(largest, size)
            if size > rtol:
                first = Difference(step, name, size, old[name], new[name])
                return Comparison(step + 1, largest, first, in_change)
    return Comparison(steps, largest, None)


class _ChangeTracker:
    """Compares the changes of one quantity since its first step."""

    def __init__(self, old: np.ndarray, new: np.ndarray, rtol: float) -> None:
        self.first_old, self._first_new = old, new
        self._rounding_rtol = max(_ROUNDING_RTOL, rtol / 10)
        # A gradient's small entries have the rounding error of its large ones, which shows here.
        self._noise = 4 * np.abs(new - old).max(initial=0)
        self._max_change = 0.0

    def compute_difference(self, old: np.ndarray, new: np.ndarray) -> float:
        """Return the difference beyond rounding, relative to the largest change so far."""
        old_change, new_change = old - self.first_old, new - self._first_new
        self._max_change = np.abs([old_change, new_change]).max(initial=self._max_change)
        rounding = self._rounding_rtol * np.maximum(np.abs(old), np.abs(self.first_old))
        excess = (np.abs(new_change - old_change) - rounding - self._noise).max(initial=0)
        return float(excess / self._max_change) if excess else 0.0


def _copy_quantities(quantities: Mapping[str, object]) -> dict[str, np.ndarray]:
    if not isinstance(quantities, Mapping):
        raise ConfigError(f"A step must return a dictionary; got a {type(quantities).__name__}.")
    return {name: _convert_to_array(name, value) for name, value in quantities.items()}


def _convert_to_array(name: str, value: Any) -> np.ndarray:
    if value is None:
        raise ConfigError(f"{name!r} is None, as is the gradient of an unused variable.")
    if all(hasattr(value, attribute) for attribute in ("values", "indices", "dense_shape")):
        # IndexedSlices or SparseTensor. Values with duplicate indices are summed.
        dense, indices = np.zeros(np.asarray(value.dense_shape)), np.asarray(value.indices)
        np.add.at(dense, tuple(np.atleast_2d(indices.T)), np.asarray(value.values))
        return dense
    try:
        return np.asarray(value).astype(np.float64)
    except TypeError, ValueError:
        raise ConfigError(
            f"{name!r} is not a numeric array: return each array under a separate key."
        ) from None


def _compute_relative_difference(old: np.ndarray, new: np.ndarray) -> float:
    if old.shape != new.shape or not (np.isfinite(old).all() and np.isfinite(new).all()):
        return np.inf
    scale = max(np.abs(old).max(initial=0), np.abs(new).max(initial=0))
    return float(np.abs(old - new).max() / scale) if scale else 0.0
