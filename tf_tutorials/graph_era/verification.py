"""`verify`: each `original` preset against the published values and its TF1 reference model."""

import tempfile
from collections.abc import Sequence

from tf_tutorials.configs import LESSONS, EpochConfig
from tf_tutorials.console import print_notice
from tf_tutorials.errors import TutorialError
from tf_tutorials.graph_era.checks import Check, check_max_error
from tf_tutorials.graph_era.originals import import_original
from tf_tutorials.graph_era.ports import (
    check_original_port,
    compare_with_original,
    has_reference_model,
)
from tf_tutorials.lessons import import_lesson
from tf_tutorials.runs.result import Result
from tf_tutorials.runs.tables import Table, format_value


def run_checks(result: Result) -> list[Check]:
    """Return the checks of one finished run of an `original` preset."""
    lesson = result.config.lesson
    checks = list(import_original(lesson).check_result(result))
    if isinstance(result.config, EpochConfig) and has_reference_model(result.config):
        comparison = compare_with_original(result.config, result.data)
        metric = "difference from the TF1 reference, 200 steps"
        checks.append(check_max_error(metric, comparison.largest, 1e-5))
        if not comparison:
            print_notice(f"{lesson} and its TF1 reference: {comparison}".replace("\n", " "))
        report = check_original_port(result.config, result.data)
        metric = "steps that pass check_port"
        checks.append(Check(metric, None, report.steps - (not report), "all 200", bool(report)))
        if not report:
            print_notice(
                f"{lesson} differs in {report.stage} at step {report.step}: {report.cause}"
            )
    return checks


def verify_lessons(lessons: Sequence[str], offline: bool) -> tuple[Table, bool]:
    """Return a row for each check, and whether all passed. The runs' logs are deleted."""
    rows = []
    with tempfile.TemporaryDirectory() as logdir:
        for lesson in lessons:
            config = LESSONS[lesson].original(logdir=logdir, offline=offline, device="cpu")
            try:
                checks = run_checks(import_lesson(lesson).train(config))
            except TutorialError as error:
                print_notice(f"{lesson}: " + " ".join(str(error).splitlines()))
                rows.append([lesson, "could not run", "", "", "", "FAILED"])
                continue
            for metric, published, actual, rule, passed in checks:
                values = format_value(published), format_value(actual)
                rows.append([lesson, metric, *values, rule, "ok" if passed else "FAILED"])
    header = ["lesson", "metric", "published", "actual", "rule", ""]
    all_passed = all(row[-1] == "ok" for row in rows)
    return Table("The ports against their originals", header, rows), all_passed
