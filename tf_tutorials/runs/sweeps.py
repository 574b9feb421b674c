"""The settings that the current sweep varies, which lead a run's name and its HParams row."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from tf_tutorials.configs import Setting

# A sweep is outside the lesson, whose `train` stands between it and the run.
_swept_settings: ContextVar[Mapping[str, Setting]] = ContextVar("swept_settings")


@contextmanager
def mark_swept(settings: Mapping[str, Setting]) -> Iterator[None]:
    """Mark `settings` as swept for the runs within the context."""
    with _swept_settings.set(settings):
        yield


def get_swept_settings() -> Mapping[str, Setting]:
    return _swept_settings.get({})
