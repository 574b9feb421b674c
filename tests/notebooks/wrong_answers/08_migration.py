"""Wrong answers to 08_migration.ipynb."""

import tensorflow as tf

keras = tf.keras


# %% Exercise 1: 7 model variables
def create_model():
    return keras.Sequential(
        [
            keras.Input([64]),
            keras.layers.Dense(32),
            keras.layers.BatchNormalization(momentum=0.9),
            keras.layers.ReLU(),
            keras.layers.Dropout(0.2),  # rate = 1 - keep_prob
            keras.layers.Dense(10),
        ]
    )


# %% Exercise 1: start it with keras.Input([64])
def create_model():
    return keras.Sequential([keras.layers.Dense(32), keras.layers.Dense(10)])


# %% Exercise 1: got [[64, 16], [16], [16], [16], [16], [16, 10], [10]]
def create_model():
    layers = keras.layers
    hidden_layers = [layers.Dense(16, use_bias=False), layers.BatchNormalization(), layers.ReLU()]
    return keras.Sequential([keras.Input([64]), *hidden_layers, layers.Dense(10)])


# %% Exercise 1: The test logits
def create_model():
    return keras.Sequential(
        [
            keras.Input([64]),
            keras.layers.Dense(32, use_bias=False),
            keras.layers.BatchNormalization(momentum=0.9),
            keras.layers.ELU(),
            keras.layers.Dropout(0.2),  # rate = 1 - keep_prob
            keras.layers.Dense(10),
        ]
    )


# %% Exercise 2: training=True
def compute_training_loss(model, images, labels):
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(images))
    return tf.reduce_mean(losses) + 1e-4 * tf.nn.l2_loss(model.layers[0].kernel)


def create_optimizer():
    schedule = keras.optimizers.schedules.ExponentialDecay(0.01, 50, 0.8, staircase=True)
    return keras.optimizers.Adam(schedule, epsilon=1e-8)


# %% Exercise 2: Stage update
def compute_training_loss(model, images, labels):
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(images, training=True))
    return tf.reduce_mean(losses) + 1e-4 * tf.nn.l2_loss(model.layers[0].kernel)


def create_optimizer():
    schedule = keras.optimizers.schedules.ExponentialDecay(0.01, 100, 0.8, staircase=True)
    return keras.optimizers.Adam(schedule, epsilon=1e-8)


# %% Exercise 3: Stage state differs at step 0
def create_fixed_port():
    model = DraftModel(momentum=0.99)
    schedule = keras.optimizers.schedules.ExponentialDecay(0.01, 50, 0.8, staircase=True)

    def compute_loss(images, labels, training):
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(images, training))
        return tf.reduce_mean(losses) + keras.regularizers.L2(0.5e-4)(model.w1)

    optimizer = keras.optimizers.Adam(schedule, epsilon=1e-8)
    return {"model": model, "optimizer": optimizer, "compute_loss": compute_loss}


# %% Exercise 3: Stage update differs at step 1
def create_fixed_port():
    model = DraftModel(momentum=0.9)
    schedule = keras.optimizers.schedules.ExponentialDecay(0.01, 50, 0.8)

    def compute_loss(images, labels, training):
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(images, training))
        return tf.reduce_mean(losses) + keras.regularizers.L2(0.5e-4)(model.w1)

    optimizer = keras.optimizers.Adam(schedule, epsilon=1e-8)
    return {"model": model, "optimizer": optimizer, "compute_loss": compute_loss}
