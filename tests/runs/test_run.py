import itertools
import json
import logging
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tf_tutorials
from tf_tutorials import data
from tf_tutorials.lessons import bayesian, convnet, housing, linear, logistic, sentiment, softmax
from tf_tutorials.training import compute_outputs, epochs

CASES = {
    linear: data.generate_line,
    logistic: data.load_iris,
    softmax: data.load_mnist_fallback,
    housing: data.load_boston,
    sentiment: data.load_reviews_fallback,
    convnet: data.load_mnist_fallback,
}


@pytest.mark.parametrize("lesson", CASES, ids=lambda lesson: lesson.Config.lesson)
def test_train_is_deterministic_and_writes_all_summaries(lesson, logs, caplog):
    config, dataset = lesson.Config(epochs=2, batch_size=64, shuffle=True), CASES[lesson]()
    with caplog.at_level(logging.WARNING):
        result, repeated = lesson.train(config, dataset), lesson.train(config, dataset)
        other = lesson.train(replace(config, seed=1), dataset)
    assert not caplog.records
    assert result.metrics == repeated.metrics
    assert np.array_equal(result.batch_losses, repeated.batch_losses)
    assert not np.array_equal(result.batch_losses, other.batch_losses)
    assert result.run_dir != repeated.run_dir

    written = logs(result.run_dir)
    losses = written.values("cost" if lesson is logistic else "loss")
    assert list(losses.values()) == pytest.approx(result.history["loss"].tolist())
    assert ("validation_loss" in written.tags("scalars")) == (dataset.validation is not None)
    assert not any(tag.startswith("test") for tag in written.tags("scalars"))
    assert len(written.tags("histograms")) >= len(result.model.trainable_variables)
    scopes = {node.name.split("/")[0] for node in written.Graph().node}
    assert {"features", "model", "loss", "gradient_tape", "optimizer"} <= scopes
    assert scopes & {"labels", "targets"}
    assert len(scopes) <= 12
    assert written.values("batch_loss") if len(dataset.train) > 64 else len(losses) == 2
    assert written.tags("hparams")
    assert written.tags("images") == {f"figures/{name}" for name in result.figures}
    assert all(np.asarray(Image.open(each.path)).std() > 0 for each in result.figures.values())
    assert json.loads((result.run_dir / "run.json").read_text())["metrics"] == result.metrics


@pytest.mark.parametrize(
    "lesson, settings",
    [(linear, {}), (bayesian, {"epochs": 200, "draws": 50, "leapfrog_steps": 5, "vi_steps": 10})],
)
def test_saved_run_predicts_after_training_on_float64_data(lesson, settings):
    result = lesson.train(lesson.Config(**settings), data.load_course_points_fallback())
    predictions = tf_tutorials.load(result.run_dir).predict([-5.0, 5.0])
    expected = compute_outputs(result.model, np.array([[-5.0], [5.0]]))
    assert predictions.to_numpy() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("mode", ["eager", "graph", "xla"])
def test_train_weights_partial_batch_by_size(mode, monkeypatch):
    monkeypatch.setattr(epochs, "select_mode", lambda config, data: mode)
    result = housing.train(housing.Config(epochs=3, batch_size=90, shuffle=False))
    x, y = result.data.train.features, result.data.train.targets
    x, weights, means = np.hstack([x, np.ones_like(y)]), np.ones((13, 1)), np.zeros(3)
    for epoch, start in np.ndindex(3, 5):
        rows = slice(90 * start, 90 * start + 90)
        errors = x[rows] @ weights - y[rows]
        weights -= 0.01 * 2 * x[rows].T @ errors / len(errors)
        means[epoch] += np.sum(errors**2) / len(x)
    assert 0 < len(errors) < 90
    assert result.history["loss"].to_numpy() == pytest.approx(means, rel=1e-5)
    assert result.model.weights.numpy() == pytest.approx(weights[:-1], rel=1e-4)


def test_eager_mode_allows_numpy_access_in_loss():
    seen = []

    def loss(targets, predicted):
        seen.append(targets.numpy().item())
        return linear.compute_mean_squared_error(targets, predicted)

    with pytest.raises(AttributeError, match="eager=True"):
        linear.train(loss=loss)
    result = linear.train(linear.Config(epochs=1, eager=True), loss=loss)
    assert seen == 2 * result.data.train.targets[:, 0].tolist()  # Training, then train_loss.


