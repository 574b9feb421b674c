"""Worked answers for 02_logistic.ipynb. Paste one over its cell, and run the check below it."""

import tensorflow as tf


# %% Exercise 1
# Axis 1 holds the classes. The mean of booleans needs a cast to a float dtype.
def compute_recall(labels, logits, class_index):
    predicted_labels = tf.argmax(logits, axis=1, output_type=tf.int32)
    is_correct = predicted_labels == labels
    return tf.reduce_mean(tf.cast(is_correct[labels == class_index], tf.float32))


# %% Exercise 2
# The accuracy rises. Versicolor's logit no longer has to be high in the middle and low on both
# sides, which a linear function cannot be: the other two only have to exceed it there.
def compute_cross_entropy(labels, logits):
    one_hot_labels = tf.one_hot(labels, logits.shape[1])
    return -tf.reduce_sum(one_hot_labels * tf.nn.log_softmax(logits))


# %% Exercise 3
# True division makes the decay continuous; `//` would give a staircase schedule.
def compute_learning_rate(step_count):
    return 0.004 * 0.5 ** (tf.cast(step_count, tf.float32) / 350)


# %% Exercise 4
# Each loss is compared with the lowest so far, not with the previous one. An improvement resets
# the count, so one noisy epoch does not end training.
def train_with_early_stopping(run_epoch, max_epochs):
    lowest_loss, epochs_since_improvement = float("inf"), 0
    for _ in range(max_epochs):
        loss = run_epoch()
        if loss < lowest_loss:
            lowest_loss, epochs_since_improvement = loss, 0
        else:
            epochs_since_improvement += 1
        if epochs_since_improvement == 3:
            break
    return lowest_loss


# %% Exercise 5
# A summary goes to the default writer. Closing the writer flushes its buffer to the file.
def write_summaries(directory, losses, weight_matrices):
    writer = tf.summary.create_file_writer(directory)
    with writer.as_default():
        for epoch, (loss, weights) in enumerate(zip(losses, weight_matrices, strict=True)):
            tf.summary.scalar("cost", loss, step=epoch)
            tf.summary.histogram("weights", weights, step=epoch)
    writer.close()
