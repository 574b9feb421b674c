"""Worked answers for 00_tensors.ipynb. Paste one over its cell, and run the check below it."""

import tensorflow as tf


# %% Exercise 1
# The cast comes first, because the mean of integers is truncated to an integer. keepdims gives
# the means the shape [rows, 1], which broadcasts along each row; [rows] would align with columns.
def center_rows(counts):
    values = tf.cast(counts, tf.float32)
    return values - tf.reduce_mean(values, axis=1, keepdims=True)


# %% Exercise 2
# A tape tracks variables automatically, and any other tensor only from the call of watch.
def compute_derivative(function, point):
    with tf.GradientTape() as tape:
        tape.watch(point)
        value = function(point)
    return tape.gradient(value, point)


# %% Exercise 3
# The argument replaces the placeholder, and the call replaces session.run. assign_add returns the
# variable's new value.
@tf.function
def accumulate_sum(total, values):
    return total.assign_add(tf.reduce_sum(values))
