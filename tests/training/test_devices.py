import importlib
import json

import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

from tf_tutorials import data
from tf_tutorials.configs import LESSONS
from tf_tutorials.lessons import housing, linear
from tf_tutorials.training import devices, loop
from tf_tutorials.training.tracing import list_nodes

FAST_SETTINGS = {"draws": 20, "leapfrog_steps": 2, "vi_steps": 10}
# Operations that hold other operations, and have no kernel to look up.
CONTAINERS = {"While", "StatelessWhile", "If", "StatelessIf", "Placeholder"}


@pytest.fixture(scope="module", params=[name for name in LESSONS if name != "linear"])
def on_second_cpu(request):
    """A short run on CPU:1, with the device scopes in which each shared loop was called."""
    short = FAST_SETTINGS if request.param == "bayesian" else {}
    config = LESSONS[request.param](device="cpu:1", epochs=1, **short)
    fallback_loaders = {
        "softmax": data.load_mnist_fallback,
        "convnet": data.load_mnist_fallback,
        "sentiment": data.load_reviews_fallback,
        "bayesian": data.load_course_points_fallback,
    }
    loops, call = {}, loop.CompiledLoop._call_compiled_loop

    def record_device(self, *arguments):
        loops.setdefault(self, set()).add(devices.get_current_device())
        return call(self, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop.CompiledLoop, "_call_compiled_loop", record_device)
        train = importlib.import_module(f"tf_tutorials.lessons.{request.param}").train
        return train(config, fallback_loaders.get(request.param, lambda: None)()), loops


def test_train_places_variables_data_and_loop_on_device(on_second_cpu):
    result, loops = on_second_cpu
    assert json.loads((result.run_dir / "run.json").read_text())["device"] == "CPU:1"
    assert loops
    for each, scopes in loops.items():
        assert scopes == {"CPU:1"}
        held = [*each.graph.variables, *each.graph.external_captures]
        assert {devices.get_device_name(tensor) for tensor in held} == {"CPU:1"}


@pytest.mark.skipif(not tf.test.is_built_with_gpu_support(), reason="a build with no GPU kernels")
def test_loop_operations_have_gpu_kernels_and_no_summaries(on_second_cpu):
    result, loops = on_second_cpu
    under_xla = result.data.encoder.kind != "text"
    backends = ["GPU", "DEFAULT", *["XLA_GPU_JIT"] * under_xla]
    for each in loops:
        nodes = list_nodes(each._compiled_loop.graph)
        assert not any("Summary" in node.op for node in nodes)
        assert {node.op for node in nodes if not has_kernel(node, backends)} <= CONTAINERS


def has_kernel(node, backends):
    def satisfies(constraint):
        attribute = node.attr[constraint.name]
        kinds = attribute.list.type or [attribute.type]
        return not attribute.type or set(kinds) <= set(constraint.allowed_values.list.type)

    registered = kernels.get_registered_kernels_for_op(node.op).kernel
    on_gpu = [kernel for kernel in registered if kernel.device_type in backends]
    return any(all(map(satisfies, kernel.constraint)) for kernel in on_gpu)


def test_linear_places_variables_on_device():
    assert linear.train(linear.Config(device="cpu:1", epochs=1)).device == "CPU:1"


def test_result_records_device_of_variables():
    with tf.device("CPU:1"):  # As a model created in a cell lands on a GPU.
        model = housing.Regression(12, 1.0)
    config = housing.Config(epochs=2, batch_size=90, device="cpu")
    result = housing.train(config, model=model)
    assert result.device == "CPU:1"
    assert result.metrics == pytest.approx(housing.train(config).metrics)


def test_select_device_prefers_gpu_only_for_convnet(monkeypatch):
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda kind: [kind])
    chosen = {name: devices.select_device(config()) for name, config in LESSONS.items()}
    assert chosen == dict.fromkeys(LESSONS, "CPU:0") | {"convnet": "GPU:0"}


def test_use_device_restores_tf32_setting():
    with devices.use_device("CPU:0"):
        assert not tf.config.experimental.tensor_float_32_execution_enabled()
    assert tf.config.experimental.tensor_float_32_execution_enabled()
