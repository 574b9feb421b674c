"""Run directories: stored ones open, and corrupt or unfinished ones are rejected."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import tf_tutorials
from tf_tutorials import TutorialError, configs, data
from tf_tutorials.runs import directory

STORED = Path(__file__).parents[1] / "stored_runs" / "v1"
REQUIRED_FILES = json.loads((STORED / "table" / "run.json").read_text(encoding="utf-8"))["sha256"]

# One finished run, then one that dies, as if killed, with everything written but its last rename.
KILLED = """
import os, pathlib
from tf_tutorials.lessons import linear
linear.train(linear.Config(epochs=2))
replace = pathlib.Path.replace
pathlib.Path.replace = lambda old, new: os._exit(9) if new.name == "run.json" else replace(old, new)
linear.train(linear.Config(epochs=2))
"""


@pytest.mark.parametrize(
    "inputs",
    sorted(path for path in STORED.parent.glob("v*/*") if path.is_file()),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_stored_run_reproduces_predictions(inputs):
    run = inputs.with_suffix("")
    predictions = tf_tutorials.load(run).predict(inputs)
    predictions = predictions.drop(columns=["file", "row"], errors="ignore")
    expected = pd.read_csv(run / "expected.csv")
    pd.testing.assert_frame_equal(predictions, expected, check_dtype=False, rtol=1e-4)


@pytest.mark.parametrize("name", ["run.json", *REQUIRED_FILES])
@pytest.mark.parametrize("corruption", ["cut", "removed"])
def test_predict_rejects_corrupt_run(command, name, corruption):
    path = Path(shutil.copytree(STORED / "table", "run"), name)
    if corruption == "cut":
        path.write_bytes(path.read_bytes()[:-1])
    else:
        path.unlink()
    result = command("predict", "run", STORED / "table.csv")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert name in result.stderr


def test_load_rejects_newer_format_version():
    Path("run.json").write_text('{"format_version": 3}', encoding="utf-8")
    with pytest.raises(TutorialError, match="format version 3: upgrade"):
        tf_tutorials.load(".")


def test_load_suggests_run_inside_parent_directory():
    with pytest.raises(TutorialError, match=r"Did you mean .*text"):
        tf_tutorials.load(STORED)


def test_load_rejects_run_killed_before_run_json(command):
    assert subprocess.run([sys.executable, "-c", KILLED], capture_output=True).returncode == 9
    finished, killed = sorted(Path("logs/linear").iterdir())
    assert len(tf_tutorials.load(finished).predict([1.0])) == 1
    assert (killed / "model" / "saved_model.pb").exists()
    with pytest.raises(TutorialError, match="not a finished run"):
        tf_tutorials.load(killed)
    assert command("resume", killed).exit_code == 0
    assert (
        tf_tutorials.load(killed).predict([1.0]).equals(tf_tutorials.load(finished).predict([1.0]))
    )


def test_create_run_directory_is_unique_across_threads():
    with ThreadPoolExecutor(8) as threads:
        created = set(
            threads.map(
                lambda _: directory.create_run_directory(configs.Linear(), data.generate_line()),
                range(16),
            )
        )
    assert len(created) == 16


def test_run_name_omits_settings_of_replaced_component():
    config = configs.Linear(learning_rate=0.3, epochs=7)
    created = directory.create_run_directory(config, data.generate_line(), {"optimizer": "SGD"})
    assert created.name.endswith("default-optimizer=SGD-epochs=7")
