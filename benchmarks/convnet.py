"""Time to a validation accuracy of 0.99. The answer is that accuracy.

All implementations have the same network, initial values and optimizer. One epoch reaches 0.99.
"""

from types import ModuleType
from typing import Any

import numpy as np

from benchmarks import harness
from benchmarks.harness import LESSON, Benchmark, Timer
from tf_tutorials import configs, data

CONFIG = configs.Convnet(epochs=1, learning_rate=0.2)
STEP_COUNT = CONFIG.count_steps(55_000)
KERNEL_SHAPES = (5, 5, 1, 16), (5, 5, 16, 32), (512, 128), (128, 10)


def create_initial_kernels(rng: np.random.Generator) -> list[np.ndarray]:
    return [
        rng.normal(0, np.sqrt(2 / np.prod(shape[:-1])), shape).astype(np.float32)
        for shape in KERNEL_SHAPES
    ]


def run_lesson(timer: Timer) -> float:
    return harness.train_lesson(timer, CONFIG).metrics["validation_accuracy"]


def create_keras_model(
    keras: ModuleType, class_count: int, peak_learning_rate: float, step_count: int
) -> Any:
    layers, warmup_steps = keras.layers, round(0.15 * step_count)
    he_normal = {"kernel_initializer": "he_normal"}

    class WarmupSchedule(keras.optimizers.schedules.LearningRateSchedule):
        def __call__(self, step: Any) -> Any:
            midpoint = keras.ops.cast(step, "float32") + 0.5
            decay = (step_count - midpoint) / (step_count - warmup_steps)
            return peak_learning_rate * keras.ops.minimum(midpoint / warmup_steps, decay)

    layer_stack = [layers.Rescaling(1 / 255)]
    for filter_count in 16, 32:
        layer_stack += [
            layers.Conv2D(filter_count, 5, **he_normal),
            layers.MaxPool2D(),
            layers.ReLU(),
        ]
    layer_stack += [
        layers.Flatten(),
        layers.Dense(128, "relu", **he_normal),
        layers.Dense(class_count, **he_normal),
    ]
    model = keras.Sequential(layer_stack)
    loss = keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.1)
    optimizer = keras.optimizers.SGD(WarmupSchedule(), CONFIG.momentum, nesterov=True)
    model.compile(optimizer, loss, steps_per_execution=50, jit_compile=False)
    return model


def run_keras(timer: Timer) -> float:
    keras, mnist = harness.import_tensorflow().keras, data.load_mnist()
    keras.utils.set_random_seed(0)
    with timer.measure():
        model = create_keras_model(keras, 10, CONFIG.learning_rate, STEP_COUNT)
        model.build([None, 28, 28, 1])
        for kernel, initial_value in zip(
            model.weights[::2], create_initial_kernels(np.random.default_rng(0)), strict=True
        ):
            kernel.assign(initial_value)
        labels = np.eye(10, dtype=np.float32)[mnist.train.labels]
        model.fit(mnist.train.features, labels, CONFIG.batch_size, CONFIG.epochs, verbose=0)
        logits = model.predict(mnist.validation.features, 1000, verbose=0)
    return np.mean(logits.argmax(axis=1) == mnist.validation.labels)


def run_pytorch(timer: Timer) -> float:
    import torch
    from torch.nn import functional

    mnist, rng = data.load_mnist(), np.random.default_rng(0)
    weights = list(map(torch.from_numpy, create_initial_kernels(rng)))
    biases = [torch.zeros(each.shape[-1]) for each in weights]
    weights[:2] = [
        each.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
        for each in weights[:2]
    ]
    parameters = [each.requires_grad_() for each in weights + biases]
    optimizer = torch.optim.SGD(parameters, momentum=CONFIG.momentum, nesterov=True, fused=True)

    def compute_logits(pixels: np.ndarray) -> torch.Tensor:
        feature_maps = torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255
        for kernel, bias in zip(weights[:2], biases, strict=False):
            feature_maps = torch.relu(
                functional.max_pool2d(functional.conv2d(feature_maps, kernel, bias), 2)
            )
        hidden = torch.relu(feature_maps.permute(0, 2, 3, 1).flatten(1) @ weights[2] + biases[2])
        return hidden @ weights[3] + biases[3]

    with timer.measure():
        order = np.concatenate([rng.permutation(55_000) for _ in range(CONFIG.epochs)])
        for step, indices in enumerate(order.reshape(STEP_COUNT, -1)):
            progress = (step + 0.5) / STEP_COUNT
            learning_rate = CONFIG.learning_rate * min(progress / 0.15, (1 - progress) / 0.85)
            optimizer.param_groups[0]["lr"] = learning_rate
            optimizer.zero_grad()
            labels = torch.from_numpy(mnist.train.labels[indices]).long()
            logits = compute_logits(mnist.train.features[indices])
            functional.cross_entropy(logits, labels, label_smoothing=0.1).backward()
            optimizer.step()
        with torch.no_grad():
            batch_logits = [
                compute_logits(batch.copy()) for batch in np.split(mnist.validation.features, 10)
            ]
    return np.mean(torch.cat(batch_logits).argmax(1).numpy() == mnist.validation.labels)


IMPLEMENTATIONS = {LESSON: run_lesson, "Keras": run_keras, "PyTorch": run_pytorch}
BENCHMARKS = {"convnet": Benchmark(IMPLEMENTATIONS, tolerance=0.003, min_answer=0.99)}
