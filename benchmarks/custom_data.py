"""Custom data: from files to a test metric, and from files to a saved model's predictions.

The lesson's time covers all of `load` and `train`, including the logs, plots and SavedModel that
the baselines do not write.
"""

import json
import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

import tf_tutorials
from benchmarks import convnet, harness
from benchmarks.harness import LESSON, Benchmark, Timer
from tf_tutorials import data

LAST_RUN_PATH = Path("last_run.json")
SOURCES = {
    "housing": "numbers.csv",
    "softmax": "classes.csv",
    "sentiment": "texts",
    "convnet": "images",
}
PREDICTION_SCRIPT = """
import pickle, sys, pandas, pyarrow.csv
model = pickle.load(open(sys.argv[1], "rb"))
scores = model.predict_proba(pandas.read_csv(sys.argv[2], engine="pyarrow").drop(columns="y"))
columns = {"prediction": model.classes_[scores.argmax(1)], "probability": scores.max(1)}
pyarrow.csv.write_csv(pyarrow.table(columns), sys.stdout.buffer)
"""


def create_input_files(lesson: str) -> None:
    """Write a million rows by 50 correlated columns, 20,000 texts, or 10,000 PNG files."""
    path, rng = Path(SOURCES[lesson]), np.random.default_rng(0)
    if path.exists():
        return
    if lesson == "sentiment":
        words = np.array(["".join(word) for word in rng.choice(list("abcdefghij"), (30_000, 7))])
        for i in range(20_000):
            (directory := path / "ab"[i % 2]).mkdir(parents=True, exist_ok=True)
            word_indices = (30_000 * rng.random(200) ** 3).astype(int)
            word_indices[:15] = 2 * rng.integers(500, size=15) + i % 2
            (directory / f"{i}.txt").write_text(" ".join(words[word_indices]))
    elif lesson == "convnet":
        digits = data.load_mnist().train[:10_000]
        for i, (pixels, label) in enumerate(zip(digits.features, digits.labels, strict=True)):
            (path / str(label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels[..., 0]).save(path / str(label) / f"{i}.png")
    else:
        import pyarrow.csv

        x = rng.normal(size=(1_000_000, 50)) @ (np.eye(50) + 0.1 * rng.normal(size=(50, 50)))
        y = x @ rng.normal(size=(50, 3)) + 3 * rng.normal(size=(len(x), 3))
        columns = {f"x{i}": (x[:, i] * 10.0 ** (i % 4)).round(3) for i in range(50)}
        target = y[:, 0].round(3) if lesson == "housing" else np.array([*"abc"])[y.argmax(axis=1)]
        pyarrow.csv.write_csv(pyarrow.table({**columns, "y": target}), path)


def train_with_lesson(lesson: str, timer: Timer) -> float:
    module = harness.import_lesson(lesson)
    with timer.measure():
        result = module.train(data=data.load(SOURCES[lesson], lesson))
    last_run = {"run_dir": str(result.run_dir), "epochs": result.config.epochs}
    LAST_RUN_PATH.write_text(json.dumps(last_run))
    return result.metrics["test_r2" if lesson == "housing" else "test_accuracy"]


def read_last_run() -> dict[str, Any]:
    """Return the directory and epoch count of the lesson's most recent run."""
    return json.loads(LAST_RUN_PATH.read_text())


def ensure_run(lesson: str) -> str:
    """Return the directory of a run of `lesson`, training one if necessary."""
    if not LAST_RUN_PATH.exists() or Path(read_last_run()["run_dir"]).parent.name != lesson:
        train_with_lesson(lesson, Timer())
    return read_last_run()["run_dir"]


def predict_with_lesson(lesson: str, timer: Timer) -> float:
    harness.import_lesson(lesson)
    run_dir = ensure_run(lesson)
    with timer.measure():
        predictions = tf_tutorials.load(run_dir).predict(Path(SOURCES[lesson]))
    return summarize_predictions(predictions["prediction"].to_numpy())


def summarize_predictions(predictions: np.ndarray) -> float:
    """Return the mean of numeric predictions, or the fraction that are the first class."""
    if predictions.dtype.kind == "f":
        return predictions.mean()
    return np.mean(np.isin(predictions.astype(str), ["a", "0"]))


def read_examples(lesson: str) -> tuple[Any, Any]:
    if lesson == "sentiment":
        paths = sorted(Path("texts").glob("*/*.txt"))
        return [path.read_text() for path in paths], [path.parent.name for path in paths]
    table = pd.read_csv(SOURCES[lesson], engine="pyarrow")
    return table, table.pop("y")


def train_with_scikit_learn(lesson: str, timer: Timer) -> float:
    if lesson == "sentiment":
        network = MLPClassifier([50], batch_size=100, learning_rate_init=0.01, random_state=0)
        vectorizer = CountVectorizer(binary=True, min_df=2, dtype=np.float32)
        model = make_pipeline(
            vectorizer, Normalizer(), network.set_params(max_iter=read_last_run()["epochs"])
        )
    else:
        estimator = LinearRegression() if lesson == "housing" else LogisticRegression()
        model = make_pipeline(StandardScaler(), estimator)
    with timer.measure():
        x, test_x, y, test_y = train_test_split(
            *read_examples(lesson), test_size=0.2, random_state=0
        )
        score = model.fit(x, y).score(test_x, test_y)
    Path(f"{lesson}.pickle").write_bytes(pickle.dumps(model))
    return score


def ensure_pickled_model(lesson: str) -> Path:
    if not (model_path := Path(f"{lesson}.pickle")).exists():
        train_with_scikit_learn(lesson, Timer())
    return model_path


def predict_with_scikit_learn(lesson: str, timer: Timer) -> float:
    model_path = ensure_pickled_model(lesson)
    with timer.measure():
        predictions = pickle.loads(model_path.read_bytes()).predict(read_examples(lesson)[0])
    return summarize_predictions(predictions)


def time_prediction_process(arguments: list[str], timer: Timer) -> float:
    """Time a whole Python process, imports included, that prints predictions as CSV."""
    with timer.measure(), Path("predictions.csv").open("wb") as output:
        subprocess.run([sys.executable, *arguments, SOURCES["softmax"]], stdout=output, check=True)
    return summarize_predictions(pd.read_csv("predictions.csv")["prediction"].to_numpy())


def predict_with_command(timer: Timer) -> float:
    return time_prediction_process(["-m", "tf_tutorials", "predict", ensure_run("softmax")], timer)


def predict_with_scikit_learn_script(timer: Timer) -> float:
    arguments = ["-c", PREDICTION_SCRIPT, str(ensure_pickled_model("softmax"))]
    return time_prediction_process(arguments, timer)


def load_image_dataset(keras: ModuleType, **options: Any) -> Any:
    options |= {"color_mode": "grayscale", "image_size": (28, 28), "label_mode": "categorical"}
    return keras.utils.image_dataset_from_directory("images", batch_size=100, **options)


def train_with_keras(lesson: str, timer: Timer) -> float:
    keras, epochs = harness.import_tensorflow().keras, read_last_run()["epochs"]
    keras.utils.set_random_seed(0)
    with timer.measure():
        train, test = load_image_dataset(keras, validation_split=0.2, subset="both", seed=0)
        model = convnet.create_keras_model(keras, 10, 0.05, epochs * len(train))
        model.fit(train.cache(), epochs=epochs, verbose=0)
        is_correct = [np.argmax(model(x), 1) == np.argmax(y, 1) for x, y in test]
    keras.Sequential(model.layers).save(f"{lesson}.keras")  # Without the optimizer.
    return np.concatenate(is_correct).mean()


def predict_with_keras(lesson: str, timer: Timer) -> float:
    keras = harness.import_tensorflow().keras
    if not (model_path := Path(f"{lesson}.keras")).exists():
        train_with_keras(lesson, Timer())
    with timer.measure():
        logits = keras.models.load_model(model_path).predict(
            load_image_dataset(keras, shuffle=False), verbose=0
        )
    return summarize_predictions(logits.argmax(axis=1))


def create_benchmark(lesson: str, stage: str) -> Benchmark:
    names = LESSON, "Keras" if lesson == "convnet" else "scikit-learn"
    implementations = {name: partial(STAGES[stage][name], lesson) for name in names}
    return Benchmark(
        implementations, tolerance=0.02, create_inputs=partial(create_input_files, lesson)
    )


STAGES = {
    "train": {
        LESSON: train_with_lesson,
        "scikit-learn": train_with_scikit_learn,
        "Keras": train_with_keras,
    },
    "predict": {
        LESSON: predict_with_lesson,
        "scikit-learn": predict_with_scikit_learn,
        "Keras": predict_with_keras,
    },
}
BENCHMARKS = {
    f"{stage}-{Path(source).stem}": create_benchmark(lesson, stage)
    for lesson, source in SOURCES.items()
    for stage in STAGES
}
BENCHMARKS["predict-process"] = Benchmark(
    {LESSON: predict_with_command, "scikit-learn": predict_with_scikit_learn_script},
    tolerance=0.02,
    create_inputs=partial(create_input_files, "softmax"),
)
