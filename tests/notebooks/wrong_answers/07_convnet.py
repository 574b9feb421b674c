"""Typical wrong answers to the exercises of 07_convnet.ipynb."""


# %% Exercise 1: The feature map at index
def convolve_image(image, kernel):
    row_count, column_count = kernel.shape
    feature_map = np.empty((image.shape[0] - row_count + 1, image.shape[1] - column_count + 1))
    for i, j in np.ndindex(feature_map.shape):
        feature_map[i, j] = np.sum(
            image[i : i + row_count, j : j + column_count] * kernel[::-1, ::-1]
        )
    return feature_map


# %% Exercise 1: expected shape [26, 24]; got [25, 23]
def convolve_image(image, kernel):
    row_count, column_count = kernel.shape
    feature_map = np.empty((image.shape[0] - row_count, image.shape[1] - column_count))
    for i, j in np.ndindex(feature_map.shape):
        feature_map[i, j] = np.sum(image[i : i + row_count, j : j + column_count] * kernel)
    return feature_map


# %% Exercise 1: The feature map at index
def convolve_image(image, kernel):
    row_count, column_count = kernel.shape
    feature_map = np.empty((image.shape[0] - row_count + 1, image.shape[1] - column_count + 1))
    for i, j in np.ndindex(feature_map.shape):
        feature_map[i, j] = np.mean(image[i : i + row_count, j : j + column_count] * kernel)
    return feature_map


# %% Exercise 2: distinct shifts in 1,000 calls of a tf.function; got 1.
def shift_images(images):
    shift = np.random.randint(-3, 4, 2)
    return tf.roll(images, shift, axis=[1, 2])


# %% Exercise 2: got 36.
def shift_images(images):
    shift = tf.random.uniform([2], -3, 3, tf.int32)
    return tf.roll(images, shift, axis=[1, 2])


# %% Exercise 2: expected [-3, 3]; got [0, 6]
def shift_images(images):
    shift = tf.random.uniform([2], 0, 7, tf.int32)
    return tf.roll(images, shift, axis=[1, 2])


# %% Exercise 2: got 7.
def shift_images(images):
    shift = tf.random.uniform([2], -3, 4, tf.int32)
    return tf.roll(images, shift, axis=[0, 1])


# %% Exercise 3: step count: expected 3; got 0
def restore_training_state(model, optimizer, directory):
    checkpoint = tf.train.Checkpoint(model=model)
    manager = tf.train.CheckpointManager(checkpoint, directory, max_to_keep=2)
    checkpoint.restore(manager.latest_checkpoint)
    return manager


# %% Exercise 3: The restored bias at index
def restore_training_state(model, optimizer, directory):
    checkpoint = tf.train.Checkpoint(model=model, optimizer=optimizer)
    manager = tf.train.CheckpointManager(checkpoint, directory, max_to_keep=2)
    return manager


# %% Exercise 3: expected 2; got 3
def restore_training_state(model, optimizer, directory):
    checkpoint = tf.train.Checkpoint(model=model, optimizer=optimizer)
    manager = tf.train.CheckpointManager(checkpoint, directory, max_to_keep=None)
    checkpoint.restore(manager.latest_checkpoint)
    return manager


# %% Exercise 3: expected type CheckpointManager; got Checkpoint
def restore_training_state(model, optimizer, directory):
    checkpoint = tf.train.Checkpoint(model=model, optimizer=optimizer)
    manager = tf.train.CheckpointManager(checkpoint, directory, max_to_keep=2)
    checkpoint.restore(manager.latest_checkpoint)
    return checkpoint


# %% Exercise 4: got tf_tutorials.lessons.convnet
def main(output_directory):
    from tf_tutorials.lessons import convnet

    convnet.train(convnet.Config(logdir=output_directory))


# %% Exercise 4: name 'tf' is not defined
def create_model():
    return tf.Module()


def main(output_directory):
    create_model()


# %% Exercise 4: Expected the scalar 'validation_accuracy'
def create_model():
    import tensorflow as tf

    model = tf.keras.Sequential([tf.keras.Input([28, 28, 1]), tf.keras.layers.Flatten()])
    model.add(tf.keras.layers.Dense(10, kernel_initializer="zeros"))
    return model


def main(output_directory):
    import tensorflow as tf

    checkpoint = tf.train.Checkpoint(model=create_model(), optimizer=tf.keras.optimizers.SGD())
    checkpoint.save(f"{output_directory}/checkpoint")


# %% Exercise 4: Expected a checkpoint in output_directory
def create_model():
    import tensorflow as tf

    model = tf.keras.Sequential([tf.keras.Input([28, 28, 1]), tf.keras.layers.Flatten()])
    model.add(tf.keras.layers.Dense(10, kernel_initializer="zeros"))
    return model


def main(output_directory):
    import tensorflow as tf

    with tf.summary.create_file_writer(str(output_directory)).as_default():
        tf.summary.scalar("validation_accuracy", 0.1, step=0)


# %% Exercise 4: got ['model'
def create_model():
    import tensorflow as tf

    model = tf.keras.Sequential([tf.keras.Input([28, 28, 1]), tf.keras.layers.Flatten()])
    model.add(tf.keras.layers.Dense(10, kernel_initializer="zeros"))
    return model


def main(output_directory):
    import tensorflow as tf

    with tf.summary.create_file_writer(str(output_directory)).as_default():
        tf.summary.scalar("validation_accuracy", 0.1, step=0)
    checkpoint = tf.train.Checkpoint(model=create_model())
    checkpoint.save(f"{output_directory}/checkpoint")


# %% Exercise 4: last logged accuracy, 0.950; got 0.100
def create_model():
    import tensorflow as tf

    model = tf.keras.Sequential([tf.keras.Input([28, 28, 1]), tf.keras.layers.Flatten()])
    model.add(tf.keras.layers.Dense(10, kernel_initializer="zeros"))
    return model


def main(output_directory):
    import tensorflow as tf

    with tf.summary.create_file_writer(str(output_directory)).as_default():
        tf.summary.scalar("validation_accuracy", 0.95, step=0)
    checkpoint = tf.train.Checkpoint(model=create_model(), optimizer=tf.keras.optimizers.SGD())
    checkpoint.save(f"{output_directory}/checkpoint")


# %% Exercise 4: at least 0.93; got 0.100
def create_model():
    import tensorflow as tf

    model = tf.keras.Sequential([tf.keras.Input([28, 28, 1]), tf.keras.layers.Flatten()])
    model.add(tf.keras.layers.Dense(10, kernel_initializer="zeros"))
    return model


def main(output_directory):
    import tensorflow as tf

    with tf.summary.create_file_writer(str(output_directory)).as_default():
        tf.summary.scalar("validation_accuracy", 0.1, step=0)
    checkpoint = tf.train.Checkpoint(model=create_model(), optimizer=tf.keras.optimizers.SGD())
    checkpoint.save(f"{output_directory}/checkpoint")
