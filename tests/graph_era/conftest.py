"""TF1 programs in the styles of real scripts, and their ports. A port's arguments plant bugs."""

from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from tf_tutorials.training import SGD, Adam

tf1, keras = tf.compat.v1, tf.keras
layers, schedules = keras.layers, keras.optimizers.schedules
BATCH_SIZE, STEP_COUNT = 12, 8


def create_variable(rng, *shape, name=None, resource=False):
    value = rng.normal(0, 0.4, shape).astype(np.float32)
    return tf1.Variable(value, name=name, use_resource=resource)


def apply_dense(rng, inputs, width, scope, resource=False):
    with tf1.name_scope(scope):
        kernel = create_variable(rng, inputs.shape[-1], width, name="weights", resource=resource)
        return inputs @ kernel + create_variable(rng, width, name="biases", resource=resource)


def apply_batch_norm(inputs, training, resource=False):
    def create(name, value, trainable):
        values = tf.fill(inputs.shape[-1:], value)
        return tf1.Variable(values, trainable, name=name, use_resource=resource)

    beta, gamma = create("beta", 0.0, True), create("gamma", 1.0, True)  # tf.contrib's order.
    averages = create("moving_mean", 0.0, False), create("moving_variance", 1.0, False)
    moments = tf1.cond(
        training,
        lambda: tuple(tf.nn.moments(inputs, [0])),
        lambda: tuple(map(tf.identity, averages)),
    )
    for average, moment in zip(averages, moments, strict=True):
        update = tf1.assign_sub(average, 0.1 * (average - moment))
        tf1.add_to_collection(tf1.GraphKeys.UPDATE_OPS, update)
    return tf.nn.batch_normalization(inputs, *moments, beta, gamma, 1e-3)


def compute_cross_entropy(labels, logits):
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))


def create_inputs(*shape, dtype=tf.float32):
    return tf1.placeholder(dtype, [None, *shape]), tf1.placeholder(tf.int32, [None])


def create_feeds(rng, features, labels=None, constants=None):
    feeds = []
    for _ in range(STEP_COUNT):
        shape = BATCH_SIZE, *features.shape[1:]
        is_float = features.dtype.is_floating
        feed = {features: rng.normal(size=shape) if is_float else rng.integers(40, size=shape)}
        if labels is not None:
            feed[labels] = rng.integers(3, size=BATCH_SIZE)
        feeds.append(feed | (constants or {}))
    return feeds


def create_module(**shapes):
    module = tf.Module()
    for name, shape in shapes.items():
        setattr(module, name, tf.Variable(tf.zeros(shape)))
    return module


def fill_rms_slots(optimizer, model):
    optimizer.build(model.trainable_variables)
    for variable in optimizer.variables:
        if "velocity" in variable.name:
            variable.assign(tf.ones(variable.shape))


def build_softmax(rng):
    x, y = create_inputs(5)
    probabilities = tf.nn.softmax(x @ create_variable(rng, 5, 3) + create_variable(rng, 3))
    loss = tf.reduce_mean(-tf.reduce_sum(tf.one_hot(y, 3) * tf.math.log(probabilities), 1))
    return tf1.train.GradientDescentOptimizer(0.1).minimize(loss), loss, create_feeds(rng, x, y)


def port_softmax(rate=0.1, momentum=0.0, scale=1.0, use_bias=tf.identity):
    model = create_module(kernel=[5, 3], bias=[3])

    def compute_loss(x, y):
        return scale * compute_cross_entropy(y, x @ model.kernel + use_bias(model.bias))

    return {"model": model, "optimizer": SGD(rate, momentum), "compute_loss": compute_loss}


def build_dropout(rng):
    (x, y), keep_prob = create_inputs(5), tf1.placeholder(tf.float32, name="keep_prob")
    hidden = x
    for scope in "fc1", "fc2":
        hidden = tf1.nn.dropout(tf.nn.relu(apply_dense(rng, hidden, 8, scope)), keep_prob=keep_prob)
    loss = compute_cross_entropy(y, apply_dense(rng, hidden, 3, "out"))
    step = tf1.Variable(0, trainable=False, use_resource=False)
    rate = tf1.train.exponential_decay(0.01, step, 3, 0.5, staircase=True)
    train_op = tf1.train.AdamOptimizer(rate).minimize(loss, step)
    return train_op, loss, create_feeds(rng, x, y, {keep_prob: 0.75})


