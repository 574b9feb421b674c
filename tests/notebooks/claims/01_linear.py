"""The statements in the prose of 01_linear.ipynb."""

assert np.allclose([line.weight[0, 0], line.bias[0]], [0.4, 0.2])
assert np.allclose(eager_line.weight, graph_line.weight)
assert (result.config.epochs, result.config.learning_rate, len(x)) == (50, 0.005, 51)

epoch_losses = result.history["loss"].to_numpy()
assert epoch_losses[0] - epoch_losses[4] > 0.95 * (epoch_losses[0] - epoch_losses[-1])
assert round(epoch_losses[-1], 2) == 0.01
fitted = np.array([result.metrics["weight"], result.metrics["bias"]])
distance = np.linalg.norm(fitted - least_squares)
assert all(distance < np.linalg.norm(each - [0.5, 0.1]) for each in (fitted, least_squares))

assert seed_results["seed_0"].metrics == result.metrics
assert 0.01 < np.ptp([run.metrics["weight"] for run in seed_results.values()]) < 0.1
standard_errors = 0.1 / np.sqrt([np.sum(x**2), len(x)])
assert standard_errors.round(3).tolist() == [0.012, 0.014]
assert (np.abs(np.array([0.5021, 0.1198]) - [0.5, 0.1]) < 2 * standard_errors).all()

rents = tf_tutorials.load(custom_result.run_dir).predict(new_apartments.assign(area=50)).to_numpy()
assert round((rents[0] - rents[1]).item()) == 68
assert len(custom_result.data.train) == 160
