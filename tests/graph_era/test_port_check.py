import numpy as np
import pytest
import tensorflow as tf

from tf_tutorials.errors import ConfigError
from tf_tutorials.graph_era import check_port
from tf_tutorials.training import SGD

tf1, keras = tf.compat.v1, tf.keras


def start_regression(programs, compute_tf1_loss, create_train_op=None, initial_value=(1.0, 2.0)):
    def build(rng):
        x, w = tf1.placeholder(tf.float32, [2], "x"), tf1.Variable(initial_value, name="w")
        loss = compute_tf1_loss(x, w)
        minimize = create_train_op or tf1.train.GradientDescentOptimizer(0.1).minimize
        return minimize(loss), loss, [{x: [1.0, 3.0]}] * 3

    return programs.start_program(build)


def compute_dot(x, w):
    return tf.reduce_sum(x * w)


def check_regression(programs, program, compute=compute_dot, **options):
    model = programs.create_module(w=[2])
    port = {"model": model, "optimizer": SGD(0.1), "compute_loss": lambda x: compute(x, model.w)}
    return check_port(*program, **port | options)


def test_check_port_leaves_session_model_and_optimizer_unchanged(programs):
    program, control = programs.start_program("resource", 1), programs.start_program("resource", 1)
    session, port = program[0], programs.create_port("resource")
    session.graph.finalize()
    variables = [*port["model"].variables, *port["optimizer"].variables]
    before = [variable.numpy() for variable in variables]
    assert check_port(*program, **port)
    np.testing.assert_equal([variable.numpy() for variable in variables], before)
    states = []
    for session, train_op, _, feeds in program, control:  # Even the dropout noise is unaffected.
        session.run(train_op, feeds[0])
        states.append(session.run(session.graph.get_collection("variables")))
    np.testing.assert_equal(*states)


def test_report_prints_stage_table_and_cause(programs):
    program = start_regression(programs, compute_dot)
    lines = repr(check_regression(programs, program, optimizer=SGD(0.2))).splitlines()
    assert lines[0] == "The port differs from TF1 at step 0: stage update, variable 'w'."
    assert [line.split()[-1] for line in lines[3:7]] == ["ok", "ok", "DIFFERS", "reached"]
    assert lines[8].startswith("Likely cause: a constant ratio of updates, 2:")


def test_check_port_dismisses_gradient_mismatch_at_relu_kink(programs):
    program = start_regression(programs, lambda x, w: compute_dot(x, tf.nn.relu(w - 1)))
    # At exactly zero, the gradient of `maximum` is 1 and that of `relu` is 0.
    report = check_regression(programs, program, lambda x, w: compute_dot(x, tf.maximum(w - 1, 0)))
    assert report, report
    assert "At 3 of the steps" in repr(report)


def test_check_port_requires_or_reports_uncompared_variable(programs):
    def create_train_op(loss):
        average = tf1.train.ExponentialMovingAverage(0.9).apply(tf1.trainable_variables())
        return tf.group(tf1.train.GradientDescentOptimizer(0.1).minimize(loss), average)

    program = start_regression(programs, compute_dot, create_train_op)
    with pytest.raises(ConfigError, match="TF1's 'w/ExponentialMovingAverage'"):
        check_regression(programs, program)
    report = check_regression(programs, program, variable_map={"w/ExponentialMovingAverage": None})
    assert report
    assert "Not compared: 'w/ExponentialMovingAverage'" in repr(report)


def test_check_port_notes_epsilon_difference_within_tolerance(programs):
    program = start_regression(programs, compute_dot, tf1.train.AdamOptimizer(0.1).minimize)
    report = check_regression(programs, program, optimizer=keras.optimizers.Adam(0.1))
    assert report
    assert "epsilon is 1e-08 in TF1, and 1e-07 in the port" in report.notes[0]


def test_check_port_compares_small_learning_rates(programs):
    minimize = tf1.train.GradientDescentOptimizer(1e-6).minimize
    program = start_regression(programs, compute_dot, minimize)
    assert check_regression(programs, program, optimizer=SGD(1e-6))
    report = check_regression(programs, program, optimizer=SGD(1.01e-6))
    assert (report.stage, report.variable) == ("update", "w")
    assert "1.01e-06 in the port" in report.cause


def test_check_port_accepts_rate_compensated_by_gradient_scale(programs):
    program = start_regression(programs, compute_dot)
    options = {"optimizer": SGD(0.2), "transform_gradients": lambda g: [g[0] / 2]}
    assert check_regression(programs, program, **options)


