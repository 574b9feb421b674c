"""Deferring Ctrl-C to a point at which a checkpoint is consistent."""

import _thread
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

GRACE_SECONDS = 1.0


class DeferredInterrupt:
    """Holds SIGINT until `acknowledge`, a second SIGINT, or a timeout of `GRACE_SECONDS`."""

    def __init__(self) -> None:
        self._timer: threading.Timer | None = None

    @contextmanager
    def install_handler(self) -> Iterator[None]:
        """Defer SIGINT within the context, unless the program has its own handler."""
        is_main_thread = threading.current_thread() is threading.main_thread()
        if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        signal.signal(signal.SIGINT, self._handle_signal)
        try:
            yield
        finally:  # A pending timer stays active, so the interrupt is not lost.
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def acknowledge(self) -> bool:
        """Return whether an interrupt is pending. If so, the caller must raise it."""
        timer, self._timer = self._timer, None
        if timer:
            timer.cancel()
        return timer is not None

    def _handle_signal(self, signal_number: int, frame: object) -> None:
        if self.acknowledge():
            raise KeyboardInterrupt
        self._timer = threading.Timer(GRACE_SECONDS, _thread.interrupt_main)
        self._timer.daemon = True
        self._timer.start()
