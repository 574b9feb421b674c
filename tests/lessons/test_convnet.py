import numpy as np
import pytest

from tf_tutorials import data
from tf_tutorials.lessons import convnet


@pytest.mark.full_data
def test_accuracy_reaches_099(device):
    assert convnet.train(convnet.Config(device=device)).metrics["test_accuracy"] >= 0.990


def test_accuracy_reaches_095_on_fallback_data(device):
    result = convnet.train(convnet.Config(device=device), data.load_mnist_fallback())
    assert result.metrics["test_accuracy"] >= 0.95
    assert set(result.figures) == {"curves", "confusion", "mistakes", "filters"}


def test_warmup_schedule_peaks_then_decays_to_zero():
    rates = convnet.create_warmup_schedule(0.1, 1000)(np.arange(1000)).numpy()
    assert rates.argmax() == 150
    assert rates[[0, 150, 999]] == pytest.approx([0, 0.1, 0], abs=5e-4)
    assert rates.min() > 0
