import numpy as np
import pytest
import tensorflow as tf

from tf_tutorials.training.loop import CompiledLoop


@pytest.mark.parametrize("mode", ["eager", "graph", "xla"])
def test_loop_stacks_outputs_and_traces_once(mode):
    total, calls = tf.Variable(0.0), []

    def step(number):
        calls.append(number)
        return {"total": total.assign_add(number).value()}

    numbers = iter(np.arange(200 if mode == "eager" else 3000, dtype=np.float32))
    expected = np.cumsum(np.arange(200 if mode == "eager" else 3000))
    loop = CompiledLoop(step, [tf.TensorSpec([])], mode)
    totals = loop.run_steps(len(expected), lambda count: (np.fromiter(numbers, np.float32, count),))
    assert np.array_equal(totals["total"], expected)
    assert len(calls) == (200 if mode == "eager" else 1)
    assert loop.mode == mode


def test_loop_falls_back_from_xla_to_graph():
    count = tf.Variable(0.0)

    def step():
        text = tf.strings.as_string(count.assign_add(1))
        return {"count": tf.strings.to_number(text)}

    loop = CompiledLoop(step, [], "xla")
    assert loop.run_steps(5)["count"].tolist() == [1, 2, 3, 4, 5]
    assert loop.mode == "graph"


def double_with_cond(x):
    return tf.cond(x > 2, lambda: 2 * x, lambda: x + x)


@pytest.mark.parametrize("mode", ["graph", "xla"])
@pytest.mark.parametrize(
    "double",
    [
        double_with_cond,
        tf.function(double_with_cond),
        tf.function(lambda x: 2 * x),
        lambda x: tf.while_loop(lambda y: y < 2 * x, lambda y: [y + 1], [x])[0],
        lambda x: tf.reshape(tf.py_function(lambda y: 2 * y, [x], tf.float32), []),
        lambda x: tf.reshape(tf.numpy_function(lambda y: y + y, [x], tf.float32), []),
    ],
    ids=["cond", "nested cond", "function", "while", "py_function", "numpy_function"],
)
def test_loop_supports_control_flow_and_python_calls(double, mode):
    count = tf.Variable(0.0)
    loop = CompiledLoop(lambda: {"double": double(count.assign_add(1).value())}, [], mode)
    assert loop.run_steps(4)["double"].tolist() == [2, 4, 6, 8]
