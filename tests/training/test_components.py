"""Custom models, losses and optimizers, trained through `train`."""

import numpy as np
import pytest
import tensorflow as tf
from scipy import optimize, special
from sklearn.linear_model import Ridge

from tf_tutorials import DataError, data, load
from tf_tutorials.errors import ConfigError
from tf_tutorials.lessons import convnet, housing, linear, logistic, sentiment, softmax
from tf_tutorials.runs import checkpoints
from tf_tutorials.training import SGD
from tf_tutorials.training.validation import validate_loss, validate_model

keras = tf.keras


class Hidden(tf.Module):
    def __init__(self, inputs, outputs):
        rng = np.random.default_rng(0)
        self.first = tf.Variable(rng.normal(0, 0.3, (inputs, 16)), dtype=tf.float32)
        self.bias = tf.Variable(tf.zeros(16))
        self.second = tf.Variable(rng.normal(0, 0.3, (16, outputs)), dtype=tf.float32)

    def __call__(self, features):
        return tf.nn.relu(features @ self.first + self.bias) @ self.second


def test_train_converts_python_if_in_custom_loss():
    def huber(targets, predicted):
        error = tf.abs(predicted - targets)
        return tf.reduce_mean(tf.where(error < 1, 0.5 * error**2, error - 0.5))

    def wrapped(targets, predicted):
        value = huber(targets, predicted)
        if value > 1e6:
            value = tf.sqrt(value)
        return value

    result = housing.train(housing.Config(epochs=3000, learning_rate=0.2), loss=wrapped)
    x, y = result.data.train.features, result.data.train.targets[:, 0]
    best = optimize.minimize(lambda w: special.huber(1, x @ w[1:] + w[0] - y).mean(), np.zeros(13))
    assert result.history["loss"].iloc[-1] == pytest.approx(best.fun, rel=1e-4)


def test_train_with_keras_schedule_matches_builtin_optimizer():
    schedule = keras.optimizers.schedules.ExponentialDecay(0.0008, 100, 0.95, staircase=True)
    expected = logistic.train(optimizer=keras.optimizers.SGD(schedule)).history
    assert expected.to_numpy() == pytest.approx(logistic.train().history.to_numpy(), rel=1e-4)


def test_train_accepts_custom_module_with_keras_adam(logs):
    result = housing.train(model=Hidden(12, 1), optimizer=keras.optimizers.Adam(0.02))
    assert result.metrics["train_mse"] < 10  # The best linear model's is 22.
    assert set(result.figures) == {"curves", "predicted"}
    assert len(logs(result.run_dir).tags("histograms")) == 3


@pytest.mark.parametrize("lesson", [softmax, convnet])
def test_train_accepts_keras_model_with_dropout_and_keras_loss(lesson):
    keras.utils.set_random_seed(0)
    layers = keras.layers
    model = keras.Sequential(
        [layers.Flatten(), layers.Dense(64, "relu"), layers.Dropout(0.2), layers.Dense(10)]
    )
    result = lesson.train(
        lesson.Config(epochs=30, learning_rate=0.1),
        data.load_mnist_fallback(),
        model=model,
        loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    )
    test = result.data.test
    reopened = load(result.run_dir).predict(test.features)["prediction"]
    assert result.metrics["test_accuracy"] > 0.905
    assert np.mean(reopened == test.labels) == pytest.approx(
        result.metrics["test_accuracy"], abs=0.01
    )


def test_train_updates_keras_layers_inside_module():
    class Wrapper(tf.Module):
        def __init__(self):
            self.layer = keras.layers.Dense(1, kernel_initializer="zeros")

        def __call__(self, features):
            return self.layer(features)

    result = linear.train(model=Wrapper())
    assert result.model.layer.kernel.numpy().item() == pytest.approx(0.5, abs=0.05)


def test_train_passes_sparse_features_to_keras_model():
    keras.utils.set_random_seed(0)
    result = sentiment.train(
        data=data.load_reviews_fallback(),
        model=keras.Sequential([keras.layers.Dense(1)]),
        optimizer=keras.optimizers.Adam(0.05),
    )
    assert result.metrics["test_accuracy"] > 0.84


def test_train_rejects_invalid_arguments():
    with pytest.raises(ConfigError, match=r"must return shape \[batch, 1\]"):
        housing.train(model=Hidden(12, 2))
    with pytest.raises(ConfigError, match="The loss must be a scalar"):
        housing.train(loss=lambda targets, predicted: (targets - predicted) ** 2)
    with pytest.raises(ConfigError, match="data must be a Dataset"):
        housing.train(data="houses.csv")
    with pytest.raises(DataError, match="housing predicts numbers"):
        housing.train(data=data.load_iris())
    with pytest.raises(ConfigError, match=r"housing\.Config"):
        housing.train(linear.Config())


