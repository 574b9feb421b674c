"""Each lesson's settings, presets and properties. Imports no TensorFlow, so `--help` is fast."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from os import PathLike
from typing import Any, ClassVar, Literal, Self, cast

from tf_tutorials.errors import ConfigError

type Setting = bool | int | float | str
type Component = Literal["model", "loss", "optimizer"]


class Auto:
    """Marks a default that the user did not set. On custom data it may be derived instead."""


class _AutoInt(int, Auto):
    pass


class _AutoFloat(float, Auto):
    pass


def mark_auto[T: Setting](value: T) -> T:
    """Return a number marked as `Auto`. Booleans and strings are never derived."""
    if isinstance(value, bool | str):
        return value
    return cast(T, _AutoInt(value) if isinstance(value, Integral) else _AutoFloat(value))


# Numeric ranges, keyed by their description in error messages.
POSITIVE, NON_NEGATIVE = "> 0", ">= 0"
FRACTION, FACTOR = "in [0, 1)", "in (0, 1]"
_RANGE_CHECKS = {
    POSITIVE: lambda number: number > 0,
    NON_NEGATIVE: lambda number: number >= 0,
    FRACTION: lambda number: 0 <= number < 1,
    FACTOR: lambda number: 0 < number <= 1,
}
# In one run. A `tf.summary.histogram` takes about 10 ms, as long as hundreds of small steps.
MAX_EVALUATIONS, MAX_HISTOGRAMS = 25, 10


def define_option[T: Setting](
    default: T,
    description: str,
    allowed: str | tuple[str, ...] = POSITIVE,
    component: Component | None = None,
) -> T:
    """Return a dataclass field that is validated and becomes a command-line option.

    `component` names the built-in component that the option configures. The option has no effect
    when the user replaces that component.
    """
    metadata = {
        "description": description,
        "allowed": allowed,
        "type": type(default),
        "component": component,
    }
    return field(default=mark_auto(default), metadata=metadata)


def _define_epochs(default: int) -> int:
    return define_option(default, "Passes over the training data.")


def _define_learning_rate(default: float) -> float:
    return define_option(default, "Learning rate.", component="optimizer")


def _define_batch_size(default: int) -> int:
    return define_option(default, "Rows in each step; 0 for all of them.", NON_NEGATIVE)


def _define_shuffle(default: bool) -> bool:
    return define_option(default, "Shuffle the rows in each epoch.")


def _define_start_scale(default: float) -> float:
    return define_option(default, "Scale of the initial weights.", NON_NEGATIVE, "model")


def _define_strength(default: float) -> float:
    return define_option(default, "Coefficient of the penalty.", NON_NEGATIVE)


def _define_width(default: int) -> int:
    return define_option(default, "Units in a hidden layer.", component="model")


def validate_settings(value_type: type, allowed: str | tuple[str, ...], **settings: Any) -> None:
    """Raise ConfigError unless each setting has `value_type` and is within `allowed`."""
    for name, value in settings.items():
        if value_type is bool:
            is_valid, expected = isinstance(value, bool), "True or False"
        elif isinstance(allowed, tuple):
            is_valid, expected = value in allowed, "one of " + ", ".join(allowed)
        else:
            is_valid = isinstance(value, Integral if value_type is int else Real)
            is_valid = is_valid and math.isfinite(value) and _RANGE_CHECKS[allowed](value)
            expected = f"{'an integer' if value_type is int else 'a number'} {allowed}"
        if not is_valid:
            raise ConfigError(f"{name} must be {expected}; got {value!r}.")


class _PresetMeta(type):
    """Applies a preset before `__init__`, which cannot tell a passed value from a default."""

    def __call__(cls, **settings: Any) -> Any:
        if settings.get("preset") == "original":
            config_class = cast(type[Config], cls)
            if config_class.original_values is None:
                raise ConfigError(
                    f"{config_class.lesson} has no original preset: it ports no notebook."
                )
            for name, value in config_class.original_values.items():
                if name not in settings or isinstance(settings[name], Auto):
                    settings[name] = value
        return super().__call__(**settings)


@dataclass(frozen=True, kw_only=True)
class Config(metaclass=_PresetMeta):
    """The settings of every lesson. Class attributes tell shared code how lessons differ."""

    lesson: ClassVar[str]  # The name of the module in `lessons`.
    summary: ClassVar[str]
    task: ClassVar[Literal["regression", "classification"]]
    input_kinds: ClassVar[tuple[str, ...]] = ("table",)  # Of "table", "images" and "text".
    # Most lessons are long sequences of steps that each take less than a GPU kernel launch.
    prefers_gpu: ClassVar[bool] = False
    # The step count from which XLA's compile time pays off on a CPU; None if it never does.
    xla_min_steps: ClassVar[int | None] = None
    # The original's settings where they differ from the defaults; None if there is no original.
    original_values: ClassVar[Mapping[str, Setting] | None] = None
    # The name of the built-in data set, and the metrics that the original reports on it.
    dataset_name: ClassVar[str] = ""
    published_metrics: ClassVar[Mapping[str, float | str]] = {}

    preset: str = "default"
    device: str = "auto"
    logdir: str | PathLike[str] = "logs"
    offline: bool = False
    eager: bool = False
    resume_from: str | PathLike[str] | None = None  # An unfinished run directory to continue.
    seed: int = define_option(0, "Seed of the initial values, batch order and split.", NON_NEGATIVE)
    validation: float = define_option(0.0, "Fraction of the training rows to hold out.", FRACTION)

    def __post_init__(self) -> None:
        validate_settings(str, ("default", "original"), preset=self.preset)
        validate_settings(bool, (), offline=self.offline, eager=self.eager)
        if not re.fullmatch(r"auto|(cpu|gpu)(:\d+)?", str(self.device)):
            raise ConfigError(f"device must be auto, cpu or gpu; got {self.device!r}.")
        for option in filter(lambda each: each.metadata, fields(self)):
            value = {option.name: getattr(self, option.name)}
            validate_settings(option.metadata["type"], option.metadata["allowed"], **value)

    @classmethod
    def original(cls, **changes: Any) -> Self:
        """Return the settings of the notebook that the lesson was ported from."""
        return cls(**{**changes, "preset": "original"})

    @classmethod
    def resolve(cls, config: Self | None) -> Self:
        """Return `config`, which must be an instance of this class, or the defaults for None."""
        if config is not None and not isinstance(config, cls):
            raise ConfigError(
                f"train's first argument must be a {cls.lesson}.Config; got a "
                f"{type(config).__name__}. Pass a data set as data=."
            )
        return config or cls()

    def get_options(self, replaced: Mapping[str, str] = {}) -> dict[str, Setting]:
        """Return the options as plain values, without those of the `replaced` components."""
        return {
            option.name: option.metadata["type"](getattr(self, option.name))
            for option in fields(self)
            if option.metadata and option.metadata["component"] not in replaced
        }

    def get_explicit_options(self, replaced: Mapping[str, str] = {}) -> dict[str, Setting]:
        """Return the options that are neither numeric defaults nor derived."""
        options = self.get_options(replaced).items()
        return {name: value for name, value in options if not isinstance(getattr(self, name), Auto)}

    def get_changed_options(self, replaced: Mapping[str, str] = {}) -> dict[str, Setting]:
        """Return the explicit options that differ from the preset's."""
        preset, options = type(self)(preset=self.preset), self.get_explicit_options(replaced)
        return {name: value for name, value in options.items() if value != getattr(preset, name)}


