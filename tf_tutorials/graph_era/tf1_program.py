"""Runs training steps of a TF1 program on a copy of its graph and its session's variables."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_tutorials.console import format_names
from tf_tutorials.errors import ConfigError
from tf_tutorials.graph_era.isolation import IsolatedGraph, Values, find_ancestors
from tf_tutorials.graph_era.matching import Source
from tf_tutorials.graph_era.slots import BETA_POWER_PATTERN, SLOT_PATTERN, count_adam_steps
from tf_tutorials.graph_era.training_ops import VARIABLE_OPS, find_training_ops

type Feed = dict[str, Any]  # By tensor name.
type GradientArrays = tuple[np.ndarray, ...]  # (dense,), or (values, indices).


class StepResult[State](NamedTuple):
    """One training step of either program. Gradients are by TF1 variable name."""

    loss: np.ndarray
    gradients: dict[str, GradientArrays]
    hyperparameters: dict[str, float]
    state: State  # The variables after the step.
    was_clipped: bool = False  # Whether TF1's clipping changed a gradient.


def _resolve_element(graph: tf.Graph, element: object, argument: str) -> Any:
    try:
        return graph.as_graph_element(element)
    except (TypeError, ValueError, KeyError) as error:
        raise ConfigError(
            f"{argument} must be a dense tensor or an operation of session.graph, or its name. "
            f"{error}"
        ) from None


def normalize_feeds(graph: tf.Graph, feeds: Iterable[Mapping[Any, Any]]) -> list[Feed]:
    """Key each feed by tensor name, in the first one's order, and cast its arrays as TF1 does."""
    normalized: list[Feed] = []
    for index, feed in enumerate(feeds):
        if not isinstance(feed, Mapping):
            raise ConfigError(f"feeds must hold a feed_dict for each step; got {type(feed)}.")
        values = {}
        for key, value in feed.items():
            tensor = _resolve_element(graph, key, "Each key of a feed_dict")
            is_scalar = type(value) in {bool, int, float}
            # Copied, since a generator may reuse its buffer.
            array = np.array(value, tensor.dtype.as_numpy_dtype)
            values[tensor.name] = (
                array.item()
                if array.dtype == bool and not array.ndim
                else (value if is_scalar else array)
            )
        first = normalized[0] if normalized else values
        if values.keys() != first.keys():
            raise ConfigError(
                f"feeds[{index}] has the keys {format_names(values)}; "
                f"expected {format_names(first)}, as in feeds[0]."
            )
        normalized.append({name: values[name] for name in first})
    if not normalized:
        raise ConfigError("feeds is empty: expected a feed_dict for each step.")
    return normalized


class TF1Program:
    def __init__(
        self, session: tf.compat.v1.Session, train_op: object, loss: object, fed: Iterable[str]
    ) -> None:
        graph, fed = session.graph, set(fed)
        targets = [_resolve_element(graph, each, "train_op") for each in tf.nest.flatten(train_op)]
        loss_tensor = _resolve_element(graph, loss, "loss")
        if not tf.is_tensor(loss_tensor):
            raise ConfigError(f"loss must be a tensor; got the operation {loss_tensor.name!r}.")
        roots = [each.op if tf.is_tensor(each) else each for each in (*targets, loss_tensor)]
        operations = find_ancestors(roots, fed)
        if unfed := [
            op.name for op in operations if op.type == "Placeholder" and f"{op.name}:0" not in fed
        ]:
            raise ConfigError(f"feeds lack the placeholders {format_names(unfed)}.")
        self._loss, self._roots = loss_tensor.name, [op.name for op in roots]

        used = {op.name for op in operations if op.type in VARIABLE_OPS}
        variables = {each.op.name: each for each in graph.get_collection("variables")}
        local_variables = graph.get_collection("local_variables")
        variables |= {each.op.name: each for each in local_variables if each.op.name in used}
        if unlisted := used - variables.keys():
            raise ConfigError(
                f"{format_names(sorted(unlisted))} are in no variable collection. Import the graph "
                "with import_meta_graph, which restores the collections."
            )
        self.ops = find_training_ops(operations, variables)
        rates = {each.hyperparameters.get("learning_rate") for each in self.ops.updates.values()}
        rate_ops = [graph.get_tensor_by_name(name).op for name in rates - fed if name]
        self.has_schedule = any(op.name in self.ops.written for op in find_ancestors(rate_ops, fed))
        self._trainable = {each.op.name for each in graph.get_collection("trainable_variables")}
        self.initial_state = _read_variables(session, variables)
        specs = {
            name: tf.TensorSpec(value.shape, value.dtype)
            for name, value in self.initial_state.items()
        }
        self.graph = IsolatedGraph(graph.as_graph_def(), specs, self._roots, fed)

    def list_sources(self) -> list[Source]:
        """Return the variables that are not the optimizer's.

        A port needs those that the step trains or changes. It may hold the others as constants.
        """
        ops = self.ops
        slots = {slot for update in ops.updates.values() for slot in update.slots.values()}
        return [
            Source(
                name,
                value.shape,
                value.dtype.kind == "f",
                name in self._trainable,
                required=name in ops.written and name != ops.counter,
            )
            for name, value in self.initial_state.items()
            if not (
                name in slots or SLOT_PATTERN.fullmatch(name) or BETA_POWER_PATTERN.search(name)
            )
        ]

    def count_steps(self, feed: Feed, for_schedule: bool) -> int | None:
        """Return how many steps the session has taken, or None if its state does not tell.

        A schedule follows the global step. Adam follows its beta powers, which give another count
        after fine-tuning, or if several optimizers increment the global step.
        """
        state = self.initial_state
        global_step = None if self.ops.counter is None else int(state[self.ops.counter])
        if for_schedule and global_step is not None:
            return global_step
        self.graph.write_state(state, seed=0)
        betas = self.graph.run(self.ops.beta_powers, feed) if self.ops.beta_powers else {}
        count = count_adam_steps((float(state[name]), float(beta)) for name, beta in betas.items())
        return global_step if count is None else count

    def run_step(self, state: Values, feed: Feed, seed: int) -> StepResult[Values]:
        # Fetched together with train_op, the loss could read a variable after its update.
        self.graph.write_state(state, seed)
        loss = self.graph.run(self._loss, feed)
        self.graph.write_state(state, seed)  # The forward pass may have updated moving averages.
        updates = self.ops.updates
        gradient_names = {
            name: tuple(filter(None, (update.gradient, update.indices)))
            for name, update in updates.items()
        }
        hyperparameter_names = max((each.hyperparameters for each in updates.values()), key=len)
        clipped_names = {k: v.clipped_gradient for k, v in updates.items() if v.clipped_gradient}
        fetches = gradient_names, hyperparameter_names, clipped_names, self._roots
        gradients, values, clipped, _ = self.graph.run(fetches, feed)
        hyperparameters = {name: float(value) for name, value in values.items()}
        was_clipped = any(
            not np.allclose(value, gradients[name][0], rtol=1e-4, atol=1e-30)
            for name, value in clipped.items()
            if value.shape == gradients[name][0].shape  # Clipping may densify a sparse gradient.
        )
        return StepResult(loss, gradients, hyperparameters, self.graph.read_state(), was_clipped)


def _read_variables(session: tf.compat.v1.Session, variables: Mapping[str, tf.Variable]) -> Values:
    try:
        return {name: np.array(value) for name, value in session.run(variables).items()}
    except tf.errors.FailedPreconditionError as error:
        raise ConfigError(
            "session has uninitialized variables: run their initializer, or restore a checkpoint. "
            + error.message.strip().splitlines()[-1].strip()
        ) from None
