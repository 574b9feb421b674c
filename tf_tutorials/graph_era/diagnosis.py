"""Names the likely cause of a port's first mismatch, where the numbers show one."""

import math
from collections.abc import Iterator

import numpy as np

from tf_tutorials.console import format_names
from tf_tutorials.graph_era.noise import STATELESS_EQUIVALENTS
from tf_tutorials.graph_era.paired_step import PairedPrograms, PairedStep
from tf_tutorials.graph_era.stages import Measurement, compute_norm

type Causes = Iterator[str]  # The most specific first.


def diagnose_initial_slot(failure: Measurement) -> str:
    expected, actual = (np.ravel(each)[0] for each in (failure.expected, failure.actual))  # type: ignore[arg-type]
    return (
        f"this slot starts at {expected:.4g} in TF1 and at {actual:.4g} in the port. Set the "
        "optimizer's initial value, or build it and assign the slot."
    )


def diagnose_failure(
    failure: Measurement, programs: PairedPrograms, step: PairedStep, previous: PairedStep | None
) -> str | None:
    for program, values in ("TF1", failure.expected), ("the port", failure.actual):
        if values is not None and not np.isfinite(values).all():
            return f"{program} computes NaN or infinity here, which never matches."
    causes = {
        "loss": _diagnose_loss(programs, step),
        "gradients": _diagnose_gradients(failure, step),
        "update": _diagnose_update(failure, programs, step, previous),
        "state": _diagnose_state(failure, programs, step),
    }
    return next(causes[failure.stage], None)


def _fit_ratio(expected: np.ndarray | None, actual: np.ndarray | None) -> float | None:
    """Return c if `actual` is `c * expected`, to within 5% of the difference that c explains."""
    if expected is None or actual is None or not (norm := compute_norm(expected)):
        return None
    ratio = float(np.sum(np.multiply(expected, actual, dtype=float))) / norm**2
    residual = compute_norm(actual - ratio * expected)
    return ratio if residual <= 0.05 * min(abs(ratio - 1), abs(ratio)) * norm else None


def _fit_stage_ratio(step: PairedStep, stage: str) -> float | None:
    """Return the ratio of the port's values to TF1's, if it is the same for every variable."""
    measurements = [each for each in step.measurements if each.stage == stage]
    if any(each.expected is None or each.actual is None for each in measurements):
        return None
    expected = np.concatenate([each.expected for each in measurements], axis=None)
    return _fit_ratio(expected, np.concatenate([each.actual for each in measurements], axis=None))


def _diagnose_loss(programs: PairedPrograms, step: PairedStep) -> Causes:
    expected, actual = np.squeeze(step.expected.loss), np.squeeze(step.actual.loss)
    if expected.shape != actual.shape:
        yield f"the loss has shape {list(expected.shape)} in TF1, {list(actual.shape)} in the port."
    yield from _diagnose_dropout(programs, step)
    if ratio := _fit_stage_ratio(step, "gradients"):
        shapes = [np.shape(value) for value in step.inputs.feed.values()]
        counts = {n for shape in shapes for n in (*shape, math.prod(shape), math.prod(shape[1:]))}
        for count in counts - {0, 1}:
            if math.isclose(ratio, count, rel_tol=1e-3):
                yield f"a sum for a mean: the port's loss is {count} times TF1's."
            if math.isclose(1 / ratio, count, rel_tol=1e-3):
                yield f"a mean for a sum: the port's loss is 1/{count} of TF1's."
        if math.isclose(ratio, np.sum(actual) / (np.sum(expected) or np.inf), rel_tol=1e-3):
            yield f"a constant factor: the port's loss is {ratio:.4g} times TF1's."
    yield from _diagnose_penalty(step)
    cause = f"the forward pass gives {np.sum(actual):.7g}, and TF1's gives {np.sum(expected):.7g}."
    if not step.find_failure("gradients"):
        yield f"{cause} The gradients agree, so a term that barely affects them differs."
    if by_order := programs.matching.by_order:
        cause += (
            f" If the layers and their constants are right, check {format_names(by_order, 4)}: "
            "they were matched by creation order, which variable_map overrides."
        )
    yield cause