def port_dropout(rate=0.25, training=True, decay_steps=3, staircase=True, **options):
    model = keras.Sequential()
    for _ in range(2):
        model.add(layers.Dense(8, "relu"))
        model.add(layers.Dropout(rate))
    model.add(layers.Dense(3))
    schedule = schedules.ExponentialDecay(0.01, decay_steps, 0.5, staircase)

    def compute_loss(x, y, keep_prob):
        return compute_cross_entropy(y, model(x, training=training))

    optimizer = keras.optimizers.Adam(schedule, **{"epsilon": 1e-8} | options)
    return {"model": model, "optimizer": optimizer, "compute_loss": compute_loss}


def build_batch_norm(rng, run_update_ops=True):
    (x, y), training = create_inputs(5), tf1.placeholder_with_default(False, [])
    hidden = tf.nn.elu(apply_batch_norm(apply_dense(rng, x, 6, "hidden"), training))
    loss = compute_cross_entropy(y, apply_dense(rng, hidden, 3, "logits"))
    step = tf1.train.get_or_create_global_step()
    optimizer = tf1.train.MomentumOptimizer(
        tf1.train.piecewise_constant(step, [3], [0.1, 0.02]), 0.9
    )
    with tf.control_dependencies(tf1.get_collection(tf1.GraphKeys.UPDATE_OPS) * run_update_ops):
        train_op = optimizer.minimize(loss, step)
    return train_op, loss, create_feeds(rng, x, y, {training: True})


def build_forgotten_update_ops(rng):
    return build_batch_norm(rng, run_update_ops=False)


def port_batch_norm(optimizer=SGD, boundary=3, training=True, **options):
    model = tf.Module()
    model.hidden, model.logits = layers.Dense(6), layers.Dense(3)
    model.norm = layers.BatchNormalization(**{"momentum": 0.9} | options)

    def compute_loss(x, y, is_training):
        hidden = model.norm(model.hidden(x), training=is_training and training)
        return compute_cross_entropy(y, model.logits(tf.nn.elu(hidden)))

    schedule = schedules.PiecewiseConstantDecay([boundary], [0.1, 0.02])
    return {"model": model, "optimizer": optimizer(schedule, 0.9), "compute_loss": compute_loss}


def build_fused_batch_norm(rng):
    x, y = create_inputs(1, 1, 3)
    gamma, beta = create_variable(rng, 3, name="gamma"), create_variable(rng, 3, name="beta")
    outputs, *moments = tf1.nn.fused_batch_norm(x, gamma, beta)
    averages = [tf1.Variable(tf.ones(3), False, name=f"moving_{n}") for n in ("mean", "variance")]
    updates = [v.assign_sub(0.01 * (v - m)) for v, m in zip(averages, moments, strict=True)]
    loss = compute_cross_entropy(y, outputs[:, 0, 0])
    train_op = tf.group(tf1.train.GradientDescentOptimizer(0.1).minimize(loss), updates)
    return train_op, loss, create_feeds(rng, x, y)


def port_fused_batch_norm():
    model = layers.BatchNormalization()

    def compute_loss(x, y):
        return compute_cross_entropy(y, model(x, training=True)[:, 0, 0])

    return {"model": model, "optimizer": SGD(0.1), "compute_loss": compute_loss}


def build_autoencoder(rng):
    x, _ = create_inputs(6)
    weights = [create_variable(rng, 6, 6) for _ in range(2)]
    biases = [create_variable(rng, 6) for _ in range(2)]
    decoded = tf.sigmoid(tf.sigmoid(x @ weights[0] + biases[0]) @ weights[1] + biases[1])
    loss = tf.reduce_mean(tf.pow(x - decoded, 2))
    return tf1.train.RMSPropOptimizer(0.01).minimize(loss), loss, create_feeds(rng, x)


def port_autoencoder(fill_slots=True, reduce=tf.reduce_mean, **options):
    # The attributes' alphabetical order is not their creation order.
    model = create_module(encoder=[6, 6], encoder_b=[6], decoder=[6, 6], decoder_b=[6])
    optimizer = keras.optimizers.RMSprop(0.01, **{"epsilon": 1e-10} | options)
    if fill_slots:
        fill_rms_slots(optimizer, model)

    def compute_loss(x):
        code = tf.sigmoid(x @ model.encoder + model.encoder_b)
        return reduce(tf.square(tf.sigmoid(code @ model.decoder + model.decoder_b) - x))

    return {"model": model, "optimizer": optimizer, "compute_loss": compute_loss}