def test_train_ignores_test_split():
    iris, config = data.load_iris(), logistic.Config(epochs=30, validation=0.2)
    corrupted = replace(iris, test=replace(iris.test, targets=iris.test.targets[::-1]))
    assert logistic.train(config, iris).history.equals(logistic.train(config, corrupted).history)


def test_compute_outputs_uses_bounded_batches():
    sizes = []

    def model(features):
        sizes.append(len(features))
        return tf.reduce_max(features, axis=[1, 2])

    images = np.broadcast_to(np.uint8(255), (5500, 28, 28, 1))
    assert np.array_equal(compute_outputs(model, images), np.ones((5500, 1)))
    assert max(sizes) <= 1000


def test_result_html_escapes_names():
    result = linear.train(linear.Config(epochs=1), replace(data.generate_line(), name="<i>x</i>"))
    assert "<table" in result._repr_html_()
    assert "&lt;i&gt;x" in result._repr_html_()
    assert "train_loss" in repr(result)


def test_convnet_graph_nests_layers_inside_model(logs):
    result = convnet.train(convnet.Config(epochs=1), data.load_mnist_fallback())
    paths = [node.name.split("/") for node in logs(result.run_dir).Graph().node]
    layers = {path[1] for path in paths if path[0] == "model"}
    assert layers == {"conv1", "conv2", "flatten", "dense", "output"}


@pytest.mark.parametrize("lesson", [linear, logistic, housing], ids=lambda each: each.Config.lesson)
def test_repeated_runs_trigger_no_retracing_warning(lesson, caplog):
    with caplog.at_level(logging.WARNING):
        for seed in range(6):
            lesson.train(lesson.Config(epochs=1, batch_size=40, seed=seed))
    assert not caplog.records


def test_published_metrics_appear_only_for_their_data_set():
    line, config = data.generate_line(), linear.Config(epochs=1)
    assert "0.5021" in repr(linear.train(config, line))
    assert "0.5021" not in repr(linear.train(config, replace(line, train=line.train[:20])))
    assert "0.5021" not in repr(linear.train(config, data.load_boston()))
    assert "0.9138" not in repr(softmax.train(softmax.Config(epochs=1), data.load_iris()))


def test_train_reports_score_no_better_than_baseline(capsys):
    logistic.train(logistic.Config(learning_rate=100))
    assert "no better than the baseline: test_accuracy is 0.3" in capsys.readouterr().err
    housing.train(housing.Config(epochs=2, validation=0.2))
    assert "no better than the baseline: validation_mse" in capsys.readouterr().err
    logistic.train()
    assert "baseline" not in capsys.readouterr().err


def test_train_propagates_os_error_from_model():
    class FailingLine(linear.Line):
        def __call__(self, features, training=False):
            if training:
                raise FileNotFoundError(2, "No such file", "embeddings.npy")
            return super().__call__(features)

    for lesson, eager in itertools.product([linear, housing], [False, True]):
        model = FailingLine(1, 1.0, np.random.default_rng(0))
        with pytest.raises(FileNotFoundError, match=r"embeddings\.npy"):
            lesson.train(lesson.Config(eager=eager), data.generate_line(), model=model)


@pytest.mark.skipif(sys.platform != "linux", reason="depends on Linux's PATH_MAX")
@pytest.mark.parametrize("length", [3990, 4020, 4090])
def test_run_names_cause_of_overlong_log_path(length, command, tmp_path):
    logdir = (f"{tmp_path}/" + ("d" * 99 + "/") * 41)[:length]
    result = command("run", "linear", "--epochs", 1, "--logdir", logdir)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert result.stderr.endswith("File name too long.\n")


WRITE_LIMITED = """
import resource, signal
from tf_tutorials import TutorialError, startup
startup.import_tensorflow_quietly()
from tf_tutorials.lessons import logistic
logistic.train()  # AutoGraph writes its generated code to files.
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
for limit in 100, 3000, 20_000, 150_000:
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        logistic.train()
    except TutorialError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits file sizes, as a full disk would")
def test_train_names_cause_of_failed_write():
    process = subprocess.run([sys.executable, "-c", WRITE_LIMITED], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    lines = process.stdout.splitlines()
    assert [line.startswith("Cannot write logs to") for line in lines] == [True] * 4
    assert all(line.endswith("File too large.") for line in lines)
