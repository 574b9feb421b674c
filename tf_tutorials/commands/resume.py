"""`resume`: finish an interrupted or killed run in its own directory."""

from pathlib import Path
from typing import Any

from tf_tutorials import data
from tf_tutorials.commands.run import print_footer
from tf_tutorials.configs import LESSONS, Config
from tf_tutorials.errors import DataError, TutorialError
from tf_tutorials.lessons import import_lesson
from tf_tutorials.runs import resumption, tables


def resume_run(run_dir: Path, as_json: bool) -> None:
    run_dir = run_dir.absolute()
    record = resumption.read_record(run_dir)
    with resumption.lock_run(run_dir):  # Reject a live run before its data is loaded.
        if obstacle := resumption.find_obstacle(record):
            raise TutorialError(f"Cannot resume {run_dir}: {obstacle}.")
    arguments: dict[str, Any] = {"logdir": run_dir.parents[1], "resume_from": run_dir}
    config = LESSONS[record.lesson](**record.arguments | arguments)
    result = import_lesson(record.lesson).train(config, _reload_data(run_dir, record, config))
    if not as_json:
        tables.tabulate_result(result).show()
    print_footer([result.to_json()], config.logdir, as_json)


def _reload_data(run_dir: Path, record: resumption.ResumeRecord, config: Config) -> data.Dataset:
    if record.origin is None:
        return import_lesson(record.lesson).load_data(config)
    loader, arguments = record.origin
    try:
        return getattr(data, loader)(**arguments)
    except DataError as error:
        raise DataError(f"Cannot resume {run_dir}: its data cannot be loaded. {error}") from None
