import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import tensorflow as tf

from tf_tutorials.commands import run
from tf_tutorials.configs import LESSONS

COMMAND = [sys.executable, "-m", "tf_tutorials"]


@pytest.mark.parametrize(
    "arguments", ["list", "--help", "run -h", "run cubic", "run all --width 2"]
)
def test_cli_responds_without_importing_tensorflow(arguments):
    traced = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments.split()]
    imported = subprocess.run(traced, capture_output=True, text=True).stderr
    assert "tf_tutorials.cli" in imported
    assert not re.search(r"\| +(tensorflow|numpy|pandas)$", imported, re.MULTILINE)


def test_list_prints_each_lesson(command):
    names = [line.split()[0] for line in command("list").stdout.splitlines()]
    assert names == "linear logistic softmax housing sentiment bayesian convnet".split()  # noqa: SIM905


def test_run_prints_metrics_and_working_tensorboard_command(tmp_path):
    quiet = {name: value for name, value in os.environ.items() if not name.startswith("TF_CPP")}
    arguments = ["run", "housing", "--original", "--logdir", "my logs"]
    done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, env=quiet)
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(r"test_mse +22\.364\d +22\.3642", done.stdout)
    if os.name == "posix":
        pasted = [*shlex.split(done.stdout.splitlines()[-1]), "--inspect"]
        seen = subprocess.run(pasted, capture_output=True, text=True, cwd="/").stdout
        assert str(tmp_path / "my logs" / "housing") in seen
        assert "final/test_mse" in seen


def test_json_has_the_documented_fields(command):
    (record,) = json.loads(command("run", "Logistic", "--epochs", 20, "--json").stdout)
    assert record.pop("train_seconds") > 0
    assert re.fullmatch(r"[\d-]+default-epochs=20", Path(record.pop("run_dir")).name)
    metrics = {"train_loss", "train_accuracy", "test_accuracy", "final_learning_rate"}
    assert record.pop("metrics").keys() == metrics
    described = {"lesson": "logistic", "preset": "default", "data": "iris", "device": "CPU:0"}
    assert record == {**described, "stand_in": False}


def test_sweep_prints_validation_metrics_and_diverged_row(command):
    result = command("run", "housing", "--learning-rate", "0.001,0.01,10", "--epochs", 100)
    assert result.exit_code == 0
    assert "validation_mse" in result.stdout
    assert "test_mse" not in result.stdout
    assert re.search(r"^10 +diverged", result.stdout, re.MULTILINE)
    assert len(list(Path("logs").glob("housing/*/run.json"))) == 2


def test_run_reports_fallback_data_without_published_metrics(command, no_data):
    result = command("run", "softmax", "--offline", "--epochs", 1)
    assert "Using the embedded mnist-stand-in" in result.stderr
    assert "mnist-stand-in (not the full data)" in result.stdout
    assert "original" not in result.stdout
    (record,) = Path("logs").glob("softmax/*stand-in*/run.json")
    assert json.loads(record.read_text())["stand_in"] is True


def test_run_all_continues_after_failed_lesson(command, no_data):
    result = command("run", "all", "--original", "--json")
    records = {record["lesson"]: record for record in json.loads(result.stdout)}
    assert result.exit_code == 1
    assert list(records) == list(LESSONS)[:-1]  # The convnet has no original.
    finished = [lesson for lesson, record in records.items() if record["metrics"]]
    assert finished == ["linear", "logistic", "housing"]
    assert "Cannot get HW8_data.csv" in records["bayesian"]["error"]


def test_create_jobs_includes_every_lesson():
    assert [job.config.lesson for job in run.create_jobs("all", False, seed=[3])] == list(LESSONS)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run cubic", "'cubic' is not one of 'linear'"),
        ("run linear --learning-rate -1", "learning_rate must be a number > 0"),
        ("run linear --learning-rate nan", "learning_rate must be a number > 0"),
        ("run linear --epochs 1.5", "not an integer"),
        ("run linear --penalty ridge", "--penalty is not an option of run linear"),
        ("run all --epochs 3", "--epochs is not an option of run all"),
        ("run housing --strength 1", "strength has no effect without a penalty"),
        ("run housing --penalise-bias", "penalise_bias has no effect without a penalty"),
        ("run bayesian --original --target-acceptance 0.5", "no effect without adapt"),
        ("run convnet --original", "convnet has no original preset"),
        ("run linear --device tpu", "device must be auto, cpu or gpu"),
        ("run linear --target y", "given with --data"),
        ("run linear --data absent.csv", "absent.csv does not exist"),
        ("run linear --logdir file/logs", "Cannot write logs to"),
        ("run housing --learning-rate 10", "diverged at step"),
        ("run softmax --original", "Put https://"),
        ("run bayesian --offline --draws 5", "diagnostics need at least 8"),
        ("data --to mirror", "--to requires --fetch"),
        pytest.param(
            "run linear --device gpu",
            "TensorFlow sees 0 GPUs",
            marks=pytest.mark.skipif(bool(tf.config.list_physical_devices("GPU")), reason="a GPU"),
        ),
    ],
)
def test_cli_rejects_invalid_input_with_cause(arguments, cause, command, no_data):
    Path("file").touch()
    result = command(*arguments.split())
    assert result.exit_code in (1, 2)
    assert result.stdout == ""
    message = result.stderr[result.stderr.index("Error: ") :]
    assert cause in message
    assert len(message.splitlines()) <= 2


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_sigint_exits_130_and_keeps_logs(logs):
    child = subprocess.Popen(
        [*COMMAND, "run", "linear", "--epochs", "100000000"],
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background inherits an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        deadline = time.monotonic() + 90
        while not any(Path("logs").glob("*/*/checkpoints/checkpoint")):
            assert child.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.1)
        child.send_signal(signal.SIGINT)
        message, hint = child.communicate(timeout=30)[1].strip().splitlines()
    finally:
        child.kill()
    (run_dir,) = Path("logs/linear").iterdir()
    assert message == "Interrupted. The logs so far are kept."
    assert shlex.split(hint)[-3:] == ["tf-tutorials", "resume", str(run_dir.absolute())]
    assert child.returncode == 130
    assert logs(run_dir).values("loss")
    assert not (run_dir / "run.json").exists()


def test_import_changes_no_global_state():
    script = """
import os, warnings, matplotlib, numpy as np, tensorflow as tf
def state():
    tf32 = tf.config.experimental.tensor_float_32_execution_enabled()
    settings = {name: value for name, value in os.environ.items() if name.startswith("TF_")}
    return repr((settings, tf32, np.random.get_state(), dict.items(matplotlib.rcParams)))
before = state()
from tf_tutorials.lessons import bayesian, convnet, housing, logistic, sentiment, softmax
from tf_tutorials.graph_era import verification
assert state() == before and tf.executing_eagerly()
tf.config.threading.set_intra_op_parallelism_threads(1)  # Refused once TensorFlow has started.
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_prediction_imports_no_training_only_library():
    script = """
import sys, tf_tutorials.commands.predict, tf_tutorials.startup
tf_tutorials.startup.import_tensorflow_quietly()
import tf_tutorials.prediction
print(*sys.modules)
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert not {b"sklearn", b"matplotlib"} & set(process.stdout.split())
