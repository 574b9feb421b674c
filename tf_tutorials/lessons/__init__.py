"""One module for each lesson, with `Config`, `load_data`, `step` and `train`."""

import importlib
from types import ModuleType


def import_lesson(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")
