"""The context of one run: its device, directory, summary writer, checkpoints and result."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import tensorflow as tf
from matplotlib.figure import Figure

from tf_tutorials.configs import Config
from tf_tutorials.console import print_notice
from tf_tutorials.data import Dataset
from tf_tutorials.errors import Diverged, NotConverged
from tf_tutorials.runs import checkpoints, directory, resumption, summaries
from tf_tutorials.runs.export import Activation, export_model
from tf_tutorials.runs.result import MetricValue, Result, SavedFigure
from tf_tutorials.training import devices, validation
from tf_tutorials.training.evaluation import compute_baseline
from tf_tutorials.training.models import get_trainable_variables
from tf_tutorials.training.protocols import LossFn, Model, Optimizer
from tf_tutorials.training.tracing import Function, Signature, trace_function


class BaseRun[C: Config]:
    """Within the context, variables are on the run's device and `tf.summary` writes to its logs.

    `model`, `loss` and `optimizer` are the user's components, or None for the lesson's own.
    """

    def __init__(
        self,
        config: C,
        data: Dataset,
        *,
        model: Model | None = None,
        loss: LossFn | None = None,
        optimizer: Optimizer | None = None,
    ) -> None:
        self.config, self.data, self._model, self._loss = config, data, model, loss
        components = {"model": model, "loss": loss, "optimizer": optimizer}
        self.replaced = validation.get_component_names(components)
        self.rng = np.random.default_rng(config.seed)
        self._restored: checkpoints.Arrays = {}
        self._old_event_files: list[Path] = []
        self._checkpointer: checkpoints.Checkpointer | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            device = devices.select_device(self.config)
            stack.enter_context(devices.use_device(device, self.config.eager))
            devices.get_current_device()  # Initialize TensorFlow's runtime before any timer.
            if self._model is not None:
                validation.validate_model(self._model, self.data)
            if self._loss is not None:
                validation.validate_loss(self._loss, self.data)
            self._open_directory(stack)
            with directory.translate_write_errors(self.directory):
                # The queue is flushed on a timer; the default would flush every ten summaries.
                self._writer = tf.summary.create_file_writer(str(self.directory), max_queue=100_000)
            stack.callback(self._writer.close)
            stack.enter_context(self._writer.as_default())
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        with suppress(tf.errors.OpError):  # On a full disk, the first error names the cause.
            try:
                self._write_pending_summaries()  # Also after Ctrl-C or divergence.
            finally:
                self._exit_stack.close()
        if isinstance(error, Diverged | NotConverged):  # Resuming would fail in the same way.
            directory.remove_resume_files(self.directory)
        if isinstance(error, KeyboardInterrupt) and self._can_resume:
            error.add_note(f"To finish the run: {resumption.format_command(self.directory)}")
        if isinstance(error, tf.errors.OpError) and directory.EVENT_FILE_PATTERN[:-2] in str(error):
            raise directory.create_write_error(self.directory, error) from error

    def track_checkpoint(self, checkpoint: tf.train.Checkpoint) -> None:
        """Save `checkpoint` from now on. If the run resumes, restore it first."""
        with directory.translate_write_errors(self.directory):
            self._checkpointer = checkpoints.Checkpointer(checkpoint, self.directory)
            self._restored = self._checkpointer.restore(self._old_event_files)

    def trace(self, function: Function, *signatures: Signature) -> None:
        """Trace a `tf.function` for each signature, or for its `input_signature`, unless eager."""
        for signature in () if self.config.eager else signatures or [()]:
            trace_function(function, signature)

    def write_graph(self, function: Function, signature: Signature = ()) -> None:
        """Write a `tf.function`'s graph for TensorBoard's Graphs page, unless the run is eager."""
        if not self.config.eager and not self._restored:
            summaries.write_graph(trace_function(function, signature))

    def _open_directory(self, stack: ExitStack) -> None:
        record = resumption.create_record(self.config, self.data, self.replaced)
        self._can_resume = resumption.find_obstacle(record) is None
        if self.config.resume_from is None:
            self.directory = directory.create_run_directory(self.config, self.data, self.replaced)
            stack.enter_context(resumption.lock_run(self.directory))
            with directory.translate_write_errors(self.directory):
                resumption.write_record(self.directory, record)
        else:
            self.directory = Path(self.config.resume_from).expanduser().absolute()
            resumption.read_record(self.directory)  # Before a lock file is created in it.
            stack.enter_context(resumption.lock_run(self.directory))
            resumption.check_same_run(self.directory, record)
            self._old_event_files = list(self.directory.glob(directory.EVENT_FILE_PATTERN))

    def _write_pending_summaries(self) -> None:
        """Write any summaries that are buffered in Python."""

    def _flush_logs(self) -> None:
        self._write_pending_summaries()
        with directory.translate_write_errors(self.directory):
            self._writer.flush()

    def _save_checkpoint(self, arrays: checkpoints.Arrays) -> None:
        assert self._checkpointer, "The lesson must call track_checkpoint first."
        self._flush_logs()
        with directory.translate_write_errors(self.directory):
            self._checkpointer.save(arrays)

    def _save_result(
        self,
        config: Config,
        model: Model,
        metrics: Mapping[str, MetricValue],
        figures: Mapping[str, Figure],
        activation: Activation,
        history: pd.DataFrame,
        batch_losses: np.ndarray,
        train_seconds: float,
    ) -> Result:
        metrics = {k: v.item() if isinstance(v, np.generic) else v for k, v in metrics.items()}
        variable = get_trainable_variables(model)[0]
        result = Result(
            replace(config, resume_from=None),
            self.data,
            model,
            metrics,
            history,
            batch_losses,
            self.directory,
            {name: SavedFigure(self.directory / f"{name}.png") for name in figures},
            devices.get_device_name(
                variable if isinstance(variable, tf.Variable) else variable.value
            ),
            train_seconds,
            self.replaced,
        )
        with directory.translate_write_errors(self.directory):
            for name, saved_figure in result.figures.items():
                saved_figure.write(figures[name])
                summaries.write_image(f"figures/{name}", saved_figure.path)
            settings = directory.get_settings(config, self.replaced)
            settings |= {"data": self.data.name, **self.replaced}
            trial_id = f"{self.directory.parent.name}/{self.directory.name}"
            summaries.write_hyperparameters(trial_id, settings, metrics)
            history.to_csv(self.directory / "history.csv")
        self._flush_logs()
        export_model(model, activation, self.data, self.directory / directory.MODEL_DIRECTORY)
        with directory.translate_write_errors(self.directory):
            directory.write_run_metadata(result)
            self._can_resume = False
            self._exit_stack.close()  # Windows cannot delete a lock file that is held.
            directory.remove_resume_files(self.directory)
        _compare_with_baseline(self.data, metrics)
        return result


def _compare_with_baseline(data: Dataset, metrics: Mapping[str, MetricValue]) -> None:
    """Print a notice if the model is no better than a constant prediction."""
    # Validation is preferred, so that a sweep reveals nothing about the test split.
    name, split = ("validation", data.validation) if data.validation else data.evaluation_split
    key = f"{name}_accuracy" if data.classes else f"{name}_mse"
    if not isinstance(score := metrics.get(key), float):
        return
    baseline = compute_baseline(data, split)
    # Constant predictions of different classes differ in accuracy by sampling error.
    standard_error = (baseline * (1 - baseline) / len(split)) ** 0.5 if data.classes else 0.0
    if score <= baseline + standard_error if data.classes else score >= baseline:
        constant = "the majority class" if data.classes else "the training mean"
        print_notice(
            f"The model did no better than the baseline: {key} is {score:.4g} on "
            f"{len(split):,} rows, and always predicting {constant} gives {baseline:.4g}. "
            "Check the learning rate and the data."
        )