@dataclass(frozen=True, kw_only=True)
class EpochConfig(Config):
    """The settings of a lesson that trains by epochs of gradient descent."""

    epochs: int
    learning_rate: float
    batch_size: int
    shuffle: bool

    def count_steps(self, row_count: int) -> int:
        """Return the number of updates in a whole run on `row_count` training rows."""
        return self.epochs * math.ceil(row_count / (self.batch_size or row_count))

    @property
    def evaluation_interval(self) -> int:
        """The number of epochs between validation passes."""
        return math.ceil(self.epochs / MAX_EVALUATIONS)

    def is_evaluation_epoch(self, epoch: int, block_size: int = 1) -> bool:
        """Return whether to validate after `epoch`, in a loop over blocks of `block_size`."""
        return self._ends_interval(epoch, self.evaluation_interval, block_size)

    def is_histogram_epoch(self, epoch: int, block_size: int = 1) -> bool:
        """Return whether to write histograms after `epoch`, likewise."""
        interval = max(2, math.ceil(self.epochs / MAX_HISTOGRAMS))
        return self._ends_interval(epoch, interval, block_size)

    def _ends_interval(self, epoch: int, interval: int, block_size: int) -> bool:
        interval = math.ceil(interval / block_size) * block_size
        return (epoch + 1) % interval == 0 or epoch + 1 == self.epochs