def _diagnose_dropout(programs: PairedPrograms, step: PairedStep) -> Causes:
    feed, graphs = step.inputs.feed, (programs.tf1.graph, step.trace.graph)
    expected = graphs[0].evaluate_dropout_rates(feed)
    actual = graphs[1].evaluate_dropout_rates(step.trace.create_feed(feed, step.expected.gradients))
    tf1_has_noise, port_has_noise = (
        bool(g.op_types & STATELESS_EQUIVALENTS.keys()) for g in graphs
    )
    tf1_keeps_all_units = bool(expected) and not any(expected)
    expected, actual = ([rate for rate in rates if rate] for rates in (expected, actual))
    if tf1_has_noise and "If" in graphs[0].op_types and not expected:  # The rates are in a branch.
        expected = [1 - float(np.mean(value)) for name, value in feed.items() if "keep" in name]
    expected, actual = np.round(expected, 5).tolist(), np.round(actual, 5).tolist()
    for rate in set(actual) - set(expected):
        if (complement := round(1 - rate, 5)) in expected:
            yield (
                f"keep_prob passed as rate: the port drops {rate:g} of the units, and TF1 drops "
                f"{complement:g}. Use rate = 1 - keep_prob."
            )
    if expected and actual and expected != actual:
        yield f"the dropout rates are {expected} in TF1, and {actual} in the port."
    if expected and not port_has_noise:
        yield "TF1 applies dropout, and the port does not. Call the model with training=True."
    if port_has_noise and not tf1_has_noise:
        yield "the port applies dropout or other noise, and TF1 does not."
    if actual and tf1_keeps_all_units:
        yield "the port applies dropout, and TF1's rate is 0. Check that the feeds set keep_prob."


def _diagnose_penalty(step: PairedStep) -> Causes:
    failures = [each for each in step.measurements if each.stage == "gradients" and not each.passed]
    strengths = []
    for _, name, _, expected, actual in failures:
        if expected is None or actual is None or (weights := step.inputs.state[str(name)]).size < 2:
            return
        strengths.append(_fit_ratio(weights, actual - expected))
    if strengths and all(strengths):
        yield (
            f"the L2 penalty: the port's loss has {strengths[0]:+.3g} * tf.nn.l2_loss(w) more than "
            f"TF1's, for {format_names(each.variable for each in failures)}. tf.nn.l2_loss halves "
            "the sum of squares, and Keras's L2 does not."
        )


def _diagnose_gradients(failure: Measurement, step: PairedStep) -> Causes:
    if failure.expected is None:
        yield "the port trains this variable, and train_op does not. Make it non-trainable."
    if failure.actual is None or not np.any(failure.actual):
        yield (
            "a missing gradient: this variable is not trainable in the port, or stop_gradient or "
            "a non-differentiable operation separates it from the loss."
        )
    for cause in _diagnose_penalty(step):
        yield f"{cause} The losses agree, so check that `loss` includes the penalty."
    if ratio := _fit_ratio(failure.expected, failure.actual):
        yield f"the port's gradient is {ratio:.4g} times TF1's, though the losses agree."
    if np.max(np.abs(step.expected.loss)) < 1e-3:
        yield "the loss is so near zero that rounding may dominate. Check from untrained weights."
    yield (
        "the losses agree, so look for a stop_gradient or a custom gradient, or check that `loss` "
        "is the tensor that train_op minimizes."
    )


def _diagnose_update(
    failure: Measurement, programs: PairedPrograms, step: PairedStep, previous: PairedStep | None
) -> Causes:
    optimizer, update = programs.optimizer, programs.tf1.ops.updates[str(failure.variable)]
    if mismatch := programs.find_optimizer_mismatch(step.expected.hyperparameters):
        yield from compare_hyperparameters(programs, step, "momentum")
        yield f"TF1's optimizer is {mismatch[1]}, and the port's {optimizer.kind} has other slots."
    yield from _diagnose_learning_rate(step, previous)
    yield from compare_hyperparameters(programs, step, "momentum", "beta1", "beta2", "rho")
    if update.nesterov != bool(optimizer.get_hyperparameters().get("nesterov")):
        yield f"TF1 has use_nesterov={update.nesterov}, and the port does not."
    learning_rate = step.actual.hyperparameters["learning_rate"]
    if optimizer.scales_momentum and not math.isclose(
        learning_rate, step.inputs.previous_learning_rate, rel_tol=1e-4
    ):
        yield (
            "Keras's momentum under a changing learning rate: its slot holds past gradients times "
            "past rates, and TF1 applies the current rate to all. Use tf_tutorials.training.SGD."
        )
    ratio = _fit_stage_ratio(step, "update")
    if ratio is None and update.clipped_gradient is None:
        yield from _diagnose_sparse_update(failure, programs, step)
    if ratio is None:
        yield from compare_hyperparameters(programs, step, "epsilon")
    factor = "" if ratio is None else f" Every update is {ratio:.4g} times TF1's."
    if update.clipped_gradient is not None:
        yield f"TF1 clips the gradients, and the port clips differently or not at all.{factor}"
    if optimizer.kind == "Adam" and not optimizer.is_keras:
        yield (
            "this package's Adam adds epsilon after the bias correction, and TF1's adds it before. "
            "Use Keras's Adam with TF1's epsilon."
        )
    if ratio is not None:
        yield f"a constant ratio: check the learning rate, clipping and the step count.{factor}"
    yield "the updates differ given equal gradients: check clipping, weight decay and constraints."


