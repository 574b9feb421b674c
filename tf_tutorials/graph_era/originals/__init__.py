"""One module for each lesson whose `Config.original_values` is not None, named after the lesson.

Each has `PUBLISHED`, the values that the original reports, and `check_result(result)`, which yields
the checks of `verify`. If the original was TensorFlow, the module also has:

- `build_graph`, its computation as a TF1 graph. This hard-codes the original's hyperparameters and
  shares no code with the lesson, so that a bug in the lesson cannot be present in both.
- `create_feeds(split)`, the values of that graph's placeholders.
- `create_port(config)`, the lesson's step paired with that graph.
- `compute_port_loss(model, variables, features, targets)`, the lesson's model and loss as a
  function of variables and feeds in that graph's layout.
"""

import importlib
import json
from pathlib import Path
from types import ModuleType

from tf_tutorials.configs import LESSONS
from tf_tutorials.data.encoders import Json


def list_originals() -> list[str]:
    """Return the names of the lessons that have an original."""
    return [name for name, config in LESSONS.items() if config.original_values is not None]


def import_original(lesson: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{lesson}")


def load_published_values(module_path: str) -> Json:
    """Return the contents of the JSON file that has the same stem as `module_path`."""
    return json.loads(Path(module_path).with_suffix(".json").read_bytes())
