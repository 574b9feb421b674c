"""The claims of 03_softmax.ipynb that also hold for the fallback data set."""

defaults = softmax.Config()
assert (defaults.epochs, defaults.batch_size, defaults.learning_rate) == (25, 100, 0.01)
assert round(float(result.batch_losses[0]), 3) == 2.303
assert sum(np.prod(variable.shape) for variable in result.model.trainable_variables) == 7850
assert np.isnan(losses[-1]["log of the softmax"])
assert np.isfinite(losses[-1]["from the logits"])
