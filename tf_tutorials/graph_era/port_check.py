"""`check_port`: compares a port with its TF1 program, stage by stage, from the same state."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np
import tensorflow as tf

from tf_tutorials.console import format_names
from tf_tutorials.errors import ConfigError
from tf_tutorials.graph_era.diagnosis import (
    compare_hyperparameters,
    diagnose_failure,
    diagnose_initial_slot,
)
from tf_tutorials.graph_era.matching import VariableMap, match_variables
from tf_tutorials.graph_era.paired_step import PairedPrograms, PairedStep, StepInputs
from tf_tutorials.graph_era.report import PortReport
from tf_tutorials.graph_era.slots import PortOptimizer
from tf_tutorials.graph_era.stages import Measurement
from tf_tutorials.graph_era.tf1_program import Feed, TF1Program, normalize_feeds
from tf_tutorials.graph_era.traced_port import (
    GradientTransform,
    TracedPort,
    build_model,
    create_signatures,
)
from tf_tutorials.graph_era.variables import list_port_variables, unwrap_variable
from tf_tutorials.training.models import get_trainable_variables
from tf_tutorials.training.protocols import Model, Optimizer

# Relative perturbations of the weights, at each of which a real gradient mismatch persists.
_PERTURBATIONS = 1e-4, 1e-3, 1e-2


def check_port(
    session: tf.compat.v1.Session,
    train_op: object,
    loss: tf.Tensor | str,
    feeds: Iterable[Mapping[Any, Any]],
    *,
    model: Model,
    optimizer: Optimizer,
    compute_loss: Callable[..., tf.Tensor],
    variable_map: VariableMap | None = None,
    transform_gradients: GradientTransform | None = None,
) -> PortReport:
    """Compare the loss, gradients, update and state of a port with TF1's, for each feed_dict.

    The port starts every step from TF1's variables, slots, step count and dropout noise, so that
    rounding errors cannot accumulate. Both run on copies: no value in `session`, `model` or
    `optimizer` changes, though an unbuilt model or optimizer is built.

    `train_op` may be a list. `compute_loss` takes a feed_dict's values in order, and is traced.
    `transform_gradients` maps a list of gradients, ordered as `model.trainable_variables`, to
    the list that the optimizer applies.
    """
    if not tf.executing_eagerly():
        raise ConfigError(
            "check_port needs eager execution for the port: call it outside of `with session:` "
            "and `with graph.as_default():`, and without disable_eager_execution()."
        )
    port_optimizer = PortOptimizer(optimizer)
    steps = normalize_feeds(session.graph, feeds)
    signatures = create_signatures(session.graph, steps)
    program = TF1Program(session, train_op, loss, steps[0])
    with closing(program.graph):
        used_variables = build_model(compute_loss, signatures[0])
        targets = list_port_variables(model, optimizer)
        known = {id(each.variable) for each in targets}
        if foreign := [each.name for each in used_variables if id(each) not in known]:
            raise ConfigError(
                f"compute_loss uses the trainable variables {format_names(foreign)}, which model "
                "does not track."
            )
        matching = match_variables(
            program.list_sources(), targets, variable_map, lambda each: each.trainable
        )
        port_optimizer.build(model)
        names = {id(each.variable): name for name, each in matching.pairs.items() if each.trainable}
        order = [id(unwrap_variable(each)) for each in get_trainable_variables(model)]
        trainable = {names[key]: matching.pairs[names[key]] for key in order if key in names}

        matched = set(matching.pairs.values())
        omitted = [*matching.skipped, *(each.name for each in targets if each not in matched)]
        notes = [f"Not compared: {format_names(omitted, 20)}."] if omitted else []
        with TracedPort(compute_loss, optimizer, transform_gradients, trainable) as port:
            programs = PairedPrograms(program, port, port_optimizer, matching)
            return _compare_steps(programs, steps, signatures, notes)


def _compare_steps(
    programs: PairedPrograms,
    feeds: Sequence[Feed],
    signatures: Sequence[Hashable],
    notes: list[str],
) -> PortReport:
    errors: dict[str, float] = {}
    step_count, is_untrained = _determine_step_count(programs, feeds[0])
    if is_untrained and programs.slots and programs.optimizer.iterations.numpy():
        notes.append("Not compared: the initial slots, since optimizer has already taken steps.")
    elif is_untrained and (failure := _record_errors(programs.measure_initial_slots(), {})):
        cause: str | None = diagnose_initial_slot(failure)
        return PortReport(0, {"state": failure.error}, notes, "state", 0, failure.variable, cause)

    state, learning_rate = programs.tf1.initial_state, 0.0
    if programs.optimizer.scales_momentum:  # Only a run gives a rate that compute_loss assigns.
        trial = programs.run_step(StepInputs(state, {}, feeds[0], signatures[0], step_count, 0, 0))
        learning_rate = trial.actual.hyperparameters["learning_rate"]
    previous: PairedStep | None = None
    rounding_steps, learning_rates, was_clipped = [], set(), False
    for index, (feed, signature) in enumerate(zip(feeds, signatures, strict=True)):
        port_state = previous.actual.state if previous else {}
        step = programs.run_step(
            StepInputs(state, port_state, feed, signature, step_count + index, learning_rate, index)
        )
        measurements = step.measurements
        if (retry := _retry_gradient_mismatch(programs, step)) is not None:
            rounding_steps.append(index)
            pairs = zip(retry.measurements, measurements, strict=True)
            measurements = [new if old.stage == "gradients" else old for new, old in pairs]
        if failure := _record_errors(measurements, errors):
            cause = diagnose_failure(failure, programs, step, previous)
            return PortReport(
                index + 1, errors, notes, failure.stage, index, failure.variable, cause
            )
        state, learning_rate = step.expected.state, step.actual.hyperparameters["learning_rate"]
        previous, was_clipped = step, was_clipped or step.expected.was_clipped
        learning_rates.add(learning_rate)
    notes += _describe_inactive_features(programs, len(learning_rates) > 1, was_clipped)
    for difference in compare_hyperparameters(programs, step, "epsilon"):
        notes.append(f"Within the tolerance on these feeds, but {difference}")
    if rounding_steps:
        notes.append(
            f"At {len(rounding_steps)} of the steps, from step {rounding_steps[0]}, the gradients "
            "differed but agreed at slightly perturbed weights. That is rounding error, as at a "
            "ReLU's kink or a minimum."
        )
    return PortReport(len(feeds), errors, notes)


def _describe_inactive_features(
    programs: PairedPrograms, has_rate_changed: bool, was_clipped: bool
) -> Iterator[str]:
    """Yield a note for a schedule or clipping that had no effect on the compared steps."""
    if (programs.tf1.has_schedule or programs.optimizer.has_schedule) and not has_rate_changed:
        yield "Not compared: the schedule, since the learning rate is constant over these feeds."
    tf1_clips = any(update.clipped_gradient for update in programs.tf1.ops.updates.values())
    if (tf1_clips or programs.optimizer.clips) and not was_clipped:
        yield "Not compared: gradient clipping, since TF1 clips no gradient of these feeds."


def _determine_step_count(programs: PairedPrograms, feed: Feed) -> tuple[int, bool]:
    """Return the TF1 optimizer's step count, and whether its slots have their initial values."""
    program = programs.tf1
    count = program.count_steps(feed, programs.optimizer.has_schedule)
    if count is not None:
        return count, count == 0
    # Without a counter, initial slots are recognized by being filled with one constant each.
    updates = program.ops.updates.values()
    roles: dict[str, set[float]] = {}
    for role, name in (item for update in updates for item in update.slots.items()):
        value = program.initial_state[name]
        roles.setdefault(role, set()).update([float(value.min()), float(value.max())])
    is_untrained = all(len(values) == 1 for values in roles.values())
    count = int(programs.optimizer.iterations)
    if program.ops.beta_powers and not count:
        raise ConfigError(
            "The TF1 program has no global step, and Adam's beta powers have underflowed. Set the "
            "step count with optimizer.iterations.assign(step)."
        )
    return count, is_untrained


def _retry_gradient_mismatch(programs: PairedPrograms, step: PairedStep) -> PairedStep | None:
    """If only rounding made the gradients differ, return a nearby step at which they agree."""
    failure = step.find_failure()
    if failure is None or failure.stage != "gradients" or np.isinf(failure.error):
        return None
    rng, state = np.random.default_rng(step.inputs.seed), step.inputs.state
    for scale in _PERTURBATIONS:
        perturbed = {
            name: (value * rng.normal(1, scale, value.shape)).astype(value.dtype)
            for name, value in state.items()
            if name in programs.tf1.ops.updates
        }
        retry = programs.run_step(step.inputs._replace(state=state | perturbed))
        if not (retry.find_failure("loss") or retry.find_failure("gradients")):
            return retry
    return None


def _record_errors(
    measurements: Iterable[Measurement], errors: dict[str, float]
) -> Measurement | None:
    """Update each stage's largest error, up to the first failure, and return that."""
    for measurement in measurements:
        errors[measurement.stage] = max(measurement.error, errors.get(measurement.stage, 0.0))
        if not measurement.passed:
            return measurement
    return None
