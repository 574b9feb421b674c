"""Every correct port passes, and every planted bug fails at its stage with its cause."""

import pytest
import tensorflow as tf

from tf_tutorials.graph_era import check_port

keras = tf.keras
PROGRAMS = [
    "softmax", "dropout", "batch_norm", "autoencoder", "convnet", "embedding",
    "embedding_descent", "embedding_adam", "recurrent", "resource", "manual",
]  # fmt: skip


def halve_gradient(tensor):
    return 0.5 * tensor + tf.stop_gradient(0.5 * tensor)


# The program, its port's bug, and the expected stage, step and cause.
BUGS = [
    ("softmax", {"rate": 0.101}, "update", 0, "constant ratio of updates, 1.01:"),
    ("softmax", {"rate": 0.0}, "update", 0, "0.1 in TF1, and 0 in the port"),
    ("softmax", {"momentum": 0.9}, "update", 0, "TF1's optimizer is GradientDescent"),
    ("softmax", {"scale": 12.0}, "loss", 0, "a sum for a mean"),
    ("softmax", {"scale": 1 / 12}, "loss", 0, "a mean for a sum"),
    ("softmax", {"scale": 0.7}, "loss", 0, "0.7 times TF1's"),
    ("softmax", {"scale": float("nan")}, "loss", 0, "the port computes NaN"),
    ("softmax", {"use_bias": tf.stop_gradient}, "gradients", 0, "a missing gradient"),
    ("softmax", {"use_bias": halve_gradient}, "gradients", 0, "0.5 times TF1's"),
    ("dropout", {"rate": 0.75}, "loss", 0, "keep_prob passed as rate"),
    ("dropout", {"rate": 0.3}, "loss", 0, "[0.25, 0.25] in TF1, and [0.3, 0.3]"),
    ("dropout", {"training": False}, "loss", 0, "training=True"),
    ("dropout", {"decay_steps": 4}, "update", 3, "a stair at the wrong step: only TF1"),
    ("dropout", {"staircase": False}, "update", 1, "only the port changes its rate"),
    ("dropout", {"epsilon": 1e-5}, "update", 0, "epsilon is 1e-08 in TF1"),
    ("dropout", {"beta_2": 0.99}, "state", 0, "beta2 is 0.999 in TF1, and 0.99"),
    ("dropout", {"weight_decay": 0.1}, "update", 0, "weight decay"),
    ("batch_norm", {"epsilon": 1e-5}, "loss", 0, "the forward pass gives"),
    ("batch_norm", {"training": False}, "loss", 0, "the forward pass gives"),
    ("batch_norm", {"momentum": 0.99}, "state", 0, "moves 0.1 times as far"),
    ("batch_norm", {"boundary": 2}, "update", 3, "a stair at the wrong step: only the port"),
    ("batch_norm", {"optimizer": keras.optimizers.SGD}, "update", 4, "Keras's momentum"),
    ("fused_batch_norm", {}, "state", 0, "the unbiased variance"),
    ("forgotten_update_ops", {}, "state", 0, "UPDATE_OPS"),
    ("autoencoder", {"fill_slots": False}, "state", 0, "starts at 1 in TF1 and at 0"),
    ("autoencoder", {"reduce": tf.reduce_sum}, "loss", 0, "a sum for a mean"),
    ("autoencoder", {"rho": 0.99}, "update", 0, "rho is 0.9 in TF1"),
    ("autoencoder", {"momentum": 0.9}, "update", 1, "momentum is 0 in TF1"),
    ("convnet", {"l2": 0.01}, "loss", 0, "+0.01 * tf.nn.l2_loss"),
    ("convnet", {"rate": 0.6}, "loss", 0, "keep_prob passed as rate"),
    ("convnet", {"pooling": keras.layers.AveragePooling2D}, "loss", 0, "the forward pass"),
    ("convnet", {"nesterov": False}, "update", 0, "use_nesterov=True"),
    ("convnet", {"momentum": 0.8}, "update", 0, "momentum is 0.9 in TF1"),
    ("embedding", {"initial_accumulator_value": 0.0}, "state", 0, "starts at 0.1 in TF1"),
    ("embedding", {"densify": False}, "update", 0, "rows that occur twice"),
    ("embedding_descent", {"rate": 0.099}, "update", 0, "0.99"),
    ("embedding_momentum", {}, "update", 1, "skips the rows"),
    ("large_epsilon", {"epsilon": 1e-4}, "update", 0, "adds epsilon after"),
    ("recurrent", {"max_norm": 100.0}, "state", 0, "clip"),
    ("recurrent", {"use_state": tf.stop_gradient}, "gradients", 0, "stop_gradient"),
    ("resource", {"rate": 0.8}, "loss", 0, "keep_prob passed as rate"),
    ("resource", {"clipvalue": None}, "update", 0, "TF1 clips"),
    ("resource", {"centered": False}, "update", 0, "RMSProp (centered)"),
    ("manual", {"scale": 1.01}, "update", 0, "1.01 times"),
]


@pytest.mark.parametrize("name", PROGRAMS)
def test_check_port_accepts_correct_port_on_five_seeds(programs, name):
    port = programs.create_port(name)
    for seed in range(5):
        report = check_port(*programs.get_program(name, seed), **port)
        assert report, report
        # Seed 4 first trains for 4 steps, which passes that program's only schedule boundary.
        note_count = int((name, seed) == ("batch_norm", 4))
        assert (report.steps, len(report.notes)) == (8, note_count), report
        assert (report.stage, report.step, report.variable) == (None, None, None)


@pytest.mark.parametrize(
    ("name", "bug", "stage", "step", "cause"), BUGS, ids=[f"{b[0]}-{''.join(b[1])}" for b in BUGS]
)
def test_check_port_locates_planted_bug(programs, name, bug, stage, step, cause):
    report = check_port(*programs.get_program(name, 0), **programs.create_port(name, **bug))
    assert not report
    assert (report.stage, report.step) == (stage, step), report
    assert cause in report.cause
