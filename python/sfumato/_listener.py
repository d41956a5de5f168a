"""What the library tells Python during a call, and how the call is ended early."""

import atexit
import logging
import os
import sys
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType
from typing import Self

from sfumato import _native
from sfumato.errors import Cancelled, SfumatoWarning, in_python_terms

_log = logging.getLogger("sfumato")


def warn(text: str) -> None:
    """Blames the line that called into the package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("sfumato._"):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, SfumatoWarning, stacklevel=level)


@dataclass(frozen=True)
class Progress:
    """`fraction` runs from 0 to 1 through a phase, such as "download", "compile", "load", "sample" or "decode".

    `step` passes of the denoiser are finished, of `steps`; and `image` images, of all the `images` in the call.
    """

    phase: str
    fraction: float
    step: int
    steps: int
    image: int
    images: int


@dataclass(eq=False)
class Listener:
    """Of one call. The library calls its methods on the caller's thread, and whatever they raise ends the call."""

    owner: object = None
    shows_progress: bool = True
    on_progress: Callable[[Progress], object] | None = None
    on_step: Callable[[int], object] | None = None
    on_preview: Callable[[_native.Image, int, int], object] | None = None
    images: int = 0
    # A call may take several requests. These are the images of those before this one.
    images_before: int = 0
    is_cancelled: bool = False
    _steps_told: int = field(default=0, init=False)
    _line: str = field(default="", init=False)

    def __enter__(self) -> Self:
        _calls.begin(self)
        return self

    def __exit__(self, *_: object) -> None:
        _calls.end(self)
        self._show("")

    def check_cancelled(self) -> None:
        _calls.check_open()
        if self.is_cancelled:
            raise Cancelled("the call was cancelled.")

    def message(self, is_warning: bool, text: str) -> None:
        self._show("")
        (warn if is_warning else _log.info)(in_python_terms(text))

    def progress(self, phase: str, fraction: float, step: int, steps: int, image: int) -> None:
        now = Progress(phase, fraction, step, steps, self.images_before + image, self.images)
        which = f"image {min(now.image + 1, now.images)} of {now.images}: " if now.images > 1 else ""
        self._show(f"{which}{phase} {fraction:.0%}")
        if self.on_progress:
            self.on_progress(now)
        if phase != "sample" or step < self._steps_told:
            self._steps_told = 0
        while phase == "sample" and self.on_step and self._steps_told < step:
            self._steps_told += 1
            self.on_step(self._steps_told - 1)
            self.check_cancelled()
        self.check_cancelled()

    def preview(self, image: _native.Image, index: int, step: int) -> None:
        if self.on_preview:
            self.on_preview(image, self.images_before + index, step)

    def _show(self, line: str) -> None:
        if line != self._line and self.shows_progress and sys.stderr and sys.stderr.isatty():
            print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)
            self._line = line


class _Calls:
    """Those that are under way.

    Python kills a daemon thread that wants the GIL after the exit has begun, and one killed inside the library would
    abort the process. So the exit first has them leave.
    """

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._changed = threading.Condition()
        self._listeners: set[Listener] = set()
        self._is_closed = False

    def check_open(self) -> None:
        if self._is_closed and threading.current_thread() is not threading.main_thread():
            raise SystemExit

    def begin(self, listener: Listener) -> None:
        with self._changed:
            self.check_open()
            self._listeners.add(listener)

    def end(self, listener: Listener) -> None:
        with self._changed:
            self._listeners.discard(listener)
            self._changed.notify_all()

    def cancel(self, owner: object) -> None:
        with self._changed:
            for listener in self._listeners:
                listener.is_cancelled |= listener.owner is owner

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.wait_for(lambda: not self._listeners)


_calls = _Calls()
atexit.register(_calls.close)
os.register_at_fork(after_in_child=_calls.forget)
cancel_calls_of = _calls.cancel
