"""Time to a validation accuracy of 0.99, beside Keras's and PyTorch's own MNIST examples.

Each baseline has its example's network and settings, and stops after the first epoch that reaches
the target, or at its example's epoch count. They take minutes, so run this with `--repeats 1`.
"""

import numpy as np

from benchmarks import convnet, harness
from benchmarks.harness import LESSON, Benchmark, Timer
from tf_tutorials import data

TARGET_ACCURACY = 0.99


def run_keras_example(timer: Timer) -> float:
    """keras.io's "Simple MNIST convnet": Adam, batches of 128, and up to 15 epochs."""
    keras, mnist = harness.import_tensorflow().keras, data.load_mnist()
    layers, train, validation = keras.layers, mnist.train, mnist.splits["validation"]
    keras.utils.set_random_seed(0)
    with timer.measure():
        model = keras.Sequential([layers.Rescaling(1 / 255)])
        for filter_count in 32, 64:
            model.add(layers.Conv2D(filter_count, 3, activation="relu"))
            model.add(layers.MaxPool2D())
        for layer in layers.Flatten(), layers.Dropout(0.5), layers.Dense(10, "softmax"):
            model.add(layer)
        model.compile("adam", "sparse_categorical_crossentropy")
        for _ in range(15):
            model.fit(train.features, train.labels, batch_size=128, verbose=0)
            predictions = model.predict(validation.features, 250, verbose=0).argmax(axis=1)
            if (accuracy := np.mean(predictions == validation.labels)) >= TARGET_ACCURACY:
                break
    return accuracy


def run_pytorch_example(timer: Timer) -> float:
    """pytorch/examples' `mnist`: Adadelta, batches of 64, and up to 14 epochs.

    Batches are sliced from a tensor, which is faster than the example's DataLoader.
    """
    import torch
    from torch import nn

    mnist = data.load_mnist()
    train, validation = mnist.train, mnist.splits["validation"]
    torch.manual_seed(1)
    model = nn.Sequential(
        *(nn.Conv2d(1, 32, 3), nn.ReLU()),
        *(nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Dropout(0.25), nn.Flatten()),
        *(nn.Linear(64 * 12 * 12, 128), nn.ReLU(), nn.Dropout(0.5)),
        nn.Linear(128, 10),
    )
    optimizer = torch.optim.Adadelta(model.parameters(), lr=1.0)

    def standardize_images(pixels: np.ndarray) -> torch.Tensor:
        return (torch.tensor(pixels).reshape(-1, 1, 28, 28) / 255 - 0.1307) / 0.3081

    with timer.measure():
        images, labels = standardize_images(train.features), torch.tensor(train.labels).long()
        validation_batches = standardize_images(validation.features).split(250)
        for epoch in range(14):
            optimizer.param_groups[0]["lr"] = 0.7**epoch
            model.train()
            for indices in torch.randperm(len(labels)).split(64):
                optimizer.zero_grad()
                nn.functional.cross_entropy(model(images[indices]), labels[indices]).backward()
                optimizer.step()
            model.eval()
            with torch.no_grad():
                predictions = torch.cat(list(map(model, validation_batches))).argmax(1).numpy()
            if (accuracy := np.mean(predictions == validation.labels)) >= TARGET_ACCURACY:
                break
    return accuracy


IMPLEMENTATIONS = {
    LESSON: convnet.run_lesson,
    "Keras's example": run_keras_example,
    "PyTorch's example": run_pytorch_example,
}
BENCHMARKS = {
    "convnet-examples": Benchmark(IMPLEMENTATIONS, tolerance=0.003, min_answer=TARGET_ACCURACY)
}
