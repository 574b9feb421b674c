"""Bayesian inference for any log-density: `hmc.sample` and `vi.fit`.

A log-density takes positions `[dimensions, copies]` and returns one value for each copy, up to a
constant. The copies (chains, or draws) are the last axis, so that SIMD instructions process them
in parallel. `x, y = tf.unstack(position)` separates the dimensions.
"""
