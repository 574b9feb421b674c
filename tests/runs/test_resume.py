"""An interrupted or killed run resumes to the result and curves of an uninterrupted one."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

from tf_tutorials import data
from tf_tutorials.inference import vi
from tf_tutorials.lessons import bayesian, convnet, housing, linear, logistic, sentiment, softmax
from tf_tutorials.runs import checkpoints, resumption
from tf_tutorials.training import SGD
from tf_tutorials.training.history import History

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


@contextmanager
def interrupt_at_step(step_count):
    """Send SIGINT during the first call of the inner loop that reaches `step_count`."""
    append = History.append

    def append_with_signal(history, outputs):
        if history.step_count < step_count <= history.step_count + len(outputs["loss"]):
            signal.raise_signal(signal.SIGINT)
        append(history, outputs)

    # A test process in the background inherits an ignored SIGINT.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(History, "append", append_with_signal)
            yield
    finally:
        signal.signal(signal.SIGINT, handler)


def train_until_interrupt(lesson, step_count, config=None, dataset=None, **components):
    old_runs = set(Path("logs").glob("*/*"))
    with interrupt_at_step(step_count), pytest.raises(KeyboardInterrupt):
        lesson.train(config, dataset, **components)
    (run_dir,) = set(Path("logs").glob("*/*")) - old_runs
    return run_dir


def read_run(run_dir, logs):
    """Return the metrics, history, files, and every event of every curve and histogram."""
    metrics = json.loads((run_dir / "run.json").read_text())["metrics"]
    events = logs(run_dir)
    curves = {
        tag: [(event.step, event.tensor_proto.SerializeToString()) for event in events.Tensors(tag)]
        for tag in events.tags("scalars") | events.tags("histograms")
        if "seconds" not in tag
    }
    return {
        "metrics": {name: value for name, value in metrics.items() if "seconds" not in name},
        "history": (run_dir / "history.csv").read_text(),
        "files": {path.name for path in run_dir.iterdir() if "tfevents" not in path.name},
        "curves": curves,
        "graph": len(events.Graph().node),
    }


@pytest.mark.parametrize(
    ("lesson", "settings", "load_data", "step_count"),
    [
        (linear, {"batch_size": 7, "shuffle": True, "epochs": 9, "validation": 0.2}, None, 17),
        (logistic, {"tolerance": 0.2}, None, 135),
        (housing, {"penalty": "lasso", "batch_size": 90, "epochs": 60}, None, 1),
        (softmax, {"epochs": 4}, data.load_mnist_fallback, 1),
        (sentiment, {"epochs": 2, "width": 4, "folds": 2}, data.load_reviews_fallback, 36),
        (convnet, {"epochs": 2}, data.load_mnist_fallback, 20),
    ],
    ids=lambda value: getattr(value, "__name__", "").rpartition(".")[2],
)
def test_resume_after_sigint_matches_uninterrupted_run(
    lesson, settings, load_data, step_count, command, logs
):
    config, dataset = lesson.Config(**settings), load_data and load_data()
    expected = lesson.train(config, dataset).run_dir
    run_dir = train_until_interrupt(lesson, step_count, config, dataset)
    assert (run_dir / "checkpoints" / "checkpoint").exists()
    result = command("resume", run_dir, "--json")
    assert json.loads(result.stdout)[0]["run_dir"] == str(run_dir.absolute())
    assert read_run(run_dir, logs) == read_run(expected, logs)


def test_resume_bayesian_repeats_only_interrupted_stage(command, logs, monkeypatch):
    config = bayesian.Config(epochs=250, draws=40, leapfrog_steps=10, chains=2, vi_steps=100)
    expected = bayesian.train(config, data.load_course_points_fallback()).run_dir
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(vi, "fit", lambda *arguments, **options: 1 / 0)
        bayesian.train(config, data.load_course_points_fallback())
    (run_dir,) = set(expected.parent.iterdir()) - {expected}
    monkeypatch.setattr(bayesian.hmc, "sample", lambda *arguments, **options: 1 / 0)
    assert command("resume", run_dir).exit_code == 0
    assert read_run(run_dir, logs) == read_run(expected, logs)
    assert (run_dir / "predictive.csv").read_text() == (expected / "predictive.csv").read_text()


# Checkpoints after every call of the inner loop. Each run is forked before TensorFlow's runtime
# starts, and sends itself SIGKILL on the given call of the given function.
KILL_SCRIPT = """
import os, signal, sys
from tf_tutorials.startup import import_tensorflow_quietly
import_tensorflow_quietly()
import tensorflow as tf
from tensorflow.python.lib.io import file_io
from tf_tutorials.lessons import housing
from tf_tutorials.runs import base, checkpoints
checkpoints.CHECKPOINT_SECONDS, checkpoints.MAX_OVERHEAD = 0, 1e9