@dataclass(frozen=True, kw_only=True)
class Linear(EpochConfig):
    lesson = "linear"
    summary = "a line through 51 noisy points, one point at a time"
    task = "regression"
    xla_min_steps = 1000
    original_values: ClassVar = {}
    dataset_name = "line"
    published_metrics: ClassVar = {"weight": 0.5021, "bias": 0.1198, "train_loss": 0.0113}

    epochs: int = _define_epochs(50)
    learning_rate: float = _define_learning_rate(0.005)
    batch_size: int = _define_batch_size(1)
    shuffle: bool = _define_shuffle(False)
    start_scale: float = _define_start_scale(1.0)


@dataclass(frozen=True, kw_only=True)
class Logistic(EpochConfig):
    lesson = "logistic"
    summary = "three species of iris, with a decaying learning rate"
    task = "classification"
    xla_min_steps = 3000
    # The original passes the constant step 1 to its schedule, so its learning rate never decays.
    original_values: ClassVar = {"decay_rate": 1.0, "decay_steps": 99}
    dataset_name = "iris"
    published_metrics: ClassVar = {
        "train_loss": "14.8994 at step 690",
        "train_accuracy": 0.909091,
        "test_accuracy": 0.9,
    }

    epochs: int = _define_epochs(700)
    learning_rate: float = _define_learning_rate(0.0008)
    batch_size: int = _define_batch_size(0)
    shuffle: bool = _define_shuffle(True)
    start_scale: float = _define_start_scale(0.01)
    decay_rate: float = define_option(0.95, "Factor of each decay.", FACTOR, "optimizer")
    decay_steps: int = define_option(100, "Steps between decays.", component="optimizer")
    tolerance: float = define_option(
        1e-4, "Stop when ten epochs change the loss by less.", NON_NEGATIVE
    )


@dataclass(frozen=True, kw_only=True)
class Softmax(EpochConfig):
    lesson = "softmax"
    summary = "handwritten digits (MNIST), by softmax regression"
    task = "classification"
    input_kinds = ("table", "images")
    xla_min_steps = 1000
    original_values: ClassVar = {}
    dataset_name = "mnist"
    published_metrics: ClassVar = {"train_loss": 0.33371479877, "test_accuracy": 0.9138}

    epochs: int = _define_epochs(25)
    learning_rate: float = _define_learning_rate(0.01)
    batch_size: int = _define_batch_size(100)
    shuffle: bool = _define_shuffle(True)


@dataclass(frozen=True, kw_only=True)
class Housing(EpochConfig):
    lesson = "housing"
    summary = "Boston house prices, by plain, ridge and lasso regression"
    task = "regression"
    xla_min_steps = 3000
    original_values: ClassVar = {"penalise_bias": True}
    dataset_name = "boston"
    published_metrics: ClassVar = {"train_mse": 22.0674, "test_mse": 22.3642}

    epochs: int = _define_epochs(1000)
    learning_rate: float = _define_learning_rate(0.01)
    batch_size: int = _define_batch_size(0)
    shuffle: bool = _define_shuffle(True)
    start_scale: float = _define_start_scale(1.0)
    penalty: str = define_option("none", "Penalty on the weights.", ("none", "ridge", "lasso"))
    strength: float = _define_strength(0.1)
    penalise_bias: bool = define_option(False, "Apply the penalty to the bias too.")

    def __post_init__(self) -> None:
        super().__post_init__()
        is_set = {
            "strength": not isinstance(self.strength, Auto),
            "penalise_bias": self.penalise_bias and self.preset != "original",
        }
        if self.penalty == "none" and (name := next(filter(is_set.get, is_set), None)):
            raise ConfigError(f"{name} has no effect without a penalty: choose ridge or lasso.")


@dataclass(frozen=True, kw_only=True)
class Sentiment(EpochConfig):
    lesson = "sentiment"
    summary = "film reviews, by a bag of words and a small network"
    task = "classification"
    input_kinds = ("text",)
    original_values: ClassVar = {
        "epochs": 25,
        "learning_rate": 0.001,
        "batch_size": 1,
        "shuffle": False,
        "scoring": "freq",
        "unit_length": False,
        "stop_words": "nltk",
    }
    dataset_name = "reviews"
    published_metrics: ClassVar = {"vocabulary_size": 25767}

    epochs: int = _define_epochs(5)
    learning_rate: float = _define_learning_rate(0.01)
    batch_size: int = _define_batch_size(100)
    shuffle: bool = _define_shuffle(True)
    width: int = _define_width(50)
    scoring: str = define_option(
        "binary", "How a word is scored.", ("freq", "binary", "count", "tfidf", "nb")
    )
    unit_length: bool = define_option(True, "Scale each document's scores to length 1.")
    stop_words: str = define_option("english", "Words to drop.", ("english", "nltk", "none"))
    min_count: int = define_option(2, "Keep the words that occur at least this often.")
    ngrams: int = define_option(1, "Also count runs of up to this many adjacent words.")
    folds: int = define_option(0, "Also cross-validate, on this many folds.", NON_NEGATIVE)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.folds == 1:
            raise ConfigError("folds must be 2 or more, or 0 for no cross-validation; got 1.")
        if self.ngrams > 5:  # Each length adds about one term for every word of the corpus.
            raise ConfigError(f"ngrams must be at most 5; got {self.ngrams}.")


