"""The claims of 05_sentiment.ipynb. The fallback data set has the same word counts."""

assert scores["tfidf"]["superb"] > scores["tfidf"]["film"]
*unfitted_probabilities, fitted_probabilities = probabilities.values()
assert np.allclose(unfitted_probabilities, 0.5, atol=0.01)
assert np.allclose(fitted_probabilities, [1, 0, 0, 1], atol=0.05)
assert np.prod(result.model.hidden_weights.shape) > 1_000_000
assert result.metrics["train_accuracy"] == 1
assert abs(result.metrics["test_accuracy"] - 0.92) <= 0.015
assert round(result.metrics["test_standard_error"], 2) == 0.02
assert abs(result.metrics["cv_accuracy"] - 0.87) < 0.01
assert abs(result.metrics["cv_accuracy"] - result.metrics["cv_logistic_regression"]) < 0.015
ordered_run, shuffled_run = runs.values()
assert ordered_run.metrics["test_accuracy"] == 0.5 < shuffled_run.metrics["test_accuracy"]
assert ordered_run.metrics["train_loss"] < shuffled_run.metrics["train_loss"]
assert ordered_run.batch_losses[-1] < shuffled_run.batch_losses[-1]