def test_check_port_notes_inactive_schedule_and_clipping(programs):
    def create_train_op(loss):
        step = tf1.train.get_or_create_global_step()
        rate = tf1.train.exponential_decay(0.1, step, 1000, 0.5, staircase=True)
        optimizer = tf1.train.GradientDescentOptimizer(rate)
        pairs = [(tf.clip_by_norm(g, 50), v) for g, v in optimizer.compute_gradients(loss)]
        return optimizer.apply_gradients(pairs, step)

    report = check_regression(programs, start_regression(programs, compute_dot, create_train_op))
    assert report
    subjects = [note.partition(",")[0] for note in report.notes]
    assert subjects == ["Not compared: the schedule", "Not compared: gradient clipping"]


def test_check_port_counts_adam_steps_independently_of_global_step(programs):
    def create_train_op(loss):
        step = tf1.Variable(5000, trainable=False, name="global_step")
        return tf1.train.AdamOptimizer(0.1).minimize(loss, step)

    program = start_regression(programs, compute_dot, create_train_op)
    assert check_regression(programs, program, optimizer=keras.optimizers.Adam(0.1, epsilon=1e-8))


def test_check_port_scales_keras_momentum_by_assigned_rate(programs):
    program = start_regression(
        programs, compute_dot, tf1.train.MomentumOptimizer(0.1, 0.9).minimize
    )
    session, train_op, _, feeds = program
    session.run(train_op, feeds[0])
    optimizer = keras.optimizers.SGD(1.0, momentum=0.9)

    def compute_loss(x, w):
        optimizer.learning_rate = 0.1
        return compute_dot(x, w)

    assert check_regression(programs, program, compute_loss, optimizer=optimizer)
    assert float(optimizer.learning_rate) == 1


def test_check_port_diagnoses_unfed_keep_prob(programs):
    def compute_tf1_loss(x, w):
        return compute_dot(tf1.nn.dropout(x, tf1.placeholder_with_default(1.0, [])), w)

    program = start_regression(programs, compute_tf1_loss)
    report = check_regression(programs, program, lambda x, w: compute_dot(tf.nn.dropout(x, 0.3), w))
    assert "TF1's rate is 0" in report.cause


def test_check_port_shares_noise_with_nested_function(programs):
    def compute_noisy_loss(x, w):
        return compute_dot(x, w * tf.random.normal([2]))

    program = start_regression(programs, compute_noisy_loss)
    assert check_regression(programs, program, tf.function(compute_noisy_loss, jit_compile=True))


def test_check_port_names_unsupported_operations(programs):
    program = start_regression(programs, compute_dot, tf1.train.AdadeltaOptimizer().minimize)
    with pytest.raises(ConfigError, match="Unsupported operation ResourceApplyAdadelta"):
        check_regression(programs, program)

    def compute_shuffled_loss(x, w):
        return compute_dot(tf.random.shuffle(x), w)

    for tf1_loss, port_loss in (
        (compute_shuffled_loss, compute_dot),
        (compute_dot, compute_shuffled_loss),
    ):
        with pytest.raises(ConfigError, match="Unsupported operation RandomShuffle"):
            check_regression(programs, start_regression(programs, tf1_loss), port_loss)


def test_check_port_rejects_invalid_arguments(programs):
    session, train_op, loss, feeds = program = start_regression(programs, compute_dot)
    untracked = tf.Variable(1.0, name="untracked")
    for arguments, options, message in [
        ((session, train_op, loss, []), {}, "feeds is empty"),
        ((session, train_op, loss, feeds[0]), {}, "a feed_dict for each step"),
        ((session, train_op, loss, [{}]), {}, "lack the placeholders 'x'"),
        ((session, train_op, loss, [*feeds, {}]), {}, r"feeds\[3\]"),
        ((session, loss, loss, feeds), {}, "updates no variable"),
        ((session, "absent", loss, feeds), {}, "train_op must be"),
        ((tf1.Session(graph=session.graph), train_op, loss, feeds), {}, "uninitialized"),
        (program, {"variable_map": {"v": None}}, "not one of the TF1 model's variables: 'w'"),
        (program, {"variable_map": {"w": untracked}}, "not a variable of model"),
        (program, {"compute_loss": lambda x: untracked * x[0]}, "model does not track"),
        (program, {"transform_gradients": lambda g: tf.clip_by_global_norm(g, 1)}, "first result"),
        (program, {"optimizer": keras.optimizers.Adam(amsgrad=True)}, "amsgrad"),
    ]:
        with pytest.raises(ConfigError, match=message):
            check_regression(programs, arguments, **options)
    with tf.Graph().as_default(), pytest.raises(ConfigError, match="eager execution"):
        check_port(*program, model=None, optimizer=None, compute_loss=None)