def kill_on_call(owner, name, call_count):
    function, calls = getattr(owner, name), []
    def count_call(*arguments, **options):
        calls.append(None)
        if len(calls) == call_count:
            os.kill(os.getpid(), signal.SIGKILL)
        return function(*arguments, **options)
    setattr(owner, name, count_call)

for moment in [
    (tf.train.CheckpointManager, "save", 1),  # Before any checkpoint.
    (tf.summary, "histogram", 4),  # Between two summaries of one epoch.
    (file_io, "atomic_write_string_to_file", 9),  # In a checkpoint, before the manager's index.
    (tf.train.CheckpointManager, "_sweep", 12),  # In a checkpoint, before the old one is deleted.
    (base, "export_model", 1),  # After the final summaries.
]:
    if not (child := os.fork()):
        kill_on_call(*moment)
        housing.train(housing.Config(epochs=50, batch_size=90))
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL, moment
"""


def test_resume_after_sigkill_matches_uninterrupted_run(command, logs):
    subprocess.run([sys.executable, "-c", KILL_SCRIPT], check=True, timeout=300)
    run_dirs = list(Path("logs/housing").iterdir())
    expected = read_run(housing.train(housing.Config(epochs=50, batch_size=90)).run_dir, logs)
    assert len(run_dirs) == 5
    for run_dir in run_dirs:
        assert command("resume", run_dir).exit_code == 0
        assert read_run(run_dir, logs) == expected


@pytest.fixture
def table():
    table = pd.DataFrame({"x": [value**0.5 for value in range(40)], "y": range(0, 80, 2)})
    table.to_csv("table.csv", index=False)
    return table


def test_resume_reloads_custom_data_after_second_interrupt(table, command, logs, monkeypatch):
    config, dataset = housing.Config(seed=3), data.load("table.csv", "housing", seed=3)
    expected = housing.train(config, dataset).run_dir
    run_dir = train_until_interrupt(housing, 100, config, dataset).absolute()
    monkeypatch.chdir("logs")
    with interrupt_at_step(500):
        assert command("resume", run_dir).exit_code == 130
    assert command("resume", run_dir).exit_code == 0
    assert read_run(run_dir, logs) == read_run(expected, logs)


def test_resume_rejects_with_cause(table, command):
    def get_error(run_dir):
        result = command("resume", run_dir)
        assert (result.exit_code, result.stdout) == (1, "")
        return result.stderr.splitlines()[-1]

    config = housing.Config(epochs=50)
    assert "the run has finished" in get_error(housing.train(config).run_dir)
    run_dir = train_until_interrupt(housing, 5, config, optimizer=SGD(0.1))
    assert "its optimizer came from Python" in get_error(run_dir)
    run_dir = train_until_interrupt(housing, 5, config, data.load(table, "housing"))
    assert "its data, table, came from Python" in get_error(run_dir)
    run_dir = train_until_interrupt(housing, 5, config, data.load_boston().split_validation(0.1, 0))
    assert "its data, boston, came from Python" in get_error(run_dir)

    run_dir = train_until_interrupt(housing, 5, config, data.load("table.csv", "housing"))
    assert "Did you mean" in get_error("logs")
    with resumption.lock_run(run_dir), ThreadPoolExecutor() as executor:
        assert "it is still running" in executor.submit(get_error, run_dir).result()
    (table * 2).to_csv("table.csv", index=False)
    assert "its data, table.csv, has changed" in get_error(run_dir)
    Path("table.csv").unlink()
    assert "table.csv does not exist" in get_error(run_dir)

    table.to_csv("table.csv", index=False)
    next(run_dir.glob("checkpoints/*.data*")).write_bytes(b"")
    assert "checkpoint" in get_error(run_dir)


def test_resume_accepts_brackets_in_path(command, monkeypatch):
    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "MAX_OVERHEAD", 1e9)
    config = housing.Config(epochs=50, logdir="runs [1]")
    with interrupt_at_step(9), pytest.raises(KeyboardInterrupt):
        housing.train(config)
    (run_dir,) = Path("runs [1]/housing").iterdir()
    assert len(list((run_dir / "checkpoints").iterdir())) == 3
    (record,) = json.loads(command("resume", run_dir, "--json").stdout)
    assert record["metrics"] == housing.train(config).metrics


def test_diverged_run_is_not_resumable(command):
    assert command("run", "housing", "--learning-rate", 50).exit_code == 1
    (run_dir,) = Path("logs/housing").iterdir()
    assert "it has no resume.json" in command("resume", run_dir).stderr
