"""The claims of 04_housing.ipynb."""

assert table["TAX"].std() > 1000 * table["NOX"].std()
assert (unpenalized.config.epochs, unpenalized.config.learning_rate) == (1000, 0.01)
assert abs(original_result.metrics["train_mse"] - 22.0674) < 5e-4
assert abs(original_result.metrics["test_mse"] - 22.3642) < 5e-4
assert round(unpenalized.metrics["test_r2"], 2) == 0.75
assert (lasso.metrics["zero_weights"], ridge.metrics["zero_weights"]) == (4, 0)
assert metrics_table["train_mse"].is_monotonic_increasing
assert 0 < metrics_table["validation_mse"][0.01] - metrics_table["validation_mse"].min() < 1
assert [timing["traces"] for timing in timings.values()] == [0, 20, 1, 1]
assert unpenalized.metrics["test_mse"] <= original_result.metrics["test_mse"]
assert all(1 < table[name].max() < 100.01 for name in ("AGE", "ZN", "INDUS", "LSTAT"))  # Percent.
