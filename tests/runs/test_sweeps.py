import json
from pathlib import Path

import pytest
import tensorflow as tf
from tensorboard import context
from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
from tensorboard.plugins import base_plugin
from tensorboard.plugins.hparams import backend_context


def test_sweep_leads_run_names_and_hparams_columns(command):
    command("run", "linear", "--epochs", 1)  # Other runs share the log directory.
    result = command("run", "logistic", "--learning-rate", "0.0008,0.002", "--epochs", 10, "--json")
    records = json.loads(result.stdout)
    names = [Path(record["run_dir"]).name for record in records]
    assert [name.split("-")[0] for name in names] == ["learning_rate=0.0008", "learning_rate=0.002"]
    assert all(name.count("learning_rate") == 1 for name in names)

    multiplexer = plugin_event_multiplexer.EventMultiplexer().AddRunsFromDirectory("logs").Reload()
    provider = data_provider.MultiplexerDataProvider(multiplexer, "logs")
    backend = backend_context.Context(base_plugin.TBContext(data_provider=provider))
    request = context.RequestContext()
    metadata = backend.hparams_metadata(request, "")
    experiment = backend.experiment_from_metadata(request, "", True, metadata, [])
    assert experiment.hparam_infos[0].name == "Sweep/learning_rate"
    tag = experiment.metric_infos[0].name.tag
    assert tag == "Sweep/validation_accuracy"
    (event,) = multiplexer.Tensors(f"logistic/{names[1]}", tag)
    value = tf.make_ndarray(event.tensor_proto)
    assert value == pytest.approx(records[1]["metrics"]["validation_accuracy"])
