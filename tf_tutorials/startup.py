"""Imports TensorFlow without its start-up logs, and runs other work during that import."""

import gc
import os
import platform
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Self, TextIO

# TensorFlow imports this module, and so all of Keras, only if it is importable. That takes a third
# of the import's time, and `tf.keras` loads on first use anyway.
_EAGER_KERAS_MODULE = "keras.src.optimizers"


def import_tensorflow_quietly() -> None:
    """Redirect file descriptor 2 during the import: some logs precede any log level setting."""
    if "tensorflow" in sys.modules:
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Read only when the runtime initializes, which in a notebook may precede any lesson.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if platform.machine() == "x86_64":
        # TensorFlow enables oneDNN only on the newest processors, but it doubles the speed of
        # convolutions on AVX2-only ones too.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    stderr_descriptor = os.dup(2)
    gc.disable()  # Each collection would traverse the import's million long-lived objects.
    if skips_keras := "keras" not in sys.modules:
        sys.modules[_EAGER_KERAS_MODULE] = None  # type: ignore[assignment]
    with tempfile.TemporaryFile() as captured_stderr:
        os.dup2(captured_stderr.fileno(), 2)
        try:
            import tensorflow  # noqa: F401
        except Exception:
            captured_stderr.seek(0)
            os.write(stderr_descriptor, captured_stderr.read())
            raise
        finally:
            os.dup2(stderr_descriptor, 2)
            os.close(stderr_descriptor)
            if skips_keras:
                del sys.modules[_EAGER_KERAS_MODULE]
            gc.freeze()
            gc.enable()


class BackgroundTask[T]:
    """A context in which `function` runs in a thread, as while TensorFlow is imported.

    The thread's standard error is buffered until `wait_for_result`, since the import discards it.
    The thread is a daemon, so that an error or Ctrl-C exits without waiting for it.
    """

    def __init__(self, function: Callable[[], T]) -> None:
        self._thread = threading.Thread(target=self._call_function, args=[function], daemon=True)
        self._future: Future[T] = Future()
        self._stderr = _ThreadBufferedStream(sys.stderr, self._thread)
        self._switch_interval = sys.getswitchinterval()

    def __enter__(self) -> Self:
        sys.stderr = self._stderr
        # At the default, the thread would wait 5 ms for the GIL after each NumPy or Arrow call.
        sys.setswitchinterval(1e-4)
        self._thread.start()
        return self

    def __exit__(self, *exception_info: object) -> None:
        sys.stderr = self._stderr.stream
        sys.setswitchinterval(self._switch_interval)

    def wait_for_result(self) -> T:
        """Print what the function wrote to standard error, then return or raise as it did."""
        self._thread.join()
        self._stderr.stream.writelines(self._stderr.buffered_texts)
        return self._future.result()

    def _call_function(self, function: Callable[[], T]) -> None:
        try:
            self._future.set_result(function())
        except BaseException as error:
            self._future.set_exception(error)


class _ThreadBufferedStream:
    """A proxy of `stream` that buffers the writes of one thread."""

    def __init__(self, stream: TextIO, thread: threading.Thread) -> None:
        self.stream, self._thread = stream, thread
        self.buffered_texts: list[str] = []

    def write(self, text: str) -> int:
        if threading.current_thread() is not self._thread:
            return self.stream.write(text)
        self.buffered_texts.append(text)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)
