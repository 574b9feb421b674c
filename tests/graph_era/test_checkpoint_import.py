from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from tf_tutorials.errors import ConfigError, DataError
from tf_tutorials.graph_era import check_port, import_checkpoint
from tf_tutorials.training import SGD
from tf_tutorials.training.models import get_trainable_variables

tf1, keras = tf.compat.v1, tf.keras
TF115_DIRECTORY = Path(__file__).with_name("tf115")  # See scripts/write_tf1_fixture.py.


def save_session(session, **options):
    with session.graph.as_default():
        return tf1.train.Saver().save(session, "old/model", **options)


def save_values(values):
    """Write a checkpoint that has no .meta file."""
    names = list(values)
    tensors = [tf.constant(value) for value in values.values()]
    tf.raw_ops.SaveV2(
        prefix="m", tensor_names=names, shape_and_slices=[""] * len(names), tensors=tensors
    )
    return "m"


def run_port_step(port, arguments):
    variables = get_trainable_variables(port["model"])
    with tf.GradientTape() as tape:
        loss = port["compute_loss"](*arguments)
    gradients = (port.get("transform_gradients") or list)(tape.gradient(loss, variables))
    port["optimizer"].apply_gradients(zip(gradients, variables, strict=True))
    return loss


def create_tf115_port():
    model = keras.Sequential([keras.Input([6, 6, 1]), keras.layers.Conv2D(2, 3, activation="relu")])
    model.add(keras.layers.Flatten())
    for _ in range(2):
        model.add(keras.layers.Dense(5, use_bias=False))
        model.add(keras.layers.BatchNormalization(momentum=0.9))
        model.add(keras.layers.Activation("tanh"))
    model.add(keras.layers.Dense(3))

    def compute_loss(images, labels, training):
        logits = model(images, training=training)
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))

    optimizer = keras.optimizers.Adam(0.01, epsilon=1e-8)
    return {"model": model, "optimizer": optimizer, "compute_loss": compute_loss}


def test_port_takes_tf115_next_step_after_import():
    port, expected = create_tf115_port(), np.load(TF115_DIRECTORY / "next_step.npz")
    mapping = import_checkpoint(TF115_DIRECTORY / "model", port["model"], port["optimizer"])
    assert (len(mapping), int(port["optimizer"].iterations)) == (14, 20)
    before = {name: variable.numpy() for name, variable in mapping.items()}
    loss = run_port_step(port, [expected["images"], expected["labels"], True])
    assert float(loss) == pytest.approx(expected["loss"], rel=1e-6)
    for name, variable in mapping.items():
        change = expected[name] - before[name]
        assert np.linalg.norm(variable - expected[name]) < 1e-3 * np.linalg.norm(change), name


def test_check_port_accepts_tf115_meta_graph():
    batch, session = np.load(TF115_DIRECTORY / "next_step.npz"), tf1.Session(graph=tf.Graph())
    with session.graph.as_default():
        saver = tf1.train.import_meta_graph(str(TF115_DIRECTORY / "model.meta"))
        saver.restore(session, str(TF115_DIRECTORY / "model"))
    feeds = [{"images:0": batch["images"], "labels:0": batch["labels"], "training:0": True}] * 5
    report = check_port(session, "train", "loss:0", feeds, **create_tf115_port())
    assert report, report
    assert list(report.errors) == ["loss", "gradients", "update", "state"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("softmax", {}),
        ("batch_norm", {}),
        ("batch_norm", {"optimizer": keras.optimizers.SGD}),
        ("autoencoder", {}),
        ("embedding", {}),
        ("embedding_adam", {}),
    ],
)
def test_port_takes_tf1_next_step_after_import(programs, name, options):
    session, train_op, _, feeds = programs.start_program(name, seed=5)
    port = programs.create_port(name, **options)
    arguments = [
        value.astype(key.dtype.as_numpy_dtype) if np.ndim(value) else value
        for key, value in feeds[5].items()
    ]
    port["compute_loss"](*arguments)  # Builds the layers.
    save_session(session, write_meta_graph=name != "autoencoder")
    mapping = import_checkpoint("old", port["model"], port["optimizer"])
    session.run(train_op, feeds[5])
    run_port_step(port, arguments)
    assert len(mapping) >= 2
    expected = session.run({v.op.name: v for v in session.graph.get_collection("variables")})
    for tf1_name, variable in mapping.items():
        np.testing.assert_allclose(variable.numpy(), expected[tf1_name], atol=5e-6)


def test_nesterov_sgd_takes_tf1_next_step_after_import():
    with tf.Graph().as_default():
        weights = tf1.get_variable("weights", initializer=[1.0, -2.0])
        optimizer = tf1.train.MomentumOptimizer(0.05, 0.9, use_nesterov=True)
        train_op, session = optimizer.minimize(tf.reduce_sum(weights**2)), tf1.Session()
        session.run(tf1.global_variables_initializer())
    session.run(train_op)
    model, optimizer = tf.Module(), SGD(0.05, 0.9, nesterov=True)
    model.weights = tf.Variable([0.0, 0.0], name="weights")
    import_checkpoint(save_session(session), model, optimizer)
    session.run(train_op)
    optimizer.apply_gradients([(2 * model.weights, model.weights)])
    np.testing.assert_allclose(model.weights, session.run(weights), rtol=1e-6)


