"""How the run times of HMC and VI scale with the network's width and the number of points.

`python -m benchmarks.scaling` prints a Markdown table. The times include compilation.
"""

import time
from dataclasses import replace

import numpy as np

from benchmarks import harness
from tf_tutorials import data

bayesian, course_points = harness.import_lesson("bayesian"), data.load_course_points_fallback()
print("| width | points | weights | HMC, seconds | VI, seconds |\n" + "| --- " * 5 + "|")
for width, point_count in [(5, 12), (50, 12), (500, 12), (5, 120), (5, 1200), (50, 1200)]:
    network = bayesian.Network(1, width)
    dataset = replace(course_points, train=course_points.train[np.arange(point_count) % 12])
    log_density = bayesian.create_log_joint(network, bayesian.Config(), dataset)
    initial_weights = np.random.default_rng(0).normal(0, 0.1, (network.size, 1)).astype(np.float32)
    timestamps = [time.perf_counter()]
    # HMC takes the original's 500,000 gradients, and VI 10,000 steps of 16 draws.
    settings = {"draws": 10_000, "leapfrog_steps": 50, "step_size": 1e-4, "adapt": False}
    bayesian.hmc.sample(log_density, initial_weights, watch=lambda draws: draws[:, :1], **settings)
    timestamps.append(time.perf_counter())
    bayesian.vi.fit(log_density, initial_weights, steps=10_000)
    hmc_seconds, vi_seconds = np.diff([*timestamps, time.perf_counter()])
    sizes = f"{width} | {point_count:,} | {network.size:,}"
    print(f"| {sizes} | {hmc_seconds:.2f} | {vi_seconds:.2f} |", flush=True)
