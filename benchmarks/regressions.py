"""linear, logistic and housing, as published and at ten times the steps. The answer is the loss."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from benchmarks import harness
from benchmarks.harness import LESSON, TF1_REFERENCE, Benchmark, Timer
from tf_tutorials import configs, data

if TYPE_CHECKING:
    from benchmarks.tf1_training import SummarySpec
    from tf_tutorials.graph_era.reference import ReferenceModel

type Config = configs.Linear | configs.Logistic | configs.Housing

# A lesson's `load_data` would import TensorFlow into the NumPy baseline's process.
LOADERS = {
    "linear": data.generate_line,
    "logistic": partial(data.load_iris, original=True),
    "housing": partial(data.load_boston, original=True),
}


def load_batches(config: Config) -> list[data.Split]:
    train = LOADERS[config.lesson]().train
    return [train[i : i + 1] for i in range(len(train))] if config.batch_size else [train]


def create_initial_values(config: Config) -> np.ndarray:
    """Return the lesson's initial values as `[features + 1, outputs]`. The last row is the bias."""
    if config.lesson == "housing":
        return np.ones((14, 1), np.float32)
    shape = (2, 1) if config.lesson == "linear" else (5, 3)
    return np.random.default_rng(0).normal(0, config.start_scale, shape).astype(np.float32)


def run_lesson(config: Config, timer: Timer) -> float:
    return harness.train_lesson(timer, config).batch_losses[-1]


def configure_reference(config: Config) -> tuple[Callable[[], ReferenceModel], SummarySpec]:
    """Return the function that builds the TF1 graph, and the lesson's summaries."""
    from benchmarks.tf1_training import SummarySpec, get_named_variables
    from tf_tutorials.graph_era.originals import import_original

    lesson = harness.import_lesson(config.lesson)
    build_graph, values = import_original(config.lesson).build_graph, create_initial_values(config)
    if config.lesson == "linear":
        return partial(build_graph, *values[:, 0]), SummarySpec(get_named_variables)
    if config.lesson == "logistic":
        return partial(build_graph, values[:-1], values[-1]), SummarySpec(
            lambda model: get_named_variables(model, "biases") | {"output": model.outputs},
            loss_tag="cost",
            block_size=lesson.BLOCK_SIZE,
        )
    return build_graph, SummarySpec(
        lambda model: {"weights": model.variables[0][:-1], "bias": model.variables[0][-1]},
        block_size=min(config.evaluation_interval, lesson.MAX_BLOCK_SIZE),
    )


def run_tf1_reference(config: Config, timer: Timer) -> float:
    harness.import_tensorflow()
    from benchmarks.tf1_training import train_reference
    from tf_tutorials.graph_era.originals import import_original

    batches = load_batches(config)
    epochs = [list(map(import_original(config.lesson).create_feeds, batches))] * config.epochs
    build_graph, spec = configure_reference(config)
    _, loss = train_reference(timer, build_graph, config, spec, epochs, sum(map(len, batches)))
    return loss


def run_numpy(config: Config, timer: Timer) -> float:
    weights, is_logistic = create_initial_values(config), config.lesson == "logistic"
    batches = [
        (
            np.hstack([batch.features, np.ones((len(batch), 1), np.float32)]),
            np.eye(3, dtype=np.float32)[batch.labels] if is_logistic else batch.targets,
        )
        for batch in load_batches(config)
    ]
    with timer.measure():
        for features, targets in batches * config.epochs:
            if is_logistic:
                outputs = 1 / (1 + np.exp(-features @ weights))
                errors = outputs - targets
                loss = np.vdot(errors, errors) / 2
                output_gradient = errors * outputs * (1 - outputs)
            else:
                errors = features @ weights - targets
                loss = np.vdot(errors, errors) / len(features)
                output_gradient = errors * (2 / len(features))
            weights -= config.learning_rate * (features.T @ output_gradient)
    return loss


def create_benchmark(config: Config) -> Benchmark:
    functions = {LESSON: run_lesson, TF1_REFERENCE: run_tf1_reference, "NumPy": run_numpy}
    implementations = {name: partial(function, config) for name, function in functions.items()}
    return Benchmark(implementations, tolerance=1e-3)


BENCHMARKS = {
    config_class.lesson + suffix: create_benchmark(
        config_class.original(epochs=multiplier * config_class().epochs)
    )
    for config_class in (configs.Linear, configs.Logistic, configs.Housing)
    for suffix, multiplier in (("", 1), ("-x10", 10))
}