@pytest.mark.parametrize(
    ("lesson", "parts", "message"),
    [
        (housing, {"optimizer": "adam"}, "optimizer must be an object"),
        (housing, {"loss": keras.losses.Huber}, "loss must be an object"),
        (logistic, {"loss": keras.losses.SparseCategoricalCrossentropy()}, "from_logits=True"),
        (logistic, {"model": keras.Sequential([keras.layers.Dense(3, "softmax")])}, "its softmax"),
        (linear, {"loss": lambda y, p: np.mean((y - p) ** 2)}, "TensorFlow's operations"),
    ],
)
def test_train_rejects_invalid_components(lesson, parts, message):
    with pytest.raises(ConfigError, match=message):
        lesson.train(lesson.Config(eager=True), **parts)


@pytest.mark.parametrize(
    "optimizer", [SGD(0.01, 0.9), keras.optimizers.Adam(), keras.optimizers.SGD(weight_decay=0.1)]
)
def test_lasso_rejects_optimizer_other_than_plain_sgd(optimizer):
    with pytest.raises(ConfigError, match="plain SGD"):
        housing.train(housing.Config(penalty="lasso"), optimizer=optimizer)


def test_optimizer_rejects_second_model():
    linear.train(optimizer=(optimizer := SGD(0.01, 0.9)))
    with pytest.raises(ConfigError, match="another model's state"):
        linear.train(optimizer=optimizer)


def test_train_adds_keras_regularizer_and_records_components():
    layer = keras.layers.Dense(1, kernel_regularizer=keras.regularizers.L2(0.5))
    result = housing.train(model=keras.Sequential([layer]), optimizer=SGD(0.05))
    x, y = result.data.train.features, result.data.train.targets[:, 0]
    expected = Ridge(alpha=0.5 * len(x)).fit(x, y).coef_
    assert layer.kernel.numpy()[:, 0] == pytest.approx(expected, abs=1e-3)

    record = load(result.run_dir).record
    assert record["replaced"] == {"model": "Sequential", "optimizer": "SGD"}
    assert "learning_rate" not in record["config"]
    assert result.run_dir.name.endswith("model=Sequential-optimizer=SGD")
    assert "with your model and optimizer" in repr(result)


@pytest.fixture(scope="module")
def reviews():
    return data.load_reviews_fallback()


@pytest.mark.parametrize(
    ("activation", "name"),
    [
        ("sigmoid", "sigmoid"),
        (lambda logits: 1 / (1 + tf.exp(-logits)), "sigmoid"),
        ("softmax", "softmax"),
        ("tanh", "tanh"),
        ("relu", "relu"),
        ("softplus", "softplus"),
    ],
)
def test_train_rejects_bounded_classifier_outputs(activation, name):
    layers = keras.layers.Dense(5, "relu"), keras.layers.Dense(3, activation, name="output")
    with pytest.raises(ConfigError, match=f"must return logits.*{name}"):
        logistic.train(model=keras.Sequential(list(layers)))


def test_sentiment_rejects_final_sigmoid(reviews):
    with pytest.raises(ConfigError, match="remove its sigmoid"):
        sentiment.train(data=reviews, model=keras.Sequential([keras.layers.Dense(1, "sigmoid")]))


@pytest.mark.parametrize("hidden_activation", ["sigmoid", "tanh", "relu", "softmax"])
def test_validate_model_accepts_logits_and_restores_weights(hidden_activation):
    output = keras.layers.Dense(3, kernel_initializer="zeros")
    model = keras.Sequential([keras.Input([4]), keras.layers.Dense(2, hidden_activation), output])
    expected = model.get_weights()
    validate_model(model, data.load_iris())
    assert all(map(np.array_equal, model.get_weights(), expected, strict=True))


def compute_row_losses(labels, logits):
    return tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(labels, tf.float32)[:, None], logits)


@pytest.mark.parametrize(
    "loss",
    [
        lambda y, z: tf.reduce_mean(tf.nn.softplus(z) - tf.cast(y, tf.float32) * z),
        lambda y, z: tf.reduce_mean(tf.where(y == 1, 5.0, 1.0) * compute_row_losses(y, z)),
        lambda y, z: tf.reduce_mean((tf.cast(y, tf.float32)[None] - z) ** 2),
        lambda y, z: tf.reduce_mean((y.numpy().astype(np.float32) - z) ** 2),
    ],
    ids=["labels", "class weights", "transposed", "eager only"],
)
def test_validate_loss_rejects_broadcast_over_rows(loss, reviews):
    with pytest.raises(ConfigError, match=r"shape \[batch\] and its outputs \[batch, 1\]"):
        validate_loss(loss, reviews)


