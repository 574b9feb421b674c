"""Worked answers for 07_convnet.ipynb. Paste one over its cell, and run the check below it."""
# ruff: noqa: E402, F811 (exercise 4 repeats its imports)

import numpy as np
import tensorflow as tf


# %% Exercise 1
# The filter has (height − rows + 1) × (width − columns + 1) positions. It is not flipped, so this
# is strictly a cross-correlation; for learned filters that makes no difference.
def convolve_image(image, kernel):
    row_count, column_count = kernel.shape
    feature_map = np.empty((image.shape[0] - row_count + 1, image.shape[1] - column_count + 1))
    for i, j in np.ndindex(feature_map.shape):
        feature_map[i, j] = np.sum(image[i : i + row_count, j : j + column_count] * kernel)
    return feature_map


# %% Exercise 2
# Python runs once, while the step is traced. A NumPy number would be drawn then and frozen into
# the graph, whereas `tf.random.uniform` is an operation, which draws again at every step.
def shift_images(images):
    shift = tf.random.uniform([2], -3, 4, tf.int32)
    return tf.roll(images, shift, axis=[1, 2])


# %% Exercise 3
# `restore(None)` does nothing, so the first run needs no special case.
def restore_training_state(model, optimizer, directory):
    checkpoint = tf.train.Checkpoint(model=model, optimizer=optimizer)
    manager = tf.train.CheckpointManager(checkpoint, directory, max_to_keep=2)
    checkpoint.restore(manager.latest_checkpoint)
    return manager


# %% Exercise 4
# The cell is a whole program, so it has its own imports. Each part comes from an earlier lesson.
import tensorflow as tf

from tf_tutorials.data import load_mnist_fallback

EPOCH_COUNT = 3


class DigitNetwork(tf.Module):
    def __init__(self):
        super().__init__()
        generator = tf.random.Generator.from_seed(0)
        self.filters = tf.Variable(generator.normal([5, 5, 1, 16], stddev=(2 / 25) ** 0.5))
        self.filter_bias = tf.Variable(tf.zeros([16]))
        self.weights = tf.Variable(generator.normal([6 * 6 * 16, 10], stddev=(2 / 576) ** 0.5))
        self.bias = tf.Variable(tf.zeros([10]))

    def __call__(self, images):
        maps = tf.nn.conv2d(images, self.filters, strides=1, padding="VALID")  # [batch, 24, 24, 16]
        maps = tf.nn.max_pool2d(maps, ksize=4, strides=4, padding="VALID")  # [batch, 6, 6, 16]
        maps = tf.nn.relu(maps + self.filter_bias)
        return tf.reshape(maps, [-1, 6 * 6 * 16]) @ self.weights + self.bias


def create_model():
    return DigitNetwork()


def scale_pixels(images, labels):
    return tf.cast(images, tf.float32) / 255, labels


def main(output_directory):
    digits = load_mnist_fallback()
    rows = tf.data.Dataset.from_tensor_slices((digits.train.features, digits.train.labels))
    batches = rows.shuffle(len(rows), seed=0).batch(50).map(scale_pixels).prefetch(1)
    validation_images, validation_labels = scale_pixels(
        digits.validation.features, digits.validation.labels
    )

    model, optimizer = create_model(), tf.keras.optimizers.Adam(0.01)
    checkpoint = tf.train.Checkpoint(model=model, optimizer=optimizer)
    manager = tf.train.CheckpointManager(checkpoint, output_directory, max_to_keep=1)
    writer = tf.summary.create_file_writer(str(output_directory))

    @tf.function
    def train_step(images, labels):
        with tf.GradientTape() as tape:
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(images))
            loss = tf.reduce_mean(losses)
        gradients = tape.gradient(loss, model.trainable_variables)
        optimizer.apply_gradients(zip(gradients, model.trainable_variables, strict=True))

    for epoch in range(EPOCH_COUNT):
        for images, labels in batches:
            train_step(images, labels)
        predictions = tf.argmax(model(validation_images), axis=1, output_type=tf.int32)
        accuracy = tf.reduce_mean(tf.cast(predictions == validation_labels, tf.float32))
        with writer.as_default():
            tf.summary.scalar("validation_accuracy", accuracy, step=epoch)
        manager.save()
    writer.close()
