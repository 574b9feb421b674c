"""Results as tables of text, and printing those tables."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from tf_tutorials.configs import Setting
from tf_tutorials.console import escape_control_characters, format_shell_command

if TYPE_CHECKING:
    from tf_tutorials.runs.result import Result

_MAX_WEIGHT_ROWS = 20


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]

    def show(self) -> None:
        table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for name in self.header:
            table.add_column(Text(name), overflow="fold")
        for row in self.rows:
            table.add_row(*(Text(escape_control_characters(cell)) for cell in row))
        console = Console(width=None if sys.stdout.isatty() else 200)
        console.print(Text(escape_control_characters(self.title), "bold"), table, "", sep="\n")


def format_value(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "yes" if value else "NO"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.6g}"


def get_published_metrics(result: Result) -> Mapping[str, float | str]:
    """Return the original's metrics if the run used the same data set, and otherwise {}."""
    config = result.config
    return config.published_metrics if result.data.builtin_name == config.dataset_name else {}


def tabulate_result(result: Result) -> Table:
    """Return a run's metrics, beside any published values."""
    config, data = result.config, result.data
    source = f"{data.name} (not the full data)" if data.is_fallback else data.name
    components = f" with your {' and '.join(result.replaced)}" if result.replaced else ""
    title = f"{config.lesson}, {config.preset} preset{components}, on {source}"
    title += f": {result.train_seconds:.2f} s"
    rows = []
    for name, value in result.metrics.items():
        if isinstance(value, dict):
            for column, weight in list(value.items())[:_MAX_WEIGHT_ROWS]:
                rows.append(
                    [f"{name} of {escape_control_characters(column)}", format_value(weight)]
                )
        else:
            rows.append([name, format_value(value)])
    if published := get_published_metrics(result):
        rows = [[*row, format_value(published.get(row[0]))] for row in rows]
    return Table(title, ["metric", "value", "original"][: len(rows[0])], rows)


def tabulate_sweep(lesson: str, runs: Sequence[tuple[dict[str, Setting], Result | str]]) -> Table:
    """Return a row for each run's swept settings and its metrics, or why it has none.

    Test metrics are omitted unless only the seed varies, since selecting by them would bias them.
    """
    swept, results = list(runs[0][0]), [run for _, run in runs if not isinstance(run, str)]
    hidden_prefixes = ("test_", "baseline_") if swept != ["seed"] else ()
    names = dict.fromkeys(
        name
        for result in results
        for name, value in result.metrics.items()
        if not name.startswith(hidden_prefixes) and not isinstance(value, dict)
    )
    header = [*swept, *(names or ["outcome"])]
    rows = []
    for settings, run in runs:
        values = [run] if isinstance(run, str) else [run.metrics.get(name) for name in names]
        row = [format_value(value) for value in (*settings.values(), *values)]
        rows.append(row + [""] * (len(header) - len(row)))
    source = f" on {results[0].data.name}" if results else ""
    return Table(f"{lesson}{source}: a sweep of {', '.join(swept)}", header, rows)


def format_tensorboard_command(logdir: str | os.PathLike[str]) -> str:
    """Return a command that works from any directory, with or without an active environment."""
    words = [sys.executable, "-m", "tensorboard.main"]
    if (script := Path(sys.executable).with_name("tensorboard")).exists():
        words = [str(script)]
    return format_shell_command([*words, "--logdir", str(Path(logdir).expanduser().absolute())])