def build_convnet(rng):
    x, y = create_inputs(6, 6, 1)
    kernel, bias = create_variable(rng, 3, 3, 1, 2), create_variable(rng, 2)
    maps = tf.nn.max_pool2d(tf.nn.relu(tf.nn.conv2d(x, kernel, 1, "SAME") + bias), 2, 2, "SAME")
    maps = maps / 0.6 * tf.floor(0.6 + tf1.random_uniform(tf.shape(maps)))  # Early TF1's dropout.
    logits = apply_dense(rng, tf.reshape(maps, [-1, 18]), 3, "readout")
    loss = compute_cross_entropy(y, logits) + 0.01 * tf.nn.l2_loss(kernel)
    optimizer = tf1.train.MomentumOptimizer(0.05, 0.9, use_nesterov=True)
    return optimizer.minimize(loss), loss, create_feeds(rng, x, y)


def port_convnet(l2=0.005, rate=0.4, pooling=layers.MaxPooling2D, nesterov=True, momentum=0.9):
    penalty = keras.regularizers.L2(l2)
    convolution = layers.Conv2D(2, 3, padding="same", activation="relu", kernel_regularizer=penalty)
    model = keras.Sequential(
        [convolution, pooling(2), layers.Flatten(), layers.Dropout(rate), layers.Dense(3)]
    )

    def compute_loss(x, y):
        return compute_cross_entropy(y, model(x, training=True)) + sum(model.losses)

    optimizer = keras.optimizers.SGD(0.05, momentum, nesterov)
    return {"model": model, "optimizer": optimizer, "compute_loss": compute_loss}


def build_embedding(rng, optimizer=None, resource=False):
    words, y = create_inputs(3, dtype=tf.int32)
    table = create_variable(rng, 40, 4, name="embedding", resource=resource)
    mean = tf.reduce_mean(tf.nn.embedding_lookup(table, words), 1)
    loss = compute_cross_entropy(y, apply_dense(rng, mean, 3, "output", resource))
    train_op = (optimizer or tf1.train.AdagradOptimizer(0.1)).minimize(loss)
    return train_op, loss, create_feeds(rng, words, y)


def build_embedding_descent(rng):
    return build_embedding(rng, tf1.train.GradientDescentOptimizer(0.1), resource=True)


def build_embedding_momentum(rng):
    return build_embedding(rng, tf1.train.MomentumOptimizer(0.1, 0.9))


def build_embedding_adam(rng):
    return build_embedding(rng, tf1.train.AdamOptimizer(0.1, epsilon=1e-12), resource=True)


def build_large_epsilon(rng):
    return build_embedding(rng, tf1.train.AdamOptimizer(0.1, epsilon=1e-4))


def port_embedding(optimizer=None, densify=True, **options):
    model = keras.Sequential(
        [layers.Embedding(40, 4), layers.GlobalAveragePooling1D(), layers.Dense(3)]
    )
    return {
        "model": model,
        "optimizer": optimizer or keras.optimizers.Adagrad(0.1, **options),
        "compute_loss": lambda words, y: compute_cross_entropy(y, model(words)),
        "transform_gradients": densify_gradients if densify else None,
    }


def densify_gradients(gradients):
    return [tf.convert_to_tensor(gradient) for gradient in gradients]


def port_embedding_descent(rate=0.1):
    return port_embedding(keras.optimizers.SGD(rate), densify=False)


def port_embedding_momentum():
    return port_embedding(SGD(0.1, 0.9), densify=False)


def port_embedding_adam(epsilon=1e-12):
    return port_embedding(Adam(0.1, epsilon=epsilon), densify=False)


def build_recurrent(rng):
    words, y = create_inputs(3, dtype=tf.int32)
    vectors = tf.nn.embedding_lookup(create_variable(rng, 40, 3), words)
    recurrence = create_variable(rng, 3, 3)

    def advance(time, state):
        return time + 1, tf.tanh(tf.nn.dropout(state @ recurrence, 0.2) + vectors[:, time])

    _, state = tf1.while_loop(lambda time, _: time < 3, advance, [0, tf.ones_like(vectors[:, 0])])
    loss = compute_cross_entropy(y, state)
    variables = tf1.trainable_variables()
    gradients, _ = tf.clip_by_global_norm(tf1.gradients(loss, variables), 0.1)
    train_op = tf1.train.AdamOptimizer(0.01).apply_gradients(zip(gradients, variables, strict=True))
    return train_op, loss, create_feeds(rng, words, y)


