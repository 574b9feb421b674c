import pytest
import tensorflow as tf

from tf_tutorials.lessons import logistic
from tf_tutorials.training import SGD


@pytest.mark.parametrize(
    ("loss", "batch_size", "expected"),
    [
        (None, 0, 80 * 0.375),  # Each row has three outputs of 0.5.
        (None, 30, (30 * 30 + 30 * 30 + 20 * 20) / 80 * 0.375),
        (lambda labels, logits: logistic.compute_squared_error(labels, logits) + 7, 0, 37),
        (tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True), 30, 1.098612),
    ],
)
def test_validation_loss_equals_training_loss_for_constant_model(loss, batch_size, expected):
    config = logistic.Config(epochs=1, validation=0.2, batch_size=batch_size, start_scale=0)
    history = logistic.train(config, loss=loss, optimizer=SGD(0.0)).history
    assert history[["loss", "validation_loss"]].iloc[0].tolist() == pytest.approx([expected] * 2)