@dataclass(frozen=True, kw_only=True)
class Bayesian(Config):
    lesson = "bayesian"
    summary = "a network's uncertainty, by HMC and variational inference"
    task = "regression"
    original_values: ClassVar = {
        "restarts": 1,
        "chains": 1,
        "draws": 10_000,
        "burn_in": 0.1,
        "thinning": 2,
        "leapfrog_steps": 50,
        "adapt": False,
        "jitter": 0.0,
    }
    dataset_name = "course-points"
    published_metrics: ClassVar = {"mle_loss": 2.018315304250162}

    width: int = _define_width(5)
    depth: int = define_option(1, "Hidden layers.")
    activation: str = define_option(
        "relu", "Activation of the hidden units.", ("relu", "tanh", "sigmoid", "softplus")
    )
    epochs: int = _define_epochs(15_000)
    learning_rate: float = _define_learning_rate(0.001)
    strength: float = _define_strength(0.0)
    restarts: int = define_option(4, "Fits from different initial values; the best is kept.")
    prior_sd: float = define_option(5.0, "Standard deviation of each weight's prior.")
    noise_sd: float = define_option(0.5, "Standard deviation of the noise on the targets.")
    chains: int = define_option(16, "HMC chains.")
    draws: int = define_option(1500, "HMC transitions in each chain, burn-in included.")
    burn_in: float = define_option(0.2, "Fraction of each chain that is discarded.", FRACTION)
    thinning: int = define_option(1, "Keep one draw in this many.")
    step_size: float = define_option(0.001, "Leapfrog step size, before adaptation.")
    leapfrog_steps: int = define_option(8000, "Steps in a transition; 0 to adapt.", NON_NEGATIVE)
    max_gradients: int = define_option(
        0, "Sample until converged, within this many steps a chain; 0 for one round.", NON_NEGATIVE
    )
    adapt: bool = define_option(True, "Adapt the step size during burn-in.")
    target_acceptance: float = define_option(0.95, "Target acceptance of adaptation.", FRACTION)
    jitter: float = define_option(0.3, "Vary the step size by this fraction.", FRACTION)
    vi_steps: int = define_option(50_000, "Steps of variational inference.")
    vi_learning_rate: float = define_option(0.02, "Its initial learning rate, which decays to 0.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.adapt and self.burn_in) and not isinstance(self.target_acceptance, Auto):
            raise ConfigError("target_acceptance has no effect without adapt and a burn-in.")

    def get_hmc_options(self) -> dict[str, Any]:
        """Return the settings that are keyword arguments of `hmc.sample`."""
        names = (
            "draws burn_in thinning step_size adapt target_acceptance jitter max_gradients eager"
        )
        options = {name: getattr(self, name) for name in names.split()}
        return options | {"leapfrog_steps": self.leapfrog_steps or None}

    def get_vi_options(self) -> dict[str, Any]:
        """Return the settings that are keyword arguments of `vi.fit`."""
        return {"steps": self.vi_steps, "learning_rate": self.vi_learning_rate, "eager": self.eager}


@dataclass(frozen=True, kw_only=True)
class Convnet(EpochConfig):
    lesson = "convnet"
    summary = "handwritten digits (MNIST), by a small convolutional network"
    task = "classification"
    input_kinds = ("images",)
    prefers_gpu = True
    dataset_name = "mnist"

    epochs: int = _define_epochs(5)
    learning_rate: float = _define_learning_rate(0.15)
    batch_size: int = _define_batch_size(100)
    shuffle: bool = _define_shuffle(True)
    width: int = _define_width(128)
    momentum: float = define_option(0.9, "Nesterov momentum of SGD.", FRACTION, "optimizer")


LESSONS: dict[str, type[Config]] = {
    config.lesson: config
    for config in (Linear, Logistic, Softmax, Housing, Sentiment, Bayesian, Convnet)
}
