"""25 shuffled epochs of softmax regression on MNIST. The answer is the test accuracy."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from benchmarks import harness
from benchmarks.harness import LESSON, TF1_REFERENCE, Benchmark, Timer
from tf_tutorials import configs, data

CONFIG = configs.Softmax.original()
LEARNING_RATE, EPOCH_COUNT, BATCH_SIZE = CONFIG.learning_rate, CONFIG.epochs, CONFIG.batch_size


def load_arrays(split_name: str = "train") -> tuple[np.ndarray, np.ndarray]:
    split = data.load_mnist().splits[split_name]
    return split.features.reshape(-1, 784) / np.float32(255), split.labels


def iterate_epoch_indices() -> Iterator[np.ndarray]:
    """Yield each epoch's row indices, `[steps, batch]`."""
    rng = np.random.default_rng(0)
    return (rng.permutation(55_000).reshape(-1, BATCH_SIZE) for _ in range(EPOCH_COUNT))


def create_batch_indices() -> np.ndarray:
    """Return the row indices of every step, `[steps, batch]`."""
    return np.concatenate(list(iterate_epoch_indices()))


def compute_test_accuracy(weights: ArrayLike, bias: ArrayLike) -> float:
    x, y = load_arrays("test")
    return np.mean((x @ np.asarray(weights) + np.asarray(bias)).argmax(axis=1) == y)


def run_lesson(timer: Timer) -> float:
    return harness.train_lesson(timer, CONFIG).metrics["test_accuracy"]


def run_tf1_reference(timer: Timer) -> float:
    harness.import_tensorflow()
    from benchmarks.tf1_training import SummarySpec, get_named_variables, train_reference
    from tf_tutorials.graph_era.originals.softmax import build_graph, create_feeds

    mnist = data.load_mnist()
    (x, y), validation_feeds = create_feeds(mnist.train), create_feeds(mnist.validation)
    epochs = (((x[indices], y[indices]) for indices in epoch) for epoch in iterate_epoch_indices())
    spec = SummarySpec(get_named_variables)
    model, _ = train_reference(timer, build_graph, CONFIG, spec, epochs, len(x), validation_feeds)
    return compute_test_accuracy(*model.session.run(model.variables))


