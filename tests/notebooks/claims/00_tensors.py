"""The statements in the prose of 00_tensors.ipynb."""

assert (predictions - targets).shape == (3, 3)
assert not isinstance(weight, tf.Variable)
assert np.isclose(positions[-1], 3 - 3 * 0.6**10)
assert compute_mean_square.experimental_get_tracing_count() == 1
assert traced_graph.get_operations()[0].type == "Placeholder"