def _diagnose_learning_rate(step: PairedStep, previous: PairedStep | None) -> Causes:
    def get_rates(each: PairedStep) -> tuple[float, float]:
        actual = each.actual.hyperparameters["learning_rate"]
        return each.expected.hyperparameters.get("learning_rate", actual), actual

    expected, actual = get_rates(step)
    if math.isclose(expected, actual, rel_tol=1e-4):
        return
    rates = f"the learning rate is {expected:.4g} in TF1, and {actual:.4g} in the port."
    if previous is not None and math.isclose(*(before := get_rates(previous)), rel_tol=1e-4):
        tf1_changed, port_changed = expected != before[0], actual != before[1]
        if tf1_changed != port_changed:
            yield (
                f"a stair at the wrong step: only {'TF1' if tf1_changed else 'the port'} changes "
                f"its rate at step count {step.inputs.step_count}, where {rates}"
            )
        yield f"the schedules differ: at step count {step.inputs.step_count}, {rates}"
    yield f"a constant ratio of updates, {actual / expected:.4g}: {rates}" if expected else rates


def compare_hyperparameters(programs: PairedPrograms, step: PairedStep, *names: str) -> Causes:
    expected, actual = step.expected.hyperparameters, programs.optimizer.get_hyperparameters()
    for name in names:
        if name in expected.keys() & actual.keys() and not math.isclose(
            expected[name], actual[name], rel_tol=1e-6
        ):
            yield f"{name} is {expected[name]:.6g} in TF1, and {actual[name]:.6g} in the port."


def _diagnose_sparse_update(
    failure: Measurement, programs: PairedPrograms, step: PairedStep
) -> Causes:
    for name, update in programs.tf1.ops.updates.items():
        if update.indices is None or failure.variable not in (name, *update.slots.values()):
            continue
        if failure.expected is None or failure.actual is None:
            continue
        rows, counts = np.unique(step.expected.gradients[name][1], return_counts=True)
        difference = failure.actual - failure.expected
        if compute_norm(difference[rows]) < 0.1 * compute_norm(difference):
            if update.optimizer != "Adam":
                yield (
                    f"TF1's sparse {update.optimizer} skips the rows that are absent from the "
                    "batch, and the port's optimizer updates every row."
                )
        elif compute_norm(difference[rows[counts > 1]]) > 0.99 * compute_norm(difference):
            yield (
                "only rows that occur twice in the batch differ. TF1 sums their gradients before "
                "squaring: densify each gradient with tf.convert_to_tensor before applying it."
            )


def _diagnose_state(failure: Measurement, programs: PairedPrograms, step: PairedStep) -> Causes:
    name, ratio = str(failure.variable), _fit_ratio(failure.expected, failure.actual)
    if name in programs.slots:
        yield from compare_hyperparameters(programs, step, "momentum", "beta1", "beta2", "rho")
        yield from _diagnose_sparse_update(failure, programs, step)
        yield "the updates agree but the slots do not: check clipping, which Adam's update hides."
    if name not in programs.tf1.ops.written:
        yield (
            "train_op never updates this variable, and the port does. If the TF1 script runs "
            "UPDATE_OPS, pass them in a list with train_op. If not, that is a bug in the script."
        )
    if not np.any(failure.actual):
        yield "the port never updates this moving average. Call the model with training=True."
    fused = any(op_type.startswith("FusedBatchNorm") for op_type in programs.tf1.graph.op_types)
    if fused and "var" in name.rpartition("/")[2]:
        yield (
            "TF1's fused batch normalization averages the unbiased variance, n / (n - 1) times the "
            "one that Keras averages. Only inference is affected."
        )
    if ratio is not None:
        yield f"the average moves {ratio:.4g} times as far as TF1's: check its momentum or decay."