def test_train_rejects_broadcast_in_regression_loss():
    with pytest.raises(ConfigError, match=r"broadcasts to \[batch, batch\]"):
        housing.train(loss=lambda y, p: tf.reduce_mean((y - p[:, 0]) ** 2))


def test_train_accepts_explicit_pairwise_loss():
    def compute_pairwise_loss(targets, predictions):
        errors = predictions - targets
        return tf.reduce_mean(errors**2) + tf.reduce_mean((errors - tf.transpose(errors)) ** 2)

    assert housing.train(loss=compute_pairwise_loss).metrics["test_r2"] > 0.7


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (keras.losses.CategoricalCrossentropy(from_logits=True), "one-hot labels"),
        (lambda y, z: tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(y, z)), "one-hot"),
        (
            lambda y, z: tf.reduce_mean(keras.losses.sparse_categorical_crossentropy(y, z)),
            "from_logits=True",
        ),
        (lambda y, z: -tf.reduce_mean(tf.one_hot(y, 3) * tf.math.log(z)), "probabilities"),
        (lambda y, z: tf.numpy_function(np.mean, [z], tf.float32), "no gradient"),
    ],
)
def test_train_rejects_loss_for_other_inputs(loss, message):
    with pytest.raises(ConfigError, match=message):
        logistic.train(loss=loss)


@pytest.mark.parametrize(
    ("shape", "message"),
    [((4, 2), r"\[batch, 3\].*returned \[8, 2\]"), ((5, 3), r"features of shape \[8, 4\]")],
)
def test_train_rejects_builtin_model_of_wrong_shape(shape, message):
    with pytest.raises(ConfigError, match=message):
        logistic.train(model=logistic.Logistic(*shape, 0.01, np.random.default_rng(0)))


@pytest.mark.parametrize(
    "create_optimizer",
    [
        lambda: keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.1)),
        lambda: keras.optimizers.SGD(0.1, loss_scale_factor=128.0),
    ],
    ids=["dynamic", "static"],
)
def test_train_applies_keras_loss_scale(create_optimizer):
    config, digits = softmax.Config(epochs=30), data.load_mnist_fallback()
    expected = softmax.train(config, digits, optimizer=SGD(0.1)).batch_losses
    actual = softmax.train(config, digits, optimizer=create_optimizer()).batch_losses
    assert actual == pytest.approx(expected, rel=1e-3)


def test_train_enables_training_mode_in_keras_subclass():
    class Subclass(keras.Model):
        def __init__(self):
            super().__init__()
            self.normalization = keras.layers.BatchNormalization(momentum=0.0)
            self.dropout, self.dense = keras.layers.Dropout(0.5), keras.layers.Dense(3)

        def call(self, features):
            return self.dense(self.dropout(self.normalization(features)))

    result = logistic.train(logistic.Config(epochs=5), model=Subclass(), optimizer=SGD(0.0))
    expected = result.data.train.features.mean(axis=0)
    assert result.model.normalization.moving_mean.numpy() == pytest.approx(expected, rel=1e-5)
    assert len(set(result.batch_losses)) == 5  # Only dropout can change the loss.


def test_step_updates_keras_layer_inside_module():
    class Wrapper(tf.Module):
        def __init__(self):
            self.layer = keras.layers.Dense(2, kernel_initializer="zeros")
            self.offset = tf.Variable(0.0)

        def __call__(self, features):
            return self.layer(features) + self.offset

    logistic.step(model := Wrapper(), SGD(1.0), tf.constant([[2.0]]), tf.constant([0]))
    assert model.layer.kernel.numpy().tolist() == [[0.25, -0.25]]


@pytest.mark.parametrize("lesson", [linear, housing, sentiment])
def test_train_converts_python_if_in_schedule(lesson, reviews):
    def compute_learning_rate(step_count):
        if step_count < 3:
            return 0.01
        return 0.001

    config = lesson.Config(epochs=5, batch_size=0)
    dataset = reviews if lesson is sentiment else None
    history = lesson.train(config, dataset, optimizer=SGD(compute_learning_rate)).history
    assert history["learning_rate"].tolist() == pytest.approx([0.01] * 3 + [0.001] * 2)


