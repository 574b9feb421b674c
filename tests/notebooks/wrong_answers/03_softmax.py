"""Typical wrong answers to the exercises of 03_softmax.ipynb."""


# %% Exercise 1: scale 1000: expected
def compute_stable_cross_entropy(labels, logits):
    shifted_logits = logits
    log_normalizer = tf.math.log(tf.reduce_sum(tf.exp(shifted_logits), axis=1))
    label_logits = tf.reduce_sum(tf.one_hot(labels, logits.shape[1]) * shifted_logits, axis=1)
    return tf.reduce_mean(log_normalizer - label_logits)


# %% Exercise 1: scale 1: expected
def compute_stable_cross_entropy(labels, logits):
    shifted_logits = logits - tf.reduce_max(logits, axis=1, keepdims=True)
    log_normalizer = tf.math.log(tf.reduce_sum(tf.exp(shifted_logits), axis=1))
    label_logits = tf.reduce_sum(tf.one_hot(labels, logits.shape[1]) * shifted_logits, axis=1)
    return tf.reduce_sum(log_normalizer - label_logits)


# %% Exercise 1: expected shape []; got [4]
def compute_stable_cross_entropy(labels, logits):
    shifted_logits = logits - tf.reduce_max(logits, axis=1, keepdims=True)
    log_normalizer = tf.math.log(tf.reduce_sum(tf.exp(shifted_logits), axis=1))
    label_logits = tf.reduce_sum(tf.one_hot(labels, logits.shape[1]) * shifted_logits, axis=1)
    return log_normalizer - label_logits


# %% Exercise 1: raised InvalidArgumentError
def compute_stable_cross_entropy(labels, logits):
    shifted_logits = logits - tf.reduce_max(logits, axis=1)
    log_normalizer = tf.math.log(tf.reduce_sum(tf.exp(shifted_logits), axis=1))
    label_logits = tf.reduce_sum(tf.one_hot(labels, logits.shape[1]) * shifted_logits, axis=1)
    return tf.reduce_mean(log_normalizer - label_logits)


# %% Exercise 2: Shuffle before batching
def create_batches(images, labels, batch_size):
    rows = tf.data.Dataset.from_tensor_slices((images, labels))
    batches = rows.batch(batch_size).shuffle(len(labels))
    return batches.map(lambda x, y: (tf.cast(x, tf.float32) / 255, y)).prefetch(1)


# %% Exercise 2: Shuffle before batching
def create_batches(images, labels, batch_size):
    rows = tf.data.Dataset.from_tensor_slices((images, labels))
    batches = rows.shuffle(10).batch(batch_size)
    return batches.map(lambda x, y: (tf.cast(x, tf.float32) / 255, y)).prefetch(1)


# %% Exercise 2: share about 40 rows; got 100
def create_batches(images, labels, batch_size):
    rows = tf.data.Dataset.from_tensor_slices((images, labels))
    batches = rows.shuffle(len(labels), reshuffle_each_iteration=False).batch(batch_size)
    return batches.map(lambda x, y: (tf.cast(x, tf.float32) / 255, y)).prefetch(1)


# %% Exercise 2: expected 3; got 2
def create_batches(images, labels, batch_size):
    rows = tf.data.Dataset.from_tensor_slices((images, labels))
    batches = rows.shuffle(len(labels)).batch(batch_size, drop_remainder=True)
    return batches.map(lambda x, y: (tf.cast(x, tf.float32) / 255, y)).prefetch(1)


# %% Exercise 2: The largest pixel: expected 1; got 255
def create_batches(images, labels, batch_size):
    rows = tf.data.Dataset.from_tensor_slices((images, labels))
    batches = rows.shuffle(len(labels)).batch(batch_size)
    return batches.map(lambda x, y: (tf.cast(x, tf.float32), y)).prefetch(1)


# %% Exercise 2: Expected float32 pixels; got float64
def create_batches(images, labels, batch_size):
    rows = tf.data.Dataset.from_tensor_slices((images, labels))
    batches = rows.shuffle(len(labels)).batch(batch_size)
    return batches.map(lambda x, y: (tf.cast(x, tf.float64) / 255, y)).prefetch(1)


# %% Exercise 3: in batches of 199: expected
def compute_dataset_accuracy(model, batches):
    return np.mean([np.mean(np.argmax(model(x), axis=1) == y) for x, y in batches])


# %% Exercise 3: in batches of 199: expected
def compute_dataset_accuracy(model, batches):
    correct_count = example_count = 0
    for images, labels in batches:
        is_correct = tf.argmax(model(images), axis=1) == tf.cast(labels, tf.int64)
        correct_count = int(tf.math.count_nonzero(is_correct))
        example_count = len(labels)
    return correct_count / example_count


# %% Exercise 3: in batches of 200: expected
def compute_dataset_accuracy(model, batches):
    correct_count = example_count = 0
    for images, labels in batches:
        is_correct = tf.argmax(model(images), axis=0) == tf.cast(labels, tf.int64)
        correct_count += int(tf.math.count_nonzero(is_correct))
        example_count += len(labels)
    return correct_count / example_count
