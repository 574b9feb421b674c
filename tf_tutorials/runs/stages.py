"""A run of a lesson that has stages, such as a fit and then sampling."""

import json
import time
from collections.abc import Callable, Mapping
from typing import Self

import numpy as np
import pandas as pd
import tensorflow as tf
from matplotlib.figure import Figure

from tf_tutorials.configs import Config
from tf_tutorials.runs import checkpoints, directory
from tf_tutorials.runs.base import BaseRun
from tf_tutorials.runs.result import MetricValue, Result
from tf_tutorials.training.protocols import Model


class StagedRun(BaseRun[Config]):
    """A run that is a sequence of stages. On resuming, an interrupted stage starts again."""

    def __enter__(self) -> Self:
        super().__enter__()
        self.stage_seconds: dict[str, float] = {}
        return self

    def run_stage[R: tuple](self, name: str, record_class: type[R], compute: Callable[[], R]) -> R:
        """Return `compute()`, a NamedTuple, and checkpoint it; or the record in the checkpoint."""
        if stored := checkpoints.select_arrays(self._restored, f"{name}/"):
            self.stage_seconds[name] = float(stored["seconds"])
            self.rng.bit_generator.state = json.loads(str(stored["rng"]))
            return checkpoints.unflatten_record(
                record_class, checkpoints.select_arrays(stored, "record/")
            )
        start_time = time.perf_counter()
        record = compute()
        self.stage_seconds[name] = time.perf_counter() - start_time
        self._restored = self._restored | checkpoints.flatten_record(record, f"{name}/record/")
        self._restored[f"{name}/seconds"] = np.array(self.stage_seconds[name])
        self._restored[f"{name}/rng"] = np.array(json.dumps(self.rng.bit_generator.state))
        self._save_checkpoint(self._restored)
        return record

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        with directory.translate_write_errors(self.directory):
            table.to_csv(self.directory / name, index=False, float_format="%.9g")

    def finish(
        self,
        config: Config,
        model: Model,
        metrics: Mapping[str, MetricValue],
        figures: Mapping[str, Figure],
        history: pd.DataFrame,
    ) -> Result:
        """Save the figures and the model. `config` has any settings that a stage derived."""
        losses, seconds = history["loss"].to_numpy(), sum(self.stage_seconds.values())
        return self._save_result(
            config, model, metrics, figures, tf.identity, history, losses, seconds
        )
