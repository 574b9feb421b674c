"""The `tf-tutorials` command. Slow imports are deferred to the subcommands that use them."""

import io
import sys
from collections.abc import Callable
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import click

from tf_tutorials.configs import LESSONS
from tf_tutorials.console import escape_control_characters, print_error
from tf_tutorials.errors import ConfigError, TutorialError
from tf_tutorials.startup import import_tensorflow_quietly

type CommandFn = Callable[..., None]


class CommandGroup(click.Group):
    """Converts expected exceptions to a short message and an exit status."""

    def invoke(self, context: click.Context) -> object:
        try:
            return super().invoke(context)
        except TutorialError as error:
            print_error(error)
            sys.exit(2 if isinstance(error, ConfigError) else 1)
        except click.UsageError as error:  # Without click's three lines of usage.
            print_error(" ".join(error.format_message().split()))
            sys.exit(2)
        except KeyboardInterrupt as interrupt:
            notes = map(escape_control_characters, getattr(interrupt, "__notes__", ()))
            click.echo("\n".join(["\nInterrupted. The logs so far are kept.", *notes]), err=True)
            sys.exit(130)


class NumberList(click.ParamType):
    """Parses one or more comma-separated numbers, and drops duplicates."""

    def __init__(self, value_type: type[int | float]) -> None:
        self.value_type, self.name = value_type, "n" if value_type is int else "x"

    def convert(
        self, value: str, option: click.Parameter | None, context: click.Context | None
    ) -> list[float]:
        try:
            return list(dict.fromkeys(map(self.value_type, value.split(","))))
        except ValueError:
            expected = "an integer" if self.value_type is int else "a number"
            self.fail(f"{value!r} is not {expected}, or a comma-separated list of them.")


def add_config_options(command: CommandFn) -> CommandFn:
    """Add an option for each field of the lessons' configs."""
    fields_by_name: dict[str, dict[str, Field[object]]] = {}
    for lesson, config in LESSONS.items():
        for field in filter(lambda field: field.metadata, fields(config)):
            fields_by_name.setdefault(field.name, {})[lesson] = field
    for name, lesson_fields in reversed(fields_by_name.items()):
        first_field = next(iter(lesson_fields.values()))
        description, allowed, value_type = (
            first_field.metadata[key] for key in ("description", "allowed", "type")
        )
        flag = "--" + name.replace("_", "-")
        defaults = [f"{lesson}: {field.default}" for lesson, field in lesson_fields.items()]
        distinct_defaults = {field.default for field in lesson_fields.values()}
        if len(lesson_fields) == len(LESSONS) and len(distinct_defaults) == 1:
            defaults = [f"default: {first_field.default}"]
        options: dict[str, Any] = {
            "default": None,
            "help": f"{description} [{', '.join(defaults)}]",
        }
        if value_type is bool:
            flag += f"/--no-{flag[2:]}"
        else:
            is_choice = value_type is str
            options["type"] = click.Choice(allowed, False) if is_choice else NumberList(value_type)
        command = click.option(flag, name, **options)(command)
    return command


# The keywords of `data.load` and `predict` that describe a file, with their metavars and help.
FILE_OPTIONS = {
    "header_row": ("N", "The table's header row, from 1; 0 for none."),
    "footer_rows": ("N", "The number of final rows to skip; 0 keeps totals."),
    "delimiter": ("CHAR|tab|space", "The column delimiter."),
    "decimal": (".|,", "The decimal mark."),
    "encoding": ("NAME", "The encoding of a table or text files. [default: utf-8]"),
    "sheet": ("NAME", "The workbook's sheet. [default: the largest]"),
    "date_format": ("FORMAT", "The format of dates, such as %d/%m/%Y."),
    "missing": ("VALUE", "A marker of missing values; repeatable."),
    "text": ("COLUMN", "The column of documents."),
}
TABLE_OPTIONS = {
    "target": ("COLUMN", "The column to predict. [default: the last]"),
    "drop": ("COLUMN", "Drop a column; repeatable."),
    "numeric": ("COLUMN", "Read a column as numbers; repeatable."),
    "categorical": ("COLUMN", "Read a column as categories, as spelt; repeatable."),
    **FILE_OPTIONS,
}


def add_table_options(options: dict[str, tuple[str, str]]) -> Callable[[CommandFn], CommandFn]:
    def add_options(command: CommandFn) -> CommandFn:
        for name, (metavar, description) in reversed(options.items()):
            command = click.option(
                "--" + name.replace("_", "-"),
                type=click.IntRange(0) if metavar == "N" else str,
                metavar=metavar,
                multiple=description.endswith("repeatable."),
                help=description,
            )(command)
        return command

    return add_options


