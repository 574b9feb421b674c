"""A Bayesian neural network: a distribution over the curves that could explain the points.

First the usual fit, by maximum likelihood. Then the weights get a prior, and their posterior is
sampled in two ways: by Hamiltonian Monte Carlo (HMC), which is asymptotically exact, and by
variational inference (VI), which is fast and approximate. Both are in `tf_tutorials.inference`,
and use nothing of the network but its log-density.

Answers Homework 8 of Weiwei Pan's AM 207 (Harvard, 2021), which gave the network in autograd.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
import tensorflow as tf

from tf_tutorials.analysis import posterior_predictive as predictive
from tf_tutorials.configs import Bayesian as Config
from tf_tutorials.data import Dataset, builtin
from tf_tutorials.inference import hmc, vi
from tf_tutorials.inference.density import LogDensity
from tf_tutorials.plots.posterior import plot_posterior
from tf_tutorials.runs import summaries
from tf_tutorials.runs.result import Result
from tf_tutorials.runs.stages import StagedRun
from tf_tutorials.training import Adam, Metrics, Optimizer, evaluate_model, prepare_data
from tf_tutorials.training.devices import select_inference_mode
from tf_tutorials.training.hyperparameters import derive_bayesian_settings, derive_noise_sd
from tf_tutorials.training.layouts import apply_copies_last, prefers_copies_last
from tf_tutorials.training.loop import CompiledLoop
from tf_tutorials.training.models import sample_values
from tf_tutorials.training.restarts import Fit, select_best_restart

BLOCK_SIZE = 100  # Steps. Adam oscillates, so the fit keeps the best weights of the last block.


def load_data(config: Config) -> Dataset:
    fallback = builtin.load_course_points_fallback
    return builtin.load_with_fallback(config, builtin.load_course_points, fallback)


class Network:
    """A network as a function of one flat vector of weights, for many such vectors at once."""

    def __init__(
        self, input_count: int, width: int = 5, depth: int = 1, activation: str | Callable = "relu"
    ) -> None:
        self.layers = list(pairwise([input_count, *[width] * depth, 1]))
        self.split_sizes = [size for ins, outs in self.layers for size in (outs * ins, outs)]
        self.size = sum(self.split_sizes)
        self.activation = activation if callable(activation) else getattr(tf.nn, activation)

    def __call__(self, weights: tf.Tensor, features: tf.Tensor) -> tf.Tensor:
        """[size, copies] and [points, inputs] → [points, copies]."""
        parts = tf.split(weights, self.split_sizes)
        units = tf.cast(tf.transpose(features), weights.dtype)  # [inputs, points]
        if prefers_copies_last(weights, features):  # The same result, faster on a few points.
            return apply_copies_last(parts, units, self.activation)
        for layer, (ins, outs) in enumerate(self.layers):
            matrix = tf.reshape(tf.transpose(parts[2 * layer]), [-1, outs, ins])
            bias = tf.transpose(parts[2 * layer + 1])[..., None]
            units = matrix @ (self.activation(units) if layer else units) + bias
        return tf.transpose(units[:, 0])  # From [copies, 1, points].


def compute_fit_loss(
    targets: tf.Tensor, predictions: tf.Tensor, weights: tf.Tensor, strength: float
) -> tf.Tensor:
    """The sum of squared errors or, as in the original, their mean plus strength × ‖weights‖."""
    squared_errors = tf.square(predictions - targets)
    if strength:
        return tf.reduce_mean(squared_errors, axis=0) + strength * tf.norm(weights, axis=0)
    return tf.reduce_sum(squared_errors, axis=0)


def step(
    network: Network,
    weights: tf.Variable,
    optimizer: Optimizer,
    features: tf.Tensor,
    targets: tf.Tensor,
    strength: float = 0.0,
) -> Metrics:
    """Update every restart once. The returned values are from before the update."""
    with tf.GradientTape() as tape:
        with tf.name_scope("model"):
            old_weights = tf.identity(weights)
            predictions = network(old_weights, features)
        with tf.name_scope("loss"):
            loss = compute_fit_loss(targets, predictions, old_weights, strength)  # [restarts]
    with tf.name_scope("gradients"):
        gradient = tape.gradient(loss, weights)
        gradient_norm = tf.norm(gradient, axis=0)
    with tf.name_scope("optimizer"):
        optimizer.apply_gradients([(gradient, weights)])
    return {"loss": loss, "gradient_norm": gradient_norm, "weights": old_weights}


def fit_network(network: Network, config: Config, data: Dataset) -> Fit:
    """Fit several restarts side by side by maximum likelihood, and return the best."""
    # float64 and the legacy generator, as in the original, so that its values are reproduced.
    initial_weights = np.random.RandomState(config.seed).normal(
        size=(config.restarts, network.size)
    )
    weights, optimizer = tf.Variable(initial_weights.T), Adam(config.learning_rate)
    optimizer.build([weights])
    batch = [tf.constant(x, tf.float64) for x in (data.train.features, data.train.targets)]

    @tf.function(autograph=False)  # AutoGraph would take as long as the fit.
    def train_step(features: tf.Tensor, targets: tf.Tensor) -> Metrics:
        return step(network, weights, optimizer, features, targets, config.strength)

    if not config.eager:
        summaries.write_graph(train_step.get_concrete_function(*batch))
    loop = CompiledLoop(lambda: train_step(*batch), [], select_inference_mode(config.eager))
    blocks = []
    for end_step in reversed(range(config.epochs, 0, -BLOCK_SIZE)):  # The last block is whole.
        blocks.append(loop.run_steps(min(end_step, BLOCK_SIZE)))
        last_weights = blocks[-1].pop("weights")
    fit = select_best_restart(blocks, last_weights, config.learning_rate)
    for epoch in range(0, config.epochs, math.ceil(config.epochs / 150)):  # At most 150 points.
        tf.summary.scalar("loss", fit.losses[epoch], step=epoch)
        tf.summary.scalar("gradient_norm", fit.gradient_norms[epoch], step=epoch)
    return fit


def compute_normal_log_density(values: tf.Tensor, sd: float) -> tf.Tensor:
    """The log-density of independent N(0, sd²) values, summed over the first axis."""
    constant = values.shape[0] * np.log(sd * np.sqrt(2 * np.pi)).item()
    return -0.5 / sd**2 * tf.reduce_sum(tf.square(values), axis=0) - constant


def create_log_joint(network: Network, config: Config, data: Dataset) -> LogDensity:
    """Return log p(weights) + log p(targets | weights): the log-posterior, up to a constant."""

    def compute_log_joint(weights: tf.Tensor) -> tf.Tensor:
        residuals = network(weights, data.train.features) - data.train.targets
        log_prior = compute_normal_log_density(weights, config.prior_sd)
        return log_prior + compute_normal_log_density(
            residuals, config.noise_sd / data.target.scale
        )

    return compute_log_joint


def train(config: Config | None = None, data: Dataset | None = None) -> Result:
    """Fit, sample and approximate, on `data` or on the course's twelve points."""
    config, data = prepare_data(Config.resolve(config), data, load_data, derive_bayesian_settings)
    with StagedRun(config, data) as run:
        run.track_checkpoint(tf.train.Checkpoint())  # Each finished stage's result is added to it.
        network = Network(data.feature_count, config.width, config.depth, config.activation)
        fit = run.run_stage("fit", Fit, partial(fit_network, network, config, data))
        residuals = network(fit.weights, data.train.features) - data.train.targets
        squared_error = float(np.sum(np.square(residuals)))
        config = derive_noise_sd(config, data, squared_error, network.size)
        log_density, start = create_log_joint(network, config, data), fit.weights.astype(np.float32)

        # Swapping two hidden units changes the weights but not the function. So the chains need
        # not agree on the weights, and convergence is assessed on their predictions.
        inputs = predictive.get_diagnostic_inputs(data)
        watch = partial(predictive.predict_with_samples, network, features=inputs)
        # A mass matrix rescales the weights. The course's points converge without one.
        options = config.get_hmc_options() | {"adapt_mass": data.is_custom}
        starts = np.tile(start, config.chains)
        sample = partial(hmc.sample, log_density, starts, watch=watch, seed=run.rng, **options)
        samples = run.run_stage("hmc", hmc.Samples, sample)
        fit_vi = partial(vi.fit, log_density, start, seed=run.rng, **config.get_vi_options())
        approximation = run.run_stage("vi", vi.MeanField, fit_vi)

        noise_sd = config.noise_sd / data.target.scale
        model = predictive.PosteriorPredictive(network, samples.positions, noise_sd, run.rng)
        draws = {"hmc": predictive.flatten_chains(samples.positions)}
        draws["vi"] = approximation.sample(4000, run.rng)
        for method, weights in draws.items():
            tf.summary.histogram(f"{method}_weights", sample_values(weights), step=0)
        summaries.write_curve("elbo", approximation.trace)
        summaries.write_curve("hmc_log_density", samples.log_density.mean(axis=1))
        metrics = {
            "mle_loss": squared_error * data.target.scale**2,
            **samples.diagnostics.get_metrics("hmc"),
            "hmc_step_size": samples.step_size,
            "hmc_seconds": run.stage_seconds["hmc"],
            "vi_converged": approximation.converged,
            "vi_elbo": approximation.elbo,
            "vi_seconds": run.stage_seconds["vi"],
            **evaluate_model(model, data).scores,
        }
        summary = predictive.summarize_posterior(
            network, data, fit, samples, approximation, draws, config.noise_sd, run.rng
        )
        run.write_table("predictive.csv", summary.quantiles)
        figures = plot_posterior(summary)
        return run.finish(config, model, metrics, figures, fit.to_frame())
