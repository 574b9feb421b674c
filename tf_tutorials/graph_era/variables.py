"""Lists a port's variables in creation order, with the names by which TF1 might know them."""

from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tf_tutorials.errors import ConfigError
from tf_tutorials.training.models import find_keras_layers
from tf_tutorials.training.protocols import Model


@dataclass(frozen=True, eq=False)
class PortVariable:
    original: Any  # A `tf.Variable` or a Keras variable.
    variable: tf.Variable  # The `tf.Variable` that stores it.
    names: list[str]  # Its attribute path, if it has one, and its own name.
    trainable: bool

    @property
    def name(self) -> str:
        return self.names[0]


def unwrap_variable(variable: Any) -> tf.Variable:
    """Return the `tf.Variable` that stores a Keras variable, or else `variable` itself."""
    return variable.value if hasattr(variable, "path") else variable


def list_port_variables(model: Model, optimizer: object = None) -> list[PortVariable]:
    """Return the variables of `model`, without those of an `optimizer` that it holds."""
    if not (isinstance(model, tf.Module) or hasattr(model, "non_trainable_weights")):
        raise ConfigError(
            f"model must be a tf.Module or a Keras model; got {type(model).__name__}."
        )
    layers: list[Any] = find_keras_layers(model)
    originals = [weight for layer in layers for weight in layer.weights]
    paths: dict[int, str] = {}
    if isinstance(model, tf.Module):
        originals += model.variables
        paths = _find_attribute_paths(model, layers)
    excluded = {id(each) for each in getattr(optimizer, "variables", ())}
    variables = []
    for key, original in {id(each): each for each in originals}.items():
        if key not in excluded:
            own_name = getattr(original, "path", original.name).removesuffix(":0")
            names = [paths[key], own_name] if key in paths else [own_name]
            variables.append(
                PortVariable(original, unwrap_variable(original), names, original.trainable)
            )
    if not variables:
        raise ConfigError("model has no variables. If it is unbuilt, call it on one batch first.")
    # `tf.Module` sorts by attribute name. The ids of eager tensors increase with creation time.
    return sorted(variables, key=lambda each: each.variable.handle._id)


def _find_attribute_paths(module: tf.Module, layers: list[Any]) -> dict[int, str]:
    """Return a path such as "encoder/0/kernel" for each variable's id."""
    layer_ids = {id(layer) for layer in layers}
    paths = {}
    for keys, value in module._flatten(
        predicate=lambda value: isinstance(value, tf.Variable) or id(value) in layer_ids,
        with_path=True,
    ):
        path = "/".join(map(str, keys))
        if isinstance(value, tf.Variable):
            paths[id(value)] = path
        elif len({weight.name for weight in value.weights}) == len(value.weights):
            paths |= {id(weight): f"{path}/{weight.name}" for weight in value.weights}
    return paths
