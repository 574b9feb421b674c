"""The original of `bayesian`: AM207's homework 8. It uses autograd, so it has no TF1 graph."""

from collections.abc import Iterator

from tf_tutorials.graph_era.checks import Check, check_close, check_max_error
from tf_tutorials.graph_era.originals import load_published_values
from tf_tutorials.runs.result import Result

PUBLISHED = load_published_values(__file__)


def check_result(result: Result) -> Iterator[Check]:
    steps = [step for step in PUBLISHED["iteration"] if step <= 10_000]
    for column, key in ("loss", "sum_squared_error"), ("gradient_norm", "gradient_norm"):
        errors = result.history[column].to_numpy()[steps] / PUBLISHED[key][: len(steps)] - 1
        metric = f"max relative error of {key.replace('_', ' ')} to step 10,000"
        yield check_max_error(metric, errors, 1e-6)
    final_loss = PUBLISHED["sum_squared_error"][-1]
    yield check_close("loss of the best weights", final_loss, result.metrics["mle_loss"], 1e-6)
