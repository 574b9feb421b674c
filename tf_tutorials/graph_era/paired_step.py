"""Runs one step of a TF1 program and of its port from the same state, and measures each stage."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tf_tutorials.graph_era import stages
from tf_tutorials.graph_era.isolation import Values
from tf_tutorials.graph_era.matching import Matching
from tf_tutorials.graph_era.slots import PortOptimizer, Slot
from tf_tutorials.graph_era.stages import Measurement
from tf_tutorials.graph_era.tf1_program import Feed, StepResult, TF1Program
from tf_tutorials.graph_era.traced_port import PortState, Trace, TracedPort


class StepInputs(NamedTuple):
    state: Values  # TF1's variables.
    port_state: PortState  # Supplies the port's variables that have no TF1 counterpart.
    feed: Feed
    signature: Hashable
    step_count: int
    previous_learning_rate: float  # The port's, which Keras's momentum slot includes.
    seed: int


class PairedStep(NamedTuple):
    inputs: StepInputs
    expected: StepResult[Values]
    actual: StepResult[PortState]
    trace: Trace
    measurements: list[Measurement]  # In the order of the stages.

    def find_failure(self, stage: str | None = None) -> Measurement | None:
        failures = (each for each in self.measurements if not each.passed)
        return next((each for each in failures if stage in (None, each.stage)), None)


@dataclass
class PairedPrograms:
    tf1: TF1Program
    port: TracedPort
    optimizer: PortOptimizer
    matching: Matching

    def __post_init__(self) -> None:
        self.slots: dict[str, Slot] = {}  # The port's, by TF1 name.
        for name, target in self.matching.pairs.items():
            update = self.tf1.ops.updates.get(name)
            if update and target.trainable and update.optimizer == self.optimizer.kind:
                slots = self.optimizer.get_slots(target)
                self.slots |= {update.slots[k]: slots[k] for k in update.slots if k in slots}

    def measure_initial_slots(self) -> list[Measurement]:
        state = self.tf1.initial_state
        return [
            stages.measure_change(
                "state", name, np.zeros_like(state[name]), state[name], slot.variable.numpy()
            )
            for name, slot in self.slots.items()
        ]

    def run_step(self, inputs: StepInputs) -> PairedStep:
        expected = self.tf1.run_step(inputs.state, inputs.feed, inputs.seed)
        trace = self.port.get_trace(inputs.signature, expected.gradients)
        port_feed = trace.create_feed(inputs.feed, expected.gradients)
        actual = trace.run_step(self._convert_state(inputs), port_feed, inputs.seed)
        shapes = {name: inputs.state[name].shape for name in self.matching.pairs}
        measurements = [
            stages.measure_loss(expected.loss, actual.loss),
            *stages.measure_gradients(expected.gradients, actual.gradients, shapes),
            *self._measure_updates(inputs.state, expected, actual),
            *self._measure_state(inputs.state, expected, actual),
        ]
        return PairedStep(inputs, expected, actual, trace, measurements)

    def find_optimizer_mismatch(
        self, hyperparameters: Mapping[str, float]
    ) -> tuple[str, str] | None:
        """Return a variable whose slots do not correspond, and the TF1 optimizer that it needs.

        Such optimizers can agree on a step: momentum's first is that of gradient descent.
        """
        for name, target in self.matching.pairs.items():
            if not (target.trainable and (update := self.tf1.ops.updates.get(name))):
                continue
            kind, roles = update.optimizer, set(update.slots)
            port_roles = set(self.optimizer.get_slots(target))
            if hyperparameters.get("momentum") == 0:  # TF1 then has a slot that has no effect.
                kind = "GradientDescent" if kind == "Momentum" else kind
                roles, port_roles = roles - {"momentum"}, port_roles - {"momentum"}
            if (kind, roles) != (self.optimizer.kind, port_roles):
                return name, kind + " (centered)" * ("mg" in roles)
        return None

    def _convert_state(self, inputs: StepInputs) -> PortState:
        state = inputs.port_state | {id(self.optimizer.iterations): np.array(inputs.step_count)}
        for name, target in self.matching.pairs.items():
            state[id(target.variable)] = inputs.state[name]
        for name, slot in self.slots.items():
            value = self.optimizer.convert_slot(inputs.state[name], inputs.previous_learning_rate)
            state[id(slot.variable)] = value
            if slot.scale is not None:
                state[id(slot.scale)] = np.array(1.0)
        return state

    def _measure_updates(
        self, before: Values, expected: StepResult[Values], actual: StepResult[PortState]
    ) -> list[Measurement]:
        measurements = [
            stages.measure_change(
                "update", name, before[name], expected.state[name], actual.state[id(each.variable)]
            )
            for name, each in self.matching.pairs.items()
            if name in self.tf1.ops.updates
        ]
        rates = [each.hyperparameters.get("learning_rate") for each in (expected, actual)]
        if measurements and rates[0] is not None and rates[1] is not None:
            variables = (before[str(each.variable)] for each in measurements)
            if failure := stages.measure_learning_rate(rates[0], rates[1], measurements, variables):
                measurements.append(failure)
        if mismatch := self.find_optimizer_mismatch(expected.hyperparameters):
            measurements.insert(0, Measurement("update", mismatch[0], np.inf, None, None))
        return measurements

    def _measure_state(
        self, before: Values, expected: StepResult[Values], actual: StepResult[PortState]
    ) -> list[Measurement]:
        after = expected.state
        averages = {
            name: actual.state[id(target.variable)]
            for name, target in self.matching.pairs.items()
            if name not in self.tf1.ops.updates
        }
        # The moving mean of centered inputs changes only by rounding error.
        changes = [np.subtract(after[name], before[name], dtype=float) for name in averages]
        floor = 1e-3 * stages.compute_global_norm(changes)
        measurements = [
            stages.measure_change("state", name, before[name], after[name], value, floor)
            for name, value in averages.items()
        ]
        learning_rate = actual.hyperparameters["learning_rate"]
        for name, slot in self.slots.items():
            value = actual.state[id(slot.variable)]
            if slot.scale is not None:
                value = value * actual.state[id(slot.scale)]
            old, new = (
                self.optimizer.convert_slot(s[name], learning_rate) for s in (before, after)
            )
            measurements.append(stages.measure_change("state", name, old, new, value))
        return measurements
