"""Timings against baselines: `python -m benchmarks --help`. docs/performance.md has the results."""