def run_tf_data(timer: Timer) -> float:
    tf, (x, y) = harness.import_tensorflow(), load_arrays()
    with timer.measure():
        variables = weights, bias = tf.Variable(tf.zeros([784, 10])), tf.Variable(tf.zeros(10))

        @tf.function
        def train_step(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
            with tf.GradientTape() as tape:
                losses = tf.nn.sparse_softmax_cross_entropy_with_logits(y, x @ weights + bias)
                loss = tf.reduce_mean(losses)
            for variable, gradient in zip(variables, tape.gradient(loss, variables), strict=True):
                variable.assign_sub(LEARNING_RATE * gradient)
            return loss

        dataset = tf.data.Dataset.from_tensor_slices((x, y)).shuffle(len(x), seed=0)
        for batch in dataset.batch(BATCH_SIZE).repeat(EPOCH_COUNT).prefetch(tf.data.AUTOTUNE):
            train_step(*batch)
    return compute_test_accuracy(weights, bias)


def run_keras(timer: Timer) -> float:
    keras, (x, y) = harness.import_tensorflow().keras, load_arrays()
    keras.utils.set_random_seed(0)
    with timer.measure():
        model = keras.Sequential([keras.layers.Dense(10, kernel_initializer="zeros")])
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        optimizer = keras.optimizers.SGD(LEARNING_RATE)
        model.compile(optimizer, loss, steps_per_execution=550, jit_compile=False)
        model.fit(x, y, BATCH_SIZE, EPOCH_COUNT, verbose=0)
    return compute_test_accuracy(*model.get_weights())


def run_pytorch(timer: Timer) -> float:
    import torch

    x, y = map(torch.from_numpy, load_arrays())
    y = y.long()
    torch.set_num_threads(1)  # Faster than two threads at this batch size.
    with timer.measure():
        weights, bias = (torch.zeros(shape, requires_grad=True) for shape in ((10, 784), (10,)))
        for indices in torch.from_numpy(create_batch_indices()):
            logits = torch.nn.functional.linear(x.index_select(0, indices), weights, bias)
            loss = torch.nn.functional.cross_entropy(logits, y[indices])
            gradients = torch.autograd.grad(loss, (weights, bias))
            with torch.no_grad():
                weights.sub_(gradients[0], alpha=LEARNING_RATE)
                bias.sub_(gradients[1], alpha=LEARNING_RATE)
    return compute_test_accuracy(weights.detach().T, bias.detach())


def run_jax(timer: Timer) -> float:
    """Uses the lesson's optimizations: uint8 pixels, and weights as `[classes, pixels]`.

    It computes the lesson's metrics too: the loss and accuracy of each batch, and of the validation
    split after each epoch.
    """
    jax, mnist = harness.import_jax(), data.load_mnist()
    from jax import Array
    from jax import numpy as jnp

    type Parameters = tuple[Array, Array]
    type Metrics = tuple[Array, Array]  # The loss and the accuracy.
    type Examples = tuple[Array, Array]

    def compute_metrics(parameters: Parameters, x: Array, y: Array) -> Metrics:
        logits = (x * np.float32(1 / 255)) @ parameters[0].T + parameters[1]
        loss = -jnp.mean(jnp.sum(jax.nn.log_softmax(logits) * jax.nn.one_hot(y, 10), axis=1))
        return loss, jnp.mean(logits.argmax(axis=1) == y)

    @jax.jit
    def train_model(train: Examples, validation: Examples, epochs: Array) -> tuple:
        def train_step(parameters: Parameters, indices: Array) -> tuple[Parameters, Metrics]:
            batch = (array[indices] for array in train)
            metrics, gradients = jax.value_and_grad(compute_metrics, has_aux=True)(
                parameters, *batch
            )
            return jax.tree.map(lambda p, g: p - LEARNING_RATE * g, parameters, gradients), metrics

        def train_epoch(parameters: Parameters, batch_indices: Array) -> tuple[Parameters, tuple]:
            parameters, metrics = jax.lax.scan(train_step, parameters, batch_indices)
            return parameters, (metrics, compute_metrics(parameters, *validation))

        return jax.lax.scan(train_epoch, (jnp.zeros((10, 784)), jnp.zeros(10)), epochs)

    with timer.measure():
        splits = mnist.train, mnist.validation
        examples = [(split.features.reshape(-1, 784), split.labels) for split in splits]
        epochs = np.stack(list(iterate_epoch_indices()))
        (weights, bias), _ = jax.block_until_ready(train_model(*examples, epochs))
    return compute_test_accuracy(weights.T, bias)


def run_numpy(timer: Timer) -> float:
    x, y = load_arrays()
    weights, bias = np.zeros((784, 10), np.float32), np.zeros(10, np.float32)
    rows = np.arange(BATCH_SIZE)
    with timer.measure():
        for indices in create_batch_indices():
            batch, labels = x.take(indices, axis=0), y[indices]
            logits = batch @ weights + bias
            probabilities = np.exp(logits - logits.max(axis=1, keepdims=True))
            probabilities /= probabilities.sum(axis=1, keepdims=True)
            np.log(probabilities[rows, labels]).mean()  # Every implementation computes the loss.
            logit_update = probabilities  # In place: (probabilities − one-hot labels) × scale.
            logit_update[rows, labels] -= 1
            logit_update *= LEARNING_RATE / BATCH_SIZE
            weights -= batch.T @ logit_update
            bias -= logit_update.sum(axis=0)
    return compute_test_accuracy(weights, bias)


IMPLEMENTATIONS = {
    LESSON: run_lesson,
    TF1_REFERENCE: run_tf1_reference,
    "tf.data": run_tf_data,
    "Keras": run_keras,
    "PyTorch": run_pytorch,
    "JAX": run_jax,
    "NumPy": run_numpy,
}
BENCHMARKS = {"softmax": Benchmark(IMPLEMENTATIONS, tolerance=0.002)}
