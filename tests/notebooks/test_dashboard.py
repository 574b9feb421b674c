import json
import urllib.request

import pytest
import tensorboard.notebook
import tensorflow as tf

from tf_tutorials import notebook
from tf_tutorials.errors import TutorialError


def test_show_tensorboard_serves_only_given_runs(tmp_path, monkeypatch, capsys):
    for name in "a,b/first", "second", "other":
        with tf.summary.create_file_writer(str(tmp_path / name)).as_default():
            tf.summary.scalar("loss", 1.0, step=0)
    ports = []
    monkeypatch.setattr(tensorboard.notebook, "display", lambda port, height: ports.append(port))
    notebook.show_tensorboard(tmp_path / "a,b/first", renamed=tmp_path / "second")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://localhost:{ports[0]}/data/plugin/scalars/tags") as response:
        tags = {run: list(tags) for run, tags in json.load(response).items()}
    assert tags == {"first": ["loss"], "renamed": ["loss"]}
    assert "run all cells up to this one" in capsys.readouterr().out


def test_show_tensorboard_rejects_directory_without_events(tmp_path):
    with pytest.raises(TutorialError, match="no TensorBoard event files"):
        notebook.show_tensorboard(tmp_path)
