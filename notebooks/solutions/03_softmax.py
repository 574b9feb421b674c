"""Worked answers for 03_softmax.ipynb. Paste one over its cell, and run the check below it."""

import tensorflow as tf


# %% Exercise 1
# Once each row's largest logit is 0, no exponential overflows. Their sum is at least 1, so its
# logarithm is finite too.
def compute_stable_cross_entropy(labels, logits):
    shifted_logits = logits - tf.reduce_max(logits, axis=1, keepdims=True)
    log_normalizer = tf.math.log(tf.reduce_sum(tf.exp(shifted_logits), axis=1))
    label_logits = tf.reduce_sum(tf.one_hot(labels, logits.shape[1]) * shifted_logits, axis=1)
    return tf.reduce_mean(log_normalizer - label_logits)


# %% Exercise 2
# Shuffling before batching changes which rows share a batch. Mapping after it scales a whole batch
# in one operation.
def create_batches(images, labels, batch_size):
    rows = tf.data.Dataset.from_tensor_slices((images, labels))
    batches = rows.shuffle(len(labels)).batch(batch_size)
    return batches.map(lambda x, y: (tf.cast(x, tf.float32) / 255, y)).prefetch(1)


# %% Exercise 3
# The mean of the batches' accuracies would give each example in a small last batch more weight
# than the others. So count the examples, and divide once.
def compute_dataset_accuracy(model, batches):
    correct_count = example_count = 0
    for images, labels in batches:
        is_correct = tf.argmax(model(images), axis=1) == tf.cast(labels, tf.int64)
        correct_count += int(tf.math.count_nonzero(is_correct))
        example_count += len(labels)
    return correct_count / example_count
