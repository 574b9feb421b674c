"""Worked answers for 04_housing.ipynb. Paste one over its cell, and run the check below it."""

import numpy as np
import tensorflow as tf


# %% Exercise 1
# The gradient is (2/n) Xᵀ(Xw − y) + λw, which is zero where (XᵀX + (nλ/2) I) w = Xᵀy. So
# scikit-learn's `alpha` is our nλ/2.
def solve_ridge(features, targets, strength):
    row_count, feature_count = features.shape
    matrix = features.T @ features + row_count * strength / 2 * np.eye(feature_count)
    return np.linalg.solve(matrix, features.T @ (targets - targets.mean()))


# %% Exercise 2
# The gradient is −0.9 for a price above the prediction, and 0.1 for one below. Its mean is zero
# when 90% of the prices are below. This is the pinball, or quantile, loss.
def compute_quantile_loss(targets, predictions):
    error = targets - predictions
    return tf.reduce_mean(tf.maximum(0.9 * error, -0.1 * error))


# %% Exercise 3
# `None` accepts any batch size, and the scalar spec converts each Python float to a tensor.
def create_ridge_step(weights):
    signature = [tf.TensorSpec([None, 12]), tf.TensorSpec([None, 1]), tf.TensorSpec([])]

    @tf.function(input_signature=signature)
    def train_step(features, targets, strength):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(features @ weights - targets))
            loss += strength * tf.nn.l2_loss(weights)
        weights.assign_sub(0.01 * tape.gradient(loss, weights))
        return loss

    return train_step


# %% Exercise 4
# The relations with RM and LSTAT are visibly curved. Squaring all twelve columns overfits: the
# training error falls further, and the validation error rises above that with no new features.
def append_features(features):
    columns = features[:, [5, 11]]  # RM and LSTAT
    return np.concatenate([features, columns**2], axis=1)
