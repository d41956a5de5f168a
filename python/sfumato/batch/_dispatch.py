"""Deals tasks out to workers, and deals again those whose worker is lost.

A thread here serves each worker. Only these threads write images, and one of them at a time holds a task, so no image
is written twice, whatever becomes of a worker.
"""

import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from sfumato import _native
from sfumato.batch._places import Place
from sfumato.batch._setup import Setup
from sfumato.batch._tasks import Task
from sfumato.batch._worker import Worker
from sfumato.errors import Cancelled, Error, InputError, ResourceError

# Of one image, and of starting a worker in one place.
ATTEMPTS = 3
# A place where so many different images fail in a row is itself at fault.
_MOST_FAILURES_IN_A_ROW = 5

# Starts a worker. Its calls raise ResourceError if it is lost, and what the second argument raises, once that does.
Hire = Callable[[Place, Callable[[], None]], AbstractContextManager[Worker]]


class Outcomes(Protocol):
    """Any thread may call these. What they raise ends the job."""

    def drawn(self, task: Task, png: bytes) -> None: ...
    def failed(self, task: Task, error: Error) -> None: ...
    def warn(self, text: str, line: int | None = None) -> None: ...


class _WorkerFailed(Exception):
    def __init__(self, task: Task, error: ResourceError) -> None:
        self.task, self.error = task, error


def _picture(path: Path) -> tuple[bytes, str]:
    try:
        return path.read_bytes(), path.name
    except OSError as error:
        raise InputError(f"{path} can no longer be read: {error.strerror}.") from None


class Dispatcher:
    def __init__(self, setup: Setup, tasks: Sequence[Task], hire: Hire, outcomes: Outcomes) -> None:
        self._setup, self._hire, self._outcomes = setup, hire, outcomes
        self._changed = threading.Condition()
        self._waiting = deque(tasks)
        self._unsettled = len(tasks)
        self._attempts: Counter[str] = Counter()
        self._places_left = 0
        self._is_over = False
        self._failure: BaseException | None = None

    def run(self, places: Sequence[Place]) -> None:
        """Returns once each task is drawn or has failed. However it ends, it first dismisses the workers."""
        threads = [threading.Thread(target=self._serve, args=[place]) for place in places[: self._unsettled]]
        self._places_left = len(threads)
        try:
            for thread in threads:
                thread.start()
            with self._changed:
                self._changed.wait_for(lambda: self._is_over or not self._unsettled)
        finally:
            self._end()
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join()
        if self._failure:
            raise self._failure

    def _end(self, failure: BaseException | None = None) -> None:
        with self._changed:
            self._failure = self._failure if self._is_over else failure
            self._is_over = True
            self._changed.notify_all()

    def _check(self) -> None:
        if self._is_over:
            raise Cancelled("the job is over.")

    def _serve(self, place: Place) -> None:
        try:
            error = self._keep_staffed(place)
            with self._changed:
                self._places_left -= 1
                if not self._places_left and self._unsettled:
                    raise error
            self._outcomes.warn(f"going on with one worker fewer: {error}")
        except Cancelled:
            pass
        except BaseException as failure:
            self._end(failure)

    def _keep_staffed(self, place: Place) -> Error:
        """Replaces each worker that fails, until the place is beyond use. Gives the reason."""
        failed_starts = 0
        failed_images: set[str] = set()
        while True:
            with self._hire(place, self._check) as worker:
                try:
                    self._prepare(worker, place)
                except Error as error:
                    self._check()
                    failed_starts += 1
                    if failed_starts == ATTEMPTS or not isinstance(error, ResourceError):
                        return error
                    continue
                failed_starts = 0
                try:
                    while True:
                        self._draw(worker, self._take())
                        failed_images.clear()
                except _WorkerFailed as failure:
                    self._try_again(failure.task, failure.error)
                    failed_images.add(failure.task.file_name)
                    if len(failed_images) == _MOST_FAILURES_IN_A_ROW:
                        return failure.error

    def _prepare(self, worker: Worker, place: Place) -> None:
        if (theirs := worker.version()) != (ours := _native.version()):
            raise InputError(f"a node has Sfumato {theirs}, and this machine has {ours}. Install the same on both.")
        for path, bundle in self._setup.bundles.items():
            if worker.offer(path, bundle):
                for name, piece in bundle.pieces():
                    worker.receive(name, piece)
                worker.keep()
        for text in worker.open(self._setup, place.threads):
            self._outcomes.warn(text)

    def _take(self) -> Task:
        """With none waiting, another worker's may yet come back."""
        with self._changed:
            self._changed.wait_for(lambda: self._is_over or self._waiting)
            self._check()
            return self._waiting.popleft()

    def _draw(self, worker: Worker, task: Task) -> None:
        try:
            png, warnings = worker.draw(task.settings, {role: _picture(path) for role, path in task.pictures.items()})
        except ResourceError as error:
            raise _WorkerFailed(task, error) from None
        except Error as error:
            self._check()
            self._outcomes.failed(task, error)
        else:
            for text in warnings:
                self._outcomes.warn(text, task.line)
            self._outcomes.drawn(task, png)
        self._settle()

    def _try_again(self, task: Task, error: ResourceError) -> None:
        """It goes last, so that a row which kills its worker holds up no other."""
        with self._changed:
            self._attempts[task.file_name] += 1
            if self._attempts[task.file_name] < ATTEMPTS:
                self._outcomes.warn(f"it will be tried again: {error}", task.line)
                self._waiting.append(task)
                self._changed.notify_all()
            else:
                self._outcomes.failed(task, ResourceError(f"it failed {ATTEMPTS} times: {error}"))
                self._settle()

    def _settle(self) -> None:
        with self._changed:
            self._unsettled -= 1
            if not self._unsettled:
                self._changed.notify_all()