def port_recurrent(max_norm=0.1, use_state=tf.identity):
    model = create_module(table=[40, 3], recurrence=[3, 3])

    def compute_loss(words, y):
        state = tf.ones([BATCH_SIZE, 3])
        for vectors in tf.unstack(tf.gather(model.table, words), axis=1):
            state = tf.tanh(tf.nn.dropout(use_state(state) @ model.recurrence, 0.2) + vectors)
        return compute_cross_entropy(y, state)

    def clip_gradients(gradients):
        return densify_gradients(tf.clip_by_global_norm(gradients, max_norm)[0])

    return {
        "model": model,
        "optimizer": keras.optimizers.Adam(0.01, epsilon=1e-8),
        "compute_loss": compute_loss,
        "transform_gradients": clip_gradients,
    }


def build_resource(rng):
    """As `tensorflow.compat.v1` builds it today: resource variables, and branches as functions."""
    (x, y), training = create_inputs(5), tf1.placeholder(tf.bool, [])
    keep_prob = tf1.placeholder(tf.float32, [], "keep_prob")
    hidden = tf.tanh(apply_batch_norm(apply_dense(rng, x, 6, "fc1", True), training, True))
    dropped = tf.cond(training, lambda: tf.nn.dropout(hidden, 1 - keep_prob), lambda: hidden)
    loss = compute_cross_entropy(y, apply_dense(rng, dropped, 3, "fc2", True))
    optimizer = tf1.train.RMSPropOptimizer(0.01, 0.95, 0.5, 1e-6, centered=True)
    pairs = [(tf.clip_by_value(g, -0.05, 0.05), v) for g, v in optimizer.compute_gradients(loss)]
    train_op = [optimizer.apply_gradients(pairs), tf1.get_collection(tf1.GraphKeys.UPDATE_OPS)]
    return train_op, loss, create_feeds(rng, x, y, {training: True, keep_prob: 0.8})


def port_resource(rate=0.2, clipvalue=0.05, centered=True):
    normalization = layers.BatchNormalization(momentum=0.9)
    hidden = [layers.Dense(6), normalization, layers.Activation("tanh"), layers.Dropout(rate)]
    model = keras.Sequential([keras.Input([5]), *hidden, layers.Dense(3)])
    optimizer = keras.optimizers.RMSprop(0.01, 0.95, 0.5, 1e-6, centered, clipvalue=clipvalue)
    fill_rms_slots(optimizer, model)

    def compute_loss(x, y, training, keep_prob):
        return compute_cross_entropy(y, model(x, training=training))

    return {"model": model, "optimizer": optimizer, "compute_loss": compute_loss}


def build_manual(rng):
    """No optimizer object, a fed learning rate, and a shorter last batch."""
    (x, y), rate = create_inputs(5), tf1.placeholder(tf.float32, [])
    variables = create_variable(rng, 5, 3), create_variable(rng, 3)
    loss = compute_cross_entropy(y, x @ variables[0] + variables[1])
    pairs = zip(variables, tf1.gradients(loss, variables), strict=True)
    train_op = tf.group(*(tf1.assign(v, v - rate * gradient) for v, gradient in pairs))
    feeds = create_feeds(rng, x, y)
    feeds[-1] = {key: value[:5] for key, value in feeds[-1].items()}
    return train_op, loss, [feed | {rate: 0.1 / (1 + i)} for i, feed in enumerate(feeds)]


def port_manual(scale=1.0):
    port, optimizer = port_softmax(), keras.optimizers.SGD()

    def compute_loss(x, y, rate):
        optimizer.learning_rate.assign(scale * rate)
        return port["compute_loss"](x, y)

    return port | {"optimizer": optimizer, "compute_loss": compute_loss}


port_forgotten_update_ops = port_batch_norm
port_large_epsilon = port_embedding_adam


@contextmanager
def enter_graph(control_flow_v2=False):
    if not control_flow_v2:
        tf1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            yield graph
    finally:
        tf1.enable_control_flow_v2()


def start_program(build, seed=0):
    """Return check_port's first four arguments, after training for `seed` steps."""
    if isinstance(build, str):
        build = globals()[f"build_{build}"]
    with enter_graph(control_flow_v2=build is build_resource):
        tf1.set_random_seed(seed)
        train_op, loss, feeds = build(np.random.default_rng(seed))
        session = tf1.Session(config=tf1.ConfigProto(device_count={"GPU": 0}))
        session.run(tf1.global_variables_initializer())
    for feed in feeds[:seed]:
        session.run(train_op, feed)
    return session, train_op, loss, feeds


@pytest.fixture(scope="session")
def programs():
    """`get_program` shares its sessions, and `start_program` returns one that a test may change."""
    return SimpleNamespace(
        start_program=start_program,
        get_program=cache(start_program),
        create_port=lambda name, **bug: globals()[f"port_{name}"](**bug),
        create_module=create_module,
    )
