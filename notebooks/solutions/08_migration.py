"""Solutions to 08_migration.ipynb."""

# ruff: noqa: F821
import tensorflow as tf

keras = tf.keras


# %% Exercise 1
def create_model():
    return keras.Sequential(
        [
            keras.Input([64]),
            keras.layers.Dense(32, use_bias=False),
            keras.layers.BatchNormalization(momentum=0.9),
            keras.layers.ReLU(),
            keras.layers.Dropout(0.2),  # rate = 1 - keep_prob
            keras.layers.Dense(10),
        ]
    )


# %% Exercise 2
def compute_training_loss(model, images, labels):
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(images, training=True))
    return tf.reduce_mean(losses) + 1e-4 * tf.nn.l2_loss(model.layers[0].kernel)


def create_optimizer():
    schedule = keras.optimizers.schedules.ExponentialDecay(0.01, 50, 0.8, staircase=True)
    return keras.optimizers.Adam(schedule, epsilon=1e-8)


# %% Exercise 3
def create_fixed_port():
    # state: the script's averages keep 0.9 of their value.
    model = DraftModel(momentum=0.9)
    # update: the script's rate is constant between stairs.
    schedule = keras.optimizers.schedules.ExponentialDecay(0.01, 50, 0.8, staircase=True)

    def compute_loss(images, labels, training):
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(images, training))
        # loss: tf.nn.l2_loss halves the sum of squares, and Keras's L2 does not.
        return tf.reduce_mean(losses) + keras.regularizers.L2(0.5e-4)(model.w1)

    optimizer = keras.optimizers.Adam(schedule, epsilon=1e-8)
    return {"model": model, "optimizer": optimizer, "compute_loss": compute_loss}
