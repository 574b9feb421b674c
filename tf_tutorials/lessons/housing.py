"""Plain, ridge and lasso regression: predict house prices from a dozen columns.

Ridge adds a smooth penalty to the loss, and the tape differentiates it with the rest. Lasso's
penalty is not differentiable at zero, around which gradient steps would oscillate. So it is applied
after each step by soft thresholding, which gives exact zeros (proximal gradient descent).

This is the exercise that ends the workshop notebook "6. Classification, Regression".
"""

import numpy as np
import tensorflow as tf

from tf_tutorials.analysis.penalty_paths import compute_penalty_paths
from tf_tutorials.configs import Housing as Config
from tf_tutorials.data import Dataset, builtin
from tf_tutorials.lessons.linear import compute_mean_squared_error
from tf_tutorials.plots import regression
from tf_tutorials.plots.curves import plot_training_curves
from tf_tutorials.runs.result import Result
from tf_tutorials.runs.run import Run
from tf_tutorials.training import (
    SGD,
    EpochLoop,
    LossFn,
    Metrics,
    Model,
    Optimizer,
    adapt_components,
    evaluate_model,
    get_trainable_variables,
    prepare_data,
    sample_variables,
)
from tf_tutorials.training.hyperparameters import (
    derive_housing_settings,
)
from tf_tutorials.training.validation import validate_plain_sgd

MAX_BLOCK_SIZE = 100  # Epochs in one pass of the outer loop. On Boston, an epoch is one small step.


def load_data(config: Config) -> Dataset:
    return builtin.load_boston(original=config.preset == "original")


class Regression(tf.Module):
    """ŷ = xw + b, with one initial value for every weight."""

    def __init__(self, feature_count: int, initial_value: float) -> None:
        super().__init__()
        initial_weights = np.full((feature_count, 1), initial_value, np.float32)
        self.weights = tf.Variable(initial_weights, name="weights")
        self.bias = tf.Variable(np.full(1, initial_value, np.float32), name="bias")

    def __call__(self, features: tf.Tensor) -> tf.Tensor:
        return features @ self.weights + self.bias  # [batch, 1]


def get_penalized_variables(model: Model, config: Config) -> list[tf.Variable]:
    """Return the weight matrices. Shrinking the bias too would shift every prediction."""
    variables = get_trainable_variables(model)
    return [each for each in variables if len(each.shape) > 1 or config.penalise_bias]


def compute_ridge_penalty(weights: list[tf.Variable], strength: float) -> tf.Tensor:
    """strength × ½ Σ w². The half is in `l2_loss`, as it was in TF1's `l2_regularizer`."""
    return strength * sum([tf.nn.l2_loss(matrix) for matrix in weights])


def compute_lasso_penalty(weights: list[tf.Variable], strength: float) -> tf.Tensor:
    """strength × Σ |w|"""
    return strength * sum([tf.reduce_sum(tf.abs(matrix)) for matrix in weights])


def apply_soft_threshold(weights: tf.Tensor, threshold: tf.Tensor) -> tf.Tensor:
    """Move each weight towards zero by `threshold`, without crossing zero."""
    return tf.sign(weights) * tf.maximum(tf.abs(weights) - threshold, 0)


def step(
    model: Model,
    optimizer: Optimizer,
    features: tf.Tensor,
    targets: tf.Tensor,
    loss: LossFn = compute_mean_squared_error,
    config: Config = Config(),  # noqa: B008 (frozen)
) -> Metrics:
    """Update the weights once. The returned loss includes the penalty."""
    # For a custom or Keras model, this passes training=True and adds its regularizers to the loss.
    model, optimizer, loss = adapt_components(model, optimizer, loss)
    with tf.GradientTape() as tape:
        with tf.name_scope("model"):
            predictions = model(features)
        weights = get_penalized_variables(model, config)
        with tf.name_scope("loss"):
            loss_value = loss(targets, predictions)
            if config.penalty == "ridge":
                loss_value += compute_ridge_penalty(weights, config.strength)
    with tf.name_scope("gradients"):
        gradients = tape.gradient(loss_value, model.trainable_variables)
    if config.penalty == "lasso":
        with tf.name_scope("lasso"):
            loss_value += compute_lasso_penalty(weights, config.strength)
            threshold = tf.cast(optimizer.learning_rate, tf.float32) * config.strength
    with tf.name_scope("optimizer"):
        optimizer.apply_gradients(zip(gradients, model.trainable_variables, strict=True))
        if config.penalty == "lasso":
            for matrix in weights:
                matrix.assign(apply_soft_threshold(matrix, threshold))
    return {"loss": loss_value}


def train(
    config: Config | None = None,
    data: Dataset | None = None,
    *,
    model: Model | None = None,
    loss: LossFn | None = None,
    optimizer: Optimizer | None = None,
) -> Result:
    """Train on `data`, or on the Boston table."""
    config, data = prepare_data(Config.resolve(config), data, load_data, derive_housing_settings)
    if config.penalty == "lasso" and optimizer:
        validate_plain_sgd(optimizer)
    with Run(config, data, model=model, loss=loss, optimizer=optimizer) as run:
        model = model or Regression(data.feature_count, config.start_scale)
        loss = loss or compute_mean_squared_error
        optimizer = optimizer or SGD(config.learning_rate)
        run.track_checkpoint(tf.train.Checkpoint(model=model, optimizer=optimizer))

        # AutoGraph converts Python's `if` and `for` on tensors. It takes longer than this training,
        # so it is on only if the user replaced a component, which may need it.
        @tf.function(autograph=bool(run.replaced))
        def train_step(features: tf.Tensor, targets: tf.Tensor) -> Metrics:
            return step(model, optimizer, features, targets, loss, config)

        scalar, vector = tf.TensorSpec([], tf.int64), tf.TensorSpec([None], tf.float32)

        @tf.function(input_signature=[scalar, vector, vector])
        def write_scalars(
            first_epoch: tf.Tensor, loss: tf.Tensor, learning_rate: tf.Tensor
        ) -> None:
            for index in tf.range(len(loss), dtype=tf.int64):
                epoch = first_epoch + index
                with tf.name_scope(""):  # Otherwise the loop's scope, "while/", prefixes each tag.
                    tf.summary.scalar("loss", loss[index], step=epoch)
                    tf.summary.scalar("learning_rate", learning_rate[index], step=epoch)

        loop = EpochLoop(train_step, optimizer, config, data, run.rng, run.history)
        run.write_graph(train_step, loop.signature)
        run.trace(write_scalars)
        block_size = min(config.evaluation_interval, MAX_BLOCK_SIZE)
        for epochs in run.iterate_blocks(block_size):
            write_scalars(epochs[0], **loop.run_epochs(epochs))
            epoch = epochs[-1]
            if config.is_evaluation_epoch(epoch, block_size):
                for name, value in run.validate(model, loss, epoch).items():
                    tf.summary.scalar(name, value, step=epoch)
            if config.is_histogram_epoch(epoch, block_size):
                for name, values in sample_variables(model).items():
                    tf.summary.histogram(name, values, step=epoch)

        scores, predictions = evaluate_model(model, data)
        weights = get_penalized_variables(model, config)
        scores["zero_weights"] = sum(int(np.sum(matrix.numpy() == 0)) for matrix in weights)
        figures = {
            "curves": plot_training_curves(run.history),
            "predicted": regression.plot_predictions(data, predictions),
        }
        if isinstance(model, Regression):
            paths = compute_penalty_paths(data, model.weights.numpy(), config)
            figures["penalty"] = regression.plot_penalty_paths(paths)
        return run.finish(model, scores, figures)