@pytest.mark.parametrize("nesterov", [False, True])
def test_check_port_compares_nesterov_of_sgd(programs, nesterov):
    port = programs.create_port("convnet") | {"optimizer": SGD(0.05, 0.9, nesterov=nesterov)}
    report = check_port(*programs.start_program("convnet"), **port)
    assert bool(report) == nesterov, report
    assert ("use_nesterov=True" in str(report)) != nesterov


def test_import_orders_numbered_names_numerically():
    names = ["Variable", *(f"Variable_{index}" for index in range(1, 12))]
    module = tf.Module()
    module.values = [tf.Variable([0.0]) for _ in names]
    import_checkpoint(save_values({name: [float(i)] for i, name in enumerate(names)}), module)
    assert [each.numpy().item() for each in module.values] == list(range(12))


def test_import_prefers_attribute_names_to_order(programs):
    module = programs.create_module(second=[1], first=[1])
    import_checkpoint(save_values({"first": [1.0], "second": [2.0]}), module)
    assert (module.first.numpy().item(), module.second.numpy().item()) == (1, 2)


def test_import_ignores_offset_keras_layer_numbers():
    layers = [keras.layers.Dense(1, use_bias=False, name=f"dense_{index}") for index in (1, 2)]
    model = keras.Sequential([keras.Input([1]), *layers])
    import_checkpoint(save_values({"dense/kernel": [[1.0]], "dense_1/kernel": [[2.0]]}), model)
    assert [layer.kernel.numpy().item() for layer in layers] == [1, 2]


def test_import_lists_ambiguous_candidates_and_loads_nothing(programs):
    prefix = save_values({"encoder": [1.0], "decoder": [2.0], "unique": [3.0, 3.0]})
    module = programs.create_module(p=[1], q=[1], unique=[2])
    with pytest.raises(ConfigError, match=r"'decoder' \[1\]: the candidates are 'p', 'q'"):
        import_checkpoint(prefix, module)
    assert not module.unique.numpy().any()
    mapping = import_checkpoint(prefix, module, variable_map={"encoder:0": module.q})
    assert mapping["decoder"] is module.p
    assert module.p.numpy().item() == 2


@pytest.mark.parametrize(
    ("extra_values", "optimizer", "message"),
    [
        ({"extra": [1.0, 2.0]}, None, r"'extra' \[2\]: no candidate"),
        ({"w/Momentum": [1.0]}, keras.optimizers.Adagrad, "not those of one Adagrad"),
        ({}, keras.optimizers.Adam, "no Adam slots for 'w'"),
        ({}, keras.optimizers.Lion, "Unsupported optimizer Lion"),
        ({}, lambda: SGD(lambda step: 0.1), "Pass step"),
        ({f"w/RMSProp{n}": [1.0] for n in ("", "_1", "_2")}, keras.optimizers.RMSprop, "centered"),
    ],
)
def test_import_rejects_mismatch_and_loads_nothing(programs, extra_values, optimizer, message):
    module = programs.create_module(w=[1])
    with pytest.raises(ConfigError, match=message):
        import_checkpoint(
            save_values({"w": [1.0]} | extra_values), module, optimizer and optimizer()
        )
    assert module.w.numpy().item() == 0


def test_import_counts_steps_from_beta_powers_until_underflow(programs):
    def import_powers(beta2_power, step=None):
        values = {"w": [1.0], "w/Adam": [1.0], "w/Adam_1": [1.0], "beta1_power": 0.0}
        prefix, optimizer = (
            save_values(values | {"beta2_power": beta2_power}),
            keras.optimizers.Adam(),
        )
        import_checkpoint(prefix, programs.create_module(w=[1]), optimizer, step=step)
        return int(optimizer.iterations)

    power = np.cumprod(np.full(50_001, 0.999, np.float32))[-1]
    assert import_powers(power) == 50_000
    with pytest.raises(ConfigError, match="Pass step"):
        import_powers(0.0)
    assert import_powers(0.0, step=123_456) == 123_456


def test_import_rejects_betas_that_differ_from_meta_graph():
    model, optimizer = create_tf115_port()["model"], keras.optimizers.Adam(beta_2=0.99)
    with pytest.raises(ConfigError, match=r"beta2 is 0\.999 in TF1, and 0\.99 in optimizer"):
        import_checkpoint(TF115_DIRECTORY / "model", model, optimizer)


def test_imported_slots_survive_tf2_checkpoint(programs):
    values = {"a": [1.0], "b": [2.0], "a/Momentum": [3.0], "b/Momentum": [4.0]}
    # The creation order differs from that of trainable_variables, which is alphabetical.
    module, optimizer, restored = programs.create_module(b=[1], a=[1]), SGD(0.1, 0.9), SGD(0.1, 0.9)
    import_checkpoint(save_values(values), module, optimizer)
    restored.build(module.trainable_variables)
    tf.train.Checkpoint(restored).restore(tf.train.Checkpoint(optimizer).save("new/model"))
    assert restored.get_slot(module.a).numpy().item() == 3


def test_import_rejects_missing_checkpoint_and_unbuilt_model(programs):
    with pytest.raises(DataError, match="Cannot read the checkpoint 'absent'"):
        import_checkpoint("absent", programs.create_module(w=[1]))
    with pytest.raises(ConfigError, match="unbuilt"):
        import_checkpoint(save_values({"w": [1.0]}), keras.Sequential([keras.layers.Dense(1)]))
