"""Worked answers for 01_linear.ipynb. Paste one over its cell, and run the check below it."""

import numpy as np
import tensorflow as tf


# %% Exercise 1
# With the error e = wx + b − y, the loss is the mean of e². By the chain rule each derivative is
# the mean of 2e times the derivative of e, which is x for the weight and 1 for the bias.
def compute_gradients(w, b, x, y):
    error = w * x + b - y
    return 2 * np.mean(error * x), 2 * np.mean(error)


# %% Exercise 2
# Only the loss is computed under the tape. assign_sub changes the variable itself, whereas
# `variable = variable - ...` would only rebind the loop's name.
def take_step(model, features, targets, learning_rate):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(features) - targets))
    gradients = tape.gradient(loss, model.trainable_variables)
    for variable, gradient in zip(model.trainable_variables, gradients, strict=True):
        variable.assign_sub(learning_rate * gradient)
    return loss


# %% Exercise 3
# The tf.function is created once. It traces twice, because the last batch has a different shape.
def train_model(model, features, targets, batch_size, epoch_count):
    compiled_step = tf.function(take_step)
    epoch_losses = []
    for _ in range(epoch_count):
        batch_losses = []
        for start in range(0, len(features), batch_size):
            rows = slice(start, start + batch_size)
            batch_losses.append(compiled_step(model, features[rows], targets[rows], 0.05))
        epoch_losses.append(np.mean(batch_losses))
    return epoch_losses


# %% Exercise 4
# The outliers are high and on the right, so the squared error makes the line steeper. The gradient
# of the absolute error is ±1 at any distance, so the other 48 points dominate the three outliers.
def compute_robust_loss(targets, predictions):
    return tf.reduce_mean(tf.abs(predictions - targets))


# %% Exercise 5
# The module tracks the third variable, and the tape differentiates it with the others.
# The model is quadratic in x but linear in its parameters, so the loss is still convex.
class Parabola(tf.Module):
    def __init__(self):
        super().__init__()
        self.curvature = tf.Variable(0.0, name="curvature")
        self.weight = tf.Variable(0.0, name="weight")
        self.bias = tf.Variable(0.0, name="bias")

    def __call__(self, features):
        return self.curvature * features**2 + self.weight * features + self.bias
