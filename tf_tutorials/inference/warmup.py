"""HMC's warm-up: adapting the step size, the mass matrix and the trajectory length."""

import math

import numpy as np

from tf_tutorials.inference.chains import Chains
from tf_tutorials.inference.preconditioning import Preconditioner
from tf_tutorials.training.loop import concatenate_outputs
from tf_tutorials.training.protocols import StepOutputs

# The longest adapted trajectory in the first round, and after a round that did not converge.
FIRST_MAX_LEAPFROG_STEPS, MAX_LEAPFROG_STEPS = 256, 1024
# The ends of the windows, as fractions of the warm-up. The rest adapts the step size alone.
_WINDOW_ENDS = 0.08, 0.16, 0.3, 0.5, 0.75
_MIN_WINDOW_SIZE = 8
_MAX_LOG_DENSITY_GAP = 3.0  # A mode of equal width that is this much lower has 5% of the mass.


class Warmup:
    """Adapts `step_size` and, if there is one, `preconditioner`.

    With `restarts_chains`, a chain that is trapped in a poor local mode restarts from the best one.
    """

    def __init__(
        self,
        chains: Chains,
        preconditioner: Preconditioner | None,
        step_size: float,
        target_acceptance: float,
        restarts_chains: bool,
    ) -> None:
        self.step_size, self._target_acceptance = step_size, target_acceptance
        self._chains, self._preconditioner = chains, preconditioner
        self._restarts_chains, self._trajectory_length = restarts_chains, 0.0
        self._min_step_count, self._max_step_count = 1, FIRST_MAX_LEAPFROG_STEPS

    def run_windows(self, draw_count: int) -> None:
        """Run `draw_count` transitions, and update the preconditioner after each window."""
        start = 0
        for fraction in _WINDOW_ENDS if self._preconditioner else ():
            if (end := round(fraction * draw_count)) - start >= _MIN_WINDOW_SIZE:
                self._update_geometry(self._adapt_step_size(end - start))
                start = end
        self._adapt_step_size(draw_count - start)

    def adapt_again(self, outputs: StepOutputs, draw_count: int) -> None:
        """Use a round that did not converge as one more window, then adapt the step size."""
        # Chains that have not mixed underestimate the posterior's width, and so the length.
        self._max_step_count = MAX_LEAPFROG_STEPS
        self._min_step_count = max(2 * self._min_step_count, FIRST_MAX_LEAPFROG_STEPS)
        if outputs["is_divergent"].any():
            self._target_acceptance = 1 - (1 - self._target_acceptance) / 3
        self._update_geometry(outputs)
        self._adapt_step_size(draw_count)

    def _adapt_step_size(self, draw_count: int) -> StepOutputs:
        """Run `draw_count` transitions, rescale the step size up to 40 times, and return outputs.

        The factor is at most e³, and shrinks each time the error changes sign (Kesten's rule).
        """
        sign_change_count, previous_error, blocks = 0, 0.0, []
        for size in map(len, np.array_split(range(draw_count), min(draw_count, 40))):
            blocks.append(self._chains.run_transitions(size, self.step_size, 1 + size // 10))
            error = float(blocks[-1]["acceptance"].mean() - self._target_acceptance)
            sign_change_count += error * previous_error < 0
            previous_error = error
            self.step_size *= float(np.exp(3 * error / (1 + sign_change_count)))
        self._update_step_count()
        return concatenate_outputs(blocks)

    def _update_geometry(self, outputs: StepOutputs) -> None:
        is_kept = np.full(outputs["log_density"].shape[1], True)
        if self._restarts_chains:
            recent = outputs["log_density"][len(outputs["log_density"]) // 2 :]
            means, best = recent.mean(axis=0), recent.mean(axis=0).argmax()
            is_kept = means >= means[best] - _MAX_LOG_DENSITY_GAP
            self._chains.copy_positions(np.where(is_kept, np.arange(len(is_kept)), best))
        if not self._preconditioner:
            return
        positions, gradients = (outputs[name][..., is_kept] for name in ("position", "gradient"))
        if geometry := self._preconditioner.estimate_geometry(positions, gradients):
            self._preconditioner.factor.assign(geometry.factor)
            self.step_size = 0.3 * geometry.min_scale
            # A quarter period along the widest direction gives an independent draw.
            self._trajectory_length = np.pi / 2 * geometry.max_scale
            self._update_step_count()

    def _update_step_count(self) -> None:
        if self._trajectory_length and self._preconditioner and self._preconditioner.adapts_length:
            step_count = math.ceil(self._trajectory_length / self.step_size)
            step_count = max(step_count, self._min_step_count)
            self._preconditioner.step_count.assign(min(step_count, self._max_step_count))