def pop_table_options(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the table options from `options`, and return those that were given."""
    values = {name: options.pop(name, None) for name in TABLE_OPTIONS}
    return {name: value for name, value in values.items() if value not in (None, ())}


def create_lesson_argument(
    *extra_choices: str, required: bool = True
) -> Callable[[CommandFn], CommandFn]:
    choices = click.Choice([*LESSONS, *extra_choices], case_sensitive=False)
    return click.argument("lesson", type=choices, metavar="LESSON", required=required)


offline_option = click.option("--offline", is_flag=True, help="Do not download data.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tf-tutorials")
def main() -> None:
    """Classic graph-era notebooks, ported to TensorFlow 2."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding.lower() != "utf-8":
        sys.stdout.reconfigure(errors="backslashreplace")  # As on standard error.


@main.command("list")
def list_lessons() -> None:
    """Show the lessons."""
    for name, config in LESSONS.items():
        click.echo(f"{name:<10} {config.summary}")


@main.command("run")
@create_lesson_argument("all")
@click.option("--original", is_flag=True, help="Use the original notebook's settings.")
@click.option("--device", default="auto", metavar="auto|cpu|gpu", help="The device to train on.")
@click.option(
    "--logdir", default="logs", metavar="DIR", help="The parent directory of runs. [default: logs]"
)
@offline_option
@click.option("--eager", is_flag=True, help="Run the step uncompiled, for debugging.")
@json_option
@click.option("--data", "source", metavar="PATH|tfds:NAME", help="Train on custom data.")
@add_table_options(TABLE_OPTIONS)
@add_config_options
def run_lessons(as_json: bool, source: str | None, **options: Any) -> None:
    """Train LESSON, or all of them. Several values, as in --epochs 10,20, run a sweep."""
    from tf_tutorials.commands import run as command

    if (table_options := pop_table_options(options)) and not source:
        flag = next(iter(table_options)).replace("_", "-")
        raise ConfigError(f"--{flag} requires a table given with --data.")
    if source and options["lesson"] == "all":
        raise ConfigError("--data requires a single lesson; got 'all'.")
    jobs = command.create_jobs(**options)
    if source and not source.startswith("tfds:") and not Path(source).expanduser().exists():
        raise ConfigError(f"{source} does not exist.")
    import_tensorflow_quietly()
    sys.exit(command.run_jobs(jobs, source, table_options, as_json))


@main.command("resume")
@click.argument("run_dir", type=click.Path(exists=True, file_okay=False, path_type=Path))
@json_option
def resume_training(run_dir: Path, as_json: bool) -> None:
    """Finish an interrupted or killed run, in the same directory."""
    import_tensorflow_quietly()
    from tf_tutorials.commands.resume import resume_run

    resume_run(run_dir, as_json)


@main.command("verify")
@create_lesson_argument(required=False)
@offline_option
def verify_ports(lesson: str | None, offline: bool) -> None:
    """Check each port against its original's published values and TF1 graph."""
    if lesson:
        LESSONS[lesson].original()
    import_tensorflow_quietly()
    from tf_tutorials.graph_era.originals import list_originals
    from tf_tutorials.graph_era.verification import verify_lessons

    table, passed = verify_lessons([lesson] if lesson else list_originals(), offline)
    table.show()
    sys.exit(0 if passed else 1)


@main.command("predict")
@click.argument("run_dir", type=click.Path(exists=True, path_type=Path))
@click.argument(
    "inputs",
    metavar="INPUT...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, path_type=Path),
)
@json_option
@add_table_options(FILE_OPTIONS)
def predict_inputs(run_dir: Path, inputs: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Apply a saved run to tables, image files or text files, and print CSV."""
    from tf_tutorials.commands import predict as command

    command.execute(run_dir, list(inputs), as_json, pop_table_options(options))


@main.command("data")
@click.option("--fetch", is_flag=True, help="Download every data file.")
@click.option("--to", type=Path, metavar="DIR", help="Save them in DIR, for TF_TUTORIALS_DATA.")
def manage_downloads(fetch: bool, to: Path | None) -> None:
    """Show which downloads are present, or fetch them."""
    if to and not fetch:
        raise ConfigError("--to requires --fetch.")
    from tf_tutorials.commands import data as command

    sys.exit(command.execute(fetch, to))
