"""The claims of 07_convnet.ipynb that also hold for the fallback data set."""

layers = [getattr(result.model, name) for name in ("conv1", "conv2", "dense", "output")]
parameter_counts = [np.prod(each.weights.shape) + each.bias.shape[0] for each in layers]
assert parameter_counts == [416, 12_832, 65_664, 1290]
assert convnet.Config().epochs == 5
smoothed_logits = tf.math.log([[0.91] + 9 * [0.01]])
assert round(float(convnet.compute_smoothed_cross_entropy([0], smoothed_logits)), 2) == 0.5
assert np.array_equal(new_model(image), result.model(image))
