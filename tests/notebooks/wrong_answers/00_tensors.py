"""Typical wrong answers for 00_tensors.ipynb, each with text from its diagnosis."""


# %% Exercise 1: Expected dtype float32; got int32
def center_rows(counts):
    values = counts
    return values - tf.reduce_mean(values, axis=1, keepdims=True)


# %% Exercise 1: got [[-0.5, -4], [2.5, 2]]
def center_rows(counts):
    values = tf.cast(counts, tf.float32)
    return values - tf.reduce_mean(values, axis=1)


# %% Exercise 1: got [[-1.5, -3], [1.5, 3]]
def center_rows(counts):
    values = tf.cast(counts, tf.float32)
    return values - tf.reduce_mean(values, axis=0, keepdims=True)


# %% Exercise 1: Line 3, `return values - tf.reduce_mean(counts, axis=1, keepdims=True)`, raised InvalidArgumentError: cannot compute Sub
def center_rows(counts):
    values = tf.cast(counts, tf.float32)
    return values - tf.reduce_mean(counts, axis=1, keepdims=True)


# %% Exercise 2: did not watch point
def compute_derivative(function, point):
    with tf.GradientTape() as tape:
        value = function(point)
    return tape.gradient(value, point)


# %% Exercise 2: inside its block
def compute_derivative(function, point):
    with tf.GradientTape() as tape:
        tape.watch(point)
    value = function(point)
    return tape.gradient(value, point)


# %% Exercise 2: expected 12; got 8
def compute_derivative(function, point):
    with tf.GradientTape() as tape:
        tape.watch(point)
        value = function(point)
    return value


# %% Exercise 3: decorate it with @tf.function
def accumulate_sum(total, values):
    return total.assign_add(tf.reduce_sum(values))


# %% Exercise 3: total afterwards: expected 3; got 0
@tf.function
def accumulate_sum(total, values):
    return total + tf.reduce_sum(values)


# %% Exercise 3: expected 10; got 7
@tf.function
def accumulate_sum(total, values):
    return total.assign(tf.reduce_sum(values))


# %% Exercise 3: raised AttributeError: 'SymbolicTensor' object has no attribute 'numpy'
@tf.function
def accumulate_sum(total, values):
    return total.assign_add(values.numpy().sum())
