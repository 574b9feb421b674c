"""Writes tests/graph_era/tf115 with TensorFlow 1.15, which needs Python 3.7 and protobuf<3.21.

Usage: python scripts/write_tf1_fixture.py
"""

import os
from pathlib import Path

import numpy as np
import tensorflow as tf


def build_graph():
    images = tf.placeholder(tf.float32, [None, 6, 6, 1], "images")
    labels = tf.placeholder(tf.int64, [None], "labels")
    training = tf.placeholder_with_default(False, [], "training")
    hidden = tf.layers.flatten(tf.layers.conv2d(images, 2, 3, activation=tf.nn.relu))
    for _ in range(2):
        hidden = tf.layers.dense(hidden, 5, use_bias=False)
        hidden = tf.tanh(tf.layers.batch_normalization(hidden, momentum=0.9, training=training))
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(
        labels=labels, logits=tf.layers.dense(hidden, 3)
    )
    loss = tf.reduce_mean(losses, name="loss")
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        # No global step: only the beta powers record the step count.
        return tf.train.AdamOptimizer(0.01).minimize(loss, name="train"), loss


def main():
    assert tf.__version__.startswith("1.15."), tf.__version__
    output_directory = Path(__file__).resolve().parents[1] / "tests" / "graph_era" / "tf115"
    output_directory.mkdir(exist_ok=True)
    os.chdir(output_directory)  # A Saver records the paths that it is given.
    tf.set_random_seed(0)
    train_op, loss = build_graph()
    rng = np.random.RandomState(0)
    images, labels = rng.randn(21, 16, 6, 6, 1).astype(np.float32), rng.randint(3, size=(21, 16))
    feeds = [{"images:0": images[i], "labels:0": labels[i], "training:0": True} for i in range(21)]
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for feed in feeds[:-1]:
            session.run(train_op, feed)
        tf.train.Saver().save(session, "./model", write_state=False)
        next_loss, _ = session.run([loss, train_op], feeds[-1])
        values = session.run({each.op.name: each for each in tf.global_variables()})
    np.savez_compressed(
        "next_step.npz", images=images[-1], labels=labels[-1], loss=next_loss, **values
    )


if __name__ == "__main__":
    main()