def test_train_accepts_mixed_precision_output():
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.layers.Dense(3, dtype="mixed_float16")])
    config = logistic.Config(epochs=300, validation=0.2)
    result = logistic.train(config, model=model, optimizer=keras.optimizers.Adam(0.05))
    assert result.metrics["train_accuracy"] > 0.9
    assert load(result.run_dir).predict([[5.1, 3.5, 1.4, 0.2]])["prediction"][0] == "setosa"


@pytest.mark.parametrize("lesson", [linear, housing])
def test_train_accepts_py_function_loss(lesson):
    def compute_loss(targets, predictions):
        return tf.py_function(linear.compute_mean_squared_error, [targets, predictions], tf.float32)

    config = lesson.Config(epochs=3)
    expected = lesson.train(config).batch_losses
    assert lesson.train(config, loss=compute_loss).batch_losses == pytest.approx(expected, rel=1e-4)


def test_linear_reports_custom_loss_as_train_loss():
    result = linear.train(loss=keras.losses.MeanAbsoluteError())
    train = result.data.train
    expected = np.mean(np.abs(result.model(train.features) - train.targets))
    assert result.metrics["train_loss"] == pytest.approx(expected, rel=1e-5)


def test_train_accepts_module_that_cannot_be_checkpointed(monkeypatch):
    class IndexedModule(tf.Module):
        def __init__(self):
            self.weights = {0: tf.Variable(tf.zeros([4, 3]))}

        def __call__(self, features):
            return features @ self.weights[0]

    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    assert len(logistic.train(logistic.Config(epochs=20), model=IndexedModule()).history) == 20


def test_train_rejects_model_that_is_not_a_module():
    class PlainModel:
        trainable_variables = ()

    with pytest.raises(ConfigError, match=r"must be a tf\.Module or a Keras object"):
        logistic.train(model=PlainModel())


def test_validate_model_restores_non_trainable_variables():
    class RunningMaximum(logistic.Logistic):
        def __call__(self, features):
            logits = super().__call__(features)
            self.maximum.assign(tf.maximum(self.maximum, tf.reduce_max(logits)))
            return logits

    model = RunningMaximum(4, 3, 0.0, np.random.default_rng(0))
    model.maximum = tf.Variable(1.0, trainable=False)
    validate_model(model, data.load_iris())
    assert float(model.maximum) == 1


def test_lasso_with_keras_sgd_matches_builtin_optimizer():
    config = housing.Config(penalty="lasso", epochs=50)
    actual = housing.train(config, optimizer=keras.optimizers.SGD(0.01)).batch_losses
    assert actual == pytest.approx(housing.train(config).batch_losses, rel=1e-5)


def test_evaluation_passes_training_false():
    class Shifted(housing.Regression):
        def __call__(self, features, training):
            return super().__call__(features) + (100.0 if training else 0.0)

    result = housing.train(housing.Config(epochs=1), model=Shifted(12, 0.0), optimizer=SGD(0.0))
    expected = np.mean(result.data.test.targets**2)
    assert result.metrics["test_mse"] == pytest.approx(expected, rel=1e-5)
    assert load(result.run_dir).predict(np.zeros((1, 12)))["prediction"][0] == 0


def test_single_logit_must_cross_decision_threshold(reviews):
    with pytest.raises(ConfigError, match="probabilities"):
        validate_loss(keras.losses.MeanSquaredError(), reviews)
    for loss in keras.losses.Hinge(), keras.losses.BinaryFocalCrossentropy(from_logits=True):
        validate_loss(loss, reviews)
    with pytest.raises(ConfigError, match="log_sigmoid"):
        validate_model(keras.Sequential([keras.layers.Dense(1, "log_sigmoid")]), reviews)


def test_train_enables_training_mode_for_keras_layers_inside_module():
    class Wrapper(tf.Module):
        def __init__(self):
            self.normalization = keras.layers.BatchNormalization(momentum=0.0)
            self.dense = keras.layers.Dense(
                1, kernel_initializer="zeros", bias_initializer="ones", activity_regularizer="l2"
            )

        def __call__(self, features):
            return self.dense(self.normalization(features + 5))

    result = housing.train(housing.Config(epochs=1), model=Wrapper(), optimizer=SGD(0.0))
    assert result.model.normalization.moving_mean.numpy() == pytest.approx(5, abs=1e-4)
    targets = result.data.train.targets
    result.model(tf.constant(result.data.train.features))
    (penalty,) = result.model.dense.losses
    assert result.batch_losses[0] == pytest.approx(np.mean((targets - 1) ** 2) + float(penalty))


def test_optimizer_applies_keras_constraint():
    layer = keras.layers.Dense(1, kernel_constraint="non_neg")
    housing.train(housing.Config(epochs=100), model=keras.Sequential([layer]))
    assert layer.kernel.numpy().min() == 0
