"""Converts a TF1 optimizer's slots and step count to those of Keras's or this package's."""

import math
import re
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_tutorials.errors import ConfigError
from tf_tutorials.graph_era.variables import PortVariable, unwrap_variable
from tf_tutorials.training import SGD, Adam
from tf_tutorials.training.models import get_trainable_variables
from tf_tutorials.training.protocols import Model

TF1_OPTIMIZERS = ("GradientDescent", "Momentum", "Adam", "RMSProp", "Adagrad")
BETA_POWER_PATTERN = re.compile(r"(?:^|/)(beta[12])_power(_\d+)?$")
SLOT_PATTERN = re.compile(r"(.+)/(Momentum|Adam|RMSProp|Adagrad|Adadelta|Ftrl)(?:_(\d+))?")
# The slots' roles in creation order, by the optimizer's name and its number of slots.
_TF1_ROLES = {
    ("Momentum", 1): ["momentum"],
    ("Adam", 2): ["m", "v"],
    ("RMSProp", 2): ["rms", "momentum"],
    ("RMSProp", 3): ["rms", "mg", "momentum"],
    ("Adagrad", 1): ["accumulator"],
}
# Keras has no public accessor for a variable's slots.
_KERAS_SLOT_LISTS = {
    "Momentum": {"momentum": "momentums"},
    "Adam": {"m": "_momentums", "v": "_velocities"},
    "RMSProp": {"rms": "_velocities", "mg": "_average_gradients", "momentum": "_momentums"},
    "Adagrad": {"accumulator": "_accumulators"},
}


def find_slot_names(names: Collection[str]) -> dict[str, dict[str, str]]:
    """Return `{variable name: {role: slot name}}`, from the names that TF1 gives to slots."""
    groups: dict[str, list[re.Match[str]]] = {}
    for match in filter(None, map(SLOT_PATTERN.fullmatch, names)):
        owner = match[1]
        while owner and owner not in names:  # The optimizer's variable scope is a prefix.
            owner = owner.partition("/")[2]
        groups.setdefault(owner, []).append(match)
    slot_names = {}
    for owner, matches in groups.items():
        roles = _TF1_ROLES.get((matches[0][2], len(matches)))
        if owner and roles and len({match[2] for match in matches}) == 1:
            matches.sort(key=lambda match: int(match[3] or 0))
            slot_names[owner] = {role: each[0] for role, each in zip(roles, matches, strict=True)}
    return slot_names


def count_adam_steps(powers_and_betas: Iterable[tuple[float, float]]) -> int | None:
    """Return t, given Adam's `beta ** (t + 1)` for each beta, or None if all have underflowed."""
    counts = [
        math.log(power) / math.log(np.float32(beta)) - 1
        for power, beta in powers_and_betas
        if power > 1e-36 and 0 < beta < 1
    ]
    if any(abs(count - round(counts[0])) > 0.25 for count in counts):
        raise ConfigError(
            f"Adam's beta powers give inconsistent step counts, {np.round(counts, 1).tolist()}: "
            "the optimizer's betas are not those that TF1 used, or TF1 had several Adam "
            "optimizers. To import one of those, pass step."
        )
    return round(counts[0]) if counts else None


class Slot(NamedTuple):
    variable: tf.Variable
    scale: tf.Variable | None = None  # This package's Adam stores a moment as variable * scale.


class PortOptimizer:
    """One view of a Keras optimizer or of this package's, in TF1's terms."""

    def __init__(self, optimizer: Any) -> None:
        self.optimizer, self.is_keras = optimizer, not isinstance(optimizer, SGD | Adam)
        self.kind = _get_kind(optimizer)
        self.iterations = unwrap_variable(optimizer.iterations)
        rate = optimizer._learning_rate if self.is_keras else optimizer._schedule
        self.has_schedule = callable(rate)
        self.needs_step_count = self.kind == "Adam" or self.has_schedule
        clip_options = "clipnorm", "clipvalue", "global_clipnorm"
        self.clips = any(getattr(optimizer, option, None) for option in clip_options)
        # Keras's momentum slot accumulates updates, and TF1's accumulates gradients.
        self.scales_momentum = self.is_keras and self.kind == "Momentum"

    def build(self, model: Model) -> None:
        # In the order that a training loop uses, since checkpoints store the slots by index.
        if not self.optimizer.built:
            self.optimizer.build(get_trainable_variables(model))

    def get_slots(self, variable: PortVariable) -> dict[str, Slot]:
        """Return the slots of a trainable variable, by role."""
        optimizer = self.optimizer
        if not self.is_keras:
            slot = optimizer.get_slot(variable.original)
            if self.kind == "Adam":
                return {k: Slot(each.value, each.scale) for k, each in zip("mv", slot, strict=True)}
            return {} if slot is None else {"momentum": Slot(slot)}
        try:
            index = optimizer._get_variable_index(variable.original)
        except KeyError:
            raise ConfigError(f"optimizer was built without {variable.name!r}.") from None
        return {
            role: Slot(unwrap_variable(slots[index]))
            for role, attribute in _KERAS_SLOT_LISTS.get(self.kind, {}).items()
            if (slots := getattr(optimizer, attribute))
        }

    def convert_slot(self, value: np.ndarray, learning_rate: float) -> np.ndarray:
        """Return the port's equivalent of a TF1 slot's value."""
        return value * -learning_rate if self.scales_momentum else value

    def compute_learning_rate(self, step_count: int) -> float:
        original_count = self.iterations.numpy()
        self.iterations.assign(step_count)
        try:
            return float(tf.convert_to_tensor(self.optimizer.learning_rate))
        finally:
            self.iterations.assign(original_count)

    def get_hyperparameters(self) -> dict[str, float]:
        """Return the constant hyperparameters, by their TF1 names."""
        names = "beta1", "beta_1", "beta2", "beta_2", "epsilon", "momentum", "rho", "nesterov"
        present = [name for name in names if hasattr(self.optimizer, name)]
        return {name.replace("_", ""): float(getattr(self.optimizer, name)) for name in present}


def _get_kind(optimizer: Any) -> str:
    """Return the name of the TF1 optimizer that has the same slots as `optimizer`."""
    for option in "amsgrad", "use_ema", "gradient_accumulation_steps":
        if getattr(optimizer, option, None):
            raise ConfigError(f"Unsupported optimizer option {option}: TF1 has no state for it.")
    keras = tf.keras.optimizers
    if isinstance(optimizer, SGD | keras.SGD):
        return "Momentum" if optimizer.momentum else "GradientDescent"
    kinds = {"Adam": Adam | keras.Adam, "RMSProp": keras.RMSprop, "Adagrad": keras.Adagrad}
    for kind, classes in kinds.items():
        if isinstance(optimizer, classes):
            return kind
    raise ConfigError(
        f"Unsupported optimizer {type(optimizer).__name__}: expected Keras's SGD, Adam, RMSprop "
        "or Adagrad, or this package's SGD or Adam."
    )
