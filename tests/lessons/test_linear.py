import numpy as np
import pytest
import tensorflow as tf

from tf_tutorials import data
from tf_tutorials.lessons import linear
from tf_tutorials.training import SGD


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("preset", [linear.Config, linear.Config.original])
def test_agrees_with_least_squares(preset, seed, device):
    result = linear.train(preset(seed=seed, device=device))
    x, y = result.data.train.features[:, 0], result.data.train.targets[:, 0]
    weight, bias = result.metrics["weight"], result.metrics["bias"]
    assert [weight, bias] == pytest.approx(np.polyfit(x, y, 1), abs=0.03)
    assert result.metrics["train_loss"] == pytest.approx(np.mean((weight * x + bias - y) ** 2))
    assert result.device == f"{device.upper()}:0"


def test_step_matches_closed_form_gradient():
    model = linear.Line(1, 0.0, np.random.default_rng(0))
    results = linear.step(model, SGD(0.1), tf.constant([[2.0]]), tf.constant([[3.0]]))
    assert float(results["loss"]) == 9
    assert model.weights.numpy().item() == pytest.approx(0.1 * 2 * 3 * 2)
    assert model.bias.numpy().item() == pytest.approx(0.1 * 2 * 3)


def test_generate_line_depends_on_seed():
    same, repeated, other = (data.generate_line(seed).train.targets for seed in (1, 1, 2))
    assert np.array_equal(same, repeated)
    assert not np.array_equal(same, other)
