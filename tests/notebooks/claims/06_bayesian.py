"""The claims of 06_bayesian.ipynb that also hold for the fallback data set."""

assignment, defaults = original_result.config, result.config
assert (assignment.draws, assignment.leapfrog_steps, assignment.step_size) == (10_000, 50, 0.001)
assert assignment.draws * (1 - assignment.burn_in) / assignment.thinning == 4500
assert (assignment.epochs, defaults.vi_steps) == (15_000, 50_000)
assert (defaults.chains, defaults.leapfrog_steps) == (16, 8000)
assert defaults.draws * defaults.leapfrog_steps == 12_000_000
assert round(np.ptp(stats.norm.interval(0.9, scale=defaults.noise_sd)), 2) == 1.64
assert np.allclose(optimum, [-0.5625, 0.5491], atol=1e-4)
assert np.allclose(gaussians["vi.fit"], optimum, atol=0.01)
assert np.allclose([q_mean, np.exp(q_log_sd)], optimum, atol=0.02)
assert round(rows["assignment"][-1], 2) == 0.17
assert rows["quadrature"][-1] < 0.03
assert optimum[1] < posterior_sd
assert scaling["adapted HMC step size"].idxmax() == 0
