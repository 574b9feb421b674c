"""Linear regression: fit a line to noisy points, one point at a time.

A whole TensorFlow 2 program. Variables live in a `tf.Module`. A `tf.GradientTape` records the loss
so that it can be differentiated. `tf.function` traces the step into a graph, whose inputs are the
function's arguments: they replace placeholders, and the call replaces `session.run`. Every other
lesson has the same parts in the same order.

Ported from "1. Linear Regression" (2016), which follows Sungjoon Choi's Tensorflow-101.
"""

import numpy as np
import tensorflow as tf

from tf_tutorials.analysis.linear_parameters import unscale_parameters
from tf_tutorials.configs import Linear as Config
from tf_tutorials.data import Dataset, builtin
from tf_tutorials.plots import regression
from tf_tutorials.plots.curves import plot_training_curves
from tf_tutorials.runs.result import Result
from tf_tutorials.runs.run import Run
from tf_tutorials.training import (
    SGD,
    LossFn,
    Metrics,
    Model,
    Optimizer,
    adapt_components,
    compute_predictions,
    evaluate_model,
    prepare_data,
    sample_variables,
)
from tf_tutorials.training.batches import Batches
from tf_tutorials.training.devices import select_mode
from tf_tutorials.training.evaluation import compute_training_loss
from tf_tutorials.training.hyperparameters import (
    derive_least_squares_settings,
)


def load_data(config: Config) -> Dataset:
    return builtin.generate_line(config.seed)


class Line(tf.Module):
    """ŷ = xw + b"""

    def __init__(self, feature_count: int, initial_scale: float, rng: np.random.Generator) -> None:
        super().__init__()
        initial_values = rng.normal(0, initial_scale, feature_count + 1).astype(np.float32)
        self.weights = tf.Variable(initial_values[:-1, None], name="weights")  # [features, 1]
        self.bias = tf.Variable(initial_values[-1:], name="bias")

    def __call__(self, features: tf.Tensor) -> tf.Tensor:
        return features @ self.weights + self.bias  # [batch, 1]


def compute_mean_squared_error(targets: tf.Tensor, predictions: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.square(predictions - targets))


def step(
    model: Model,
    optimizer: Optimizer,
    features: tf.Tensor,
    targets: tf.Tensor,
    loss: LossFn = compute_mean_squared_error,
) -> Metrics:
    """Update the weights once. The name scopes are the nodes of TensorBoard's Graphs page."""
    # For a custom or Keras model, this passes training=True and adds its regularizers to the loss.
    model, optimizer, loss = adapt_components(model, optimizer, loss)
    with tf.GradientTape() as tape:
        with tf.name_scope("model"):
            predictions = model(features)
        with tf.name_scope("loss"):
            loss_value = loss(targets, predictions)
    with tf.name_scope("gradients"):
        gradients = tape.gradient(loss_value, model.trainable_variables)
    with tf.name_scope("optimizer"):
        optimizer.apply_gradients(zip(gradients, model.trainable_variables, strict=True))
    return {"loss": loss_value}


def train(
    config: Config | None = None,
    data: Dataset | None = None,
    *,
    model: Model | None = None,
    loss: LossFn | None = None,
    optimizer: Optimizer | None = None,
) -> Result:
    """Train on `data`, or on 51 generated points."""
    config, data = prepare_data(
        Config.resolve(config), data, load_data, derive_least_squares_settings
    )
    # Run enters `tf.summary.create_file_writer(directory).as_default()`, for tf.summary below.
    with Run(config, data, model=model, loss=loss, optimizer=optimizer) as run:
        model = model or Line(data.feature_count, config.start_scale, run.rng)
        loss = loss or compute_mean_squared_error
        optimizer = optimizer or SGD(config.learning_rate)
        # A tf.train.CheckpointManager saves this every few seconds, and restores it to resume.
        run.track_checkpoint(tf.train.Checkpoint(model=model, optimizer=optimizer))

        @tf.function
        def train_step(features: tf.Tensor, targets: tf.Tensor) -> Metrics:
            return step(model, optimizer, features, targets, loss)

        # jit_compile=True compiles the graph with XLA, which repays its time over many steps.
        # It cannot compile every operation that a custom model or loss may use.
        @tf.function(jit_compile=select_mode(config, data) == "xla" and not run.replaced)
        def train_steps(features: tf.Tensor, targets: tf.Tensor) -> Metrics:
            """Take a step on each batch of `[steps, batch, ...]`, in one call."""
            losses = tf.TensorArray(tf.float32, size=len(features))
            learning_rates = tf.TensorArray(tf.float32, size=len(features))
            for index in tf.range(len(features)):  # A loop over a tensor runs inside the graph.
                learning_rates = learning_rates.write(index, float(optimizer.learning_rate))
                losses = losses.write(index, train_step(features[index], targets[index])["loss"])
            return {"loss": losses.stack(), "learning_rate": learning_rates.stack()}

        batches = Batches(data.train, config, run.rng, run.history.step_count)
        # Trace the graphs now, for each batch shape. Otherwise the first call would trace them.
        run.trace(train_step, *batches.get_signatures())
        run.trace(train_steps, *batches.get_stack_signatures())
        run.write_graph(train_step, batches.get_signatures()[0])
        for epoch in run.iterate_epochs():
            for features, targets in batches.iterate_stacks(epoch):
                run.history.append(train_steps(features, targets))
            metrics = run.history.get_epoch_metrics(epoch)
            if config.is_evaluation_epoch(epoch):
                metrics |= run.validate(model, loss, epoch)
            for name, value in metrics.items():
                tf.summary.scalar(name, value, step=epoch)
            if config.is_histogram_epoch(epoch):
                for name, values in sample_variables(model).items():
                    tf.summary.histogram(name, values, step=epoch)

        scores, predictions = evaluate_model(model, data)
        scores = {"train_loss": scores.pop("train_mse"), **scores}
        if "loss" in run.replaced:
            scores["train_loss"] = compute_training_loss(model, loss, config, data)
        figures = {"curves": plot_training_curves(run.history)}
        if data.feature_count == 1:
            fit = compute_predictions(model, data, data.train)
            figures["fit"] = regression.plot_fitted_line(data, fit)
        else:
            figures["predicted"] = regression.plot_predictions(data, predictions)
        parameters = (
            unscale_parameters(data, model.weights, model.bias) if isinstance(model, Line) else {}
        )
        return run.finish(model, {**parameters, **scores}, figures)
