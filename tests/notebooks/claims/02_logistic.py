"""The statements in the prose of 02_logistic.ipynb."""

assert (len(iris.train), len(iris.test)) == (100, 50)
assert epoch < 699 and loss < previous_loss  # The plain loop stops early, while the loss falls.

assert (len(result.history), result.config.tolerance) == (700, 0.0001)
early_model = logistic.train(logistic.Config(epochs=50), iris).model
early_predictions = np.argmax(early_model(features), axis=1)
assert abs(np.mean(early_predictions == labels) - 2 / 3) < 0.05
assert (early_predictions == labels)[labels != 1].all()

test_predictions = np.argmax(result.model(iris.test.features), axis=1)
is_wrong = test_predictions != iris.test.labels
assert iris.test.labels[is_wrong].tolist() == [1] * 5
assert test_predictions[is_wrong].tolist() == [2] * 5
assert outputs.to_numpy()[labels == 1, 1].mean() < 0.5

assert np.isclose(original_result.metrics["train_accuracy"], 0.909091)
assert original_result.metrics["test_accuracy"] == 0.9
assert abs(original_result.metrics["train_loss"] - 14.8994) < 0.1
assert original_result.metrics["train_loss"] < fixed_result.metrics["train_loss"]
assert len(original_result.data.train) == 99
assert (len(losses), empty_windows) == (70, list(range(50)))
assert wines.shape == (178, 14)
