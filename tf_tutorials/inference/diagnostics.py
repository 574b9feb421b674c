"""Convergence diagnostics for MCMC (Vehtari et al., 2021), computed by ArviZ."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats

MAX_RHAT = 1.02
MIN_ESS = 400
MIN_ACCEPTANCE = 0.1


class Diagnostics(NamedTuple):
    acceptance: float  # The mean acceptance probability, after burn-in.
    divergences: int
    rhat: np.ndarray  # For each quantity: rank-normalized split R-hat, 1 when the chains agree.
    ess: np.ndarray  # For each quantity: the bulk effective sample size, over all chains.
    problems: list[str]

    @property
    def converged(self) -> bool:
        return not self.problems

    def get_metrics(self, prefix: str) -> dict[str, float]:
        metrics = {
            "converged": self.converged,
            "acceptance": self.acceptance,
            "divergences": self.divergences,
            "max_rhat": float(self.rhat.max()),
            "min_ess": float(self.ess.min()),
        }
        return {f"{prefix}_{name}": value for name, value in metrics.items()}


def compute_diagnostics(
    values: np.ndarray, acceptance: np.ndarray, is_divergent: np.ndarray
) -> Diagnostics:
    """`values` is `[draws, quantities, chains]`; the other two are `[transitions, chains]`."""
    traces = np.ascontiguousarray(values.transpose(1, 2, 0))  # [quantities, chains, draws]
    if traces.shape[1] == 1:  # The halves of a single chain are treated as two chains.
        traces = traces[..., : traces.shape[2] // 2 * 2].reshape(len(traces), 2, -1)
    is_valid = np.ptp(traces, axis=2).all(axis=1) & np.isfinite(traces).all(axis=(1, 2))
    # Both are undefined for a constant or non-finite chain, which gets the worst values.
    rhat, ess = np.full(len(traces), np.inf), np.zeros(len(traces))
    if is_valid.any():
        chunks = np.array_split(traces[is_valid], min(int(is_valid.sum()), 16))
        with ThreadPoolExecutor(os.process_cpu_count()) as executor:  # Ranking releases the GIL.
            statistics = list(executor.map(_compute_rhat_and_ess, chunks))
        rhat[is_valid], ess[is_valid] = np.hstack(statistics)

    min_acceptance, divergence_count = float(acceptance.mean(axis=0).min()), int(is_divergent.sum())
    problems = []
    if min_acceptance < MIN_ACCEPTANCE:
        problems.append(f"a chain is stuck (its acceptance rate is {min_acceptance:.1%})")
    if divergence_count:
        problems.append(f"{divergence_count:,} of {is_divergent.size:,} transitions diverged")
    if rhat.max() > MAX_RHAT:
        problems.append(f"R-hat is {rhat.max():.4f}, above {MAX_RHAT}")
    if ess.min() < MIN_ESS:
        problems.append(f"the effective sample size is {ess.min():.0f}, below {MIN_ESS}")
    return Diagnostics(float(acceptance.mean()), divergence_count, rhat, ess, problems)


def _compute_rhat_and_ess(traces: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        rhat = np.nan_to_num(array_stats.rhat(traces), nan=np.inf, posinf=np.inf)
        return np.stack([rhat, np.nan_to_num(array_stats.ess(traces))])
