import re

import pytest

from tf_tutorials.configs import LESSONS
from tf_tutorials.graph_era.originals import housing, import_original, list_originals

# For each `Config.published_metrics` key, the `PUBLISHED` key. Of a curve, the last value counts.
PUBLISHED_KEYS = {
    "linear": {"weight": "weight", "bias": "bias", "train_loss": "loss"},
    "logistic": {
        "train_loss": "cost",
        "train_accuracy": "train_accuracy",
        "test_accuracy": "test_accuracy",
    },
    "softmax": {"train_loss": "cost", "test_accuracy": "test_accuracy"},
    "housing": {"train_mse": "cost", "test_mse": "test_loss"},
    "sentiment": {"vocabulary_size": "words_seen_twice"},
    "bayesian": {"mle_loss": "sum_squared_error"},
}


@pytest.mark.parametrize("lesson", list_originals())
def test_config_published_metrics_match_original(lesson):
    published = import_original(lesson).PUBLISHED
    expected = {
        metric: published[key][-1] if isinstance(published[key], list) else published[key]
        for metric, key in PUBLISHED_KEYS[lesson].items()
    }
    if lesson == "logistic":  # Its last published cost precedes its last step.
        expected["train_loss"] = f"{expected['train_loss']} at step {published['step'][-1]}"
    assert LESSONS[lesson].published_metrics == expected


@pytest.mark.full_data
def test_verify_passes_for_all_originals(command):
    result = command("verify")
    assert result.exit_code == 0, result.stdout
    assert result.stdout.count("difference from the TF1 reference") == 4
    assert len(re.findall(r"steps that pass check_port +200 ", result.stdout)) == 4
    lessons = {
        line.split()[0] for line in result.stdout.splitlines() if line.split()[-1:] == ["ok"]
    }
    assert lessons == {"linear", "logistic", "softmax", "housing", "sentiment", "bayesian"}


def test_verify_fails_on_metric_outside_tolerance(command, monkeypatch):
    assert command("verify", "housing").exit_code == 0
    monkeypatch.setitem(housing.PUBLISHED, "test_loss", 22.37)
    result = command("verify", "housing")
    assert result.exit_code == 1
    assert re.findall(r"housing +(\w+ \w+).*FAILED", result.stdout) == ["test loss"]


def test_verify_fails_on_missing_download(command, no_data):
    result = command("verify", "softmax")
    assert result.exit_code == 1
    assert "train-images-idx3-ubyte.gz" in result.stderr
