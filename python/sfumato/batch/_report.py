"""What became of each row, and what the user is told of it."""

import json
import re
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sfumato.batch._tasks import Task
from sfumato.errors import Error, InputError, InternalError

_SECONDS_BETWEEN_LOG_LINES = 30


def status_of(error: Error) -> int:
    """As the command line's exit status."""
    return 2 if isinstance(error, InputError) else 70 if isinstance(error, InternalError) else 1


class Report:
    """Any thread may add to it."""

    def __init__(self, prompts: Path) -> None:
        self._prompts = prompts
        self._lock = threading.RLock()
        self._started = self._last_logged = time.monotonic()
        self._shows_count = False
        self._warnings: set[str] = set()
        self._problems: dict[tuple[int, str], int] = {}
        self.tasks: Sequence[Task] = []
        self.skipped: set[str] = set()
        self._drawn: set[str] = set()

    def say(self, text: str) -> None:
        """A message may quote a row, whose control codes a terminal would obey."""
        plain = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)
        with self._lock:
            print("\r\x1b[K" * self._shows_count + plain, file=sys.stderr, flush=True)
            self._shows_count = False

    def warn(self, text: str, line: int | None = None) -> None:
        """Each text once, since a flag's warning would come with every row."""
        with self._lock:
            if text not in self._warnings:
                self._warnings.add(text)
                self.say(f"warning: line {line}: {text}" if line else f"warning: {text}")

    def add_problem(self, line: int, error: Error) -> None:
        with self._lock:
            if (line, str(error)) not in self._problems:
                self._problems[line, str(error)] = status_of(error)
                self.say(f"error: {self._prompts}, line {line}: {error}")

    def add_image(self, task: Task) -> None:
        with self._lock:
            self._drawn.add(task.file_name)
            count = f"{len(self._drawn) + len(self.skipped):,} of {len(self.tasks):,} images"
            if sys.stderr.isatty():
                print(f"\r{count}\x1b[K", end="", file=sys.stderr, flush=True)
                self._shows_count = True
            elif time.monotonic() > self._last_logged + _SECONDS_BETWEEN_LOG_LINES:
                self._last_logged = time.monotonic()
                self.say(count)

    def status(self) -> int:
        """Whatever mending the rows would not cure comes first."""
        return next((status for status in (70, 1, 2) if status in self._problems.values()), 0)

    def index(self) -> Iterator[str]:
        """A line of JSON for each image and each problem, in the order of the rows."""
        entries: list[dict[str, Any]] = [{"line": line, "error": text} for line, text in self._problems]
        for task in self.tasks:
            is_finished = task.file_name in self._drawn or task.file_name in self.skipped
            pictures = {role: str(path) for role, path in task.pictures.items()}
            entries.append(
                {"line": task.line, "image": task.file_name, "finished": is_finished} | task.settings | pictures
            )
        for entry in sorted(entries, key=lambda entry: entry["line"]):
            yield json.dumps(entry)

    def summary(self) -> dict[str, Any]:
        return {
            "drawn": len(self._drawn),
            "skipped": len(self.skipped),
            "missing": len(self.tasks) - len(self._drawn) - len(self.skipped),
            "errors": [{"line": line, "error": text} for line, text in sorted(self._problems)],
            "seconds": round(time.monotonic() - self._started, 3),
        }

    def conclude(self, folder: Path) -> None:
        bad_lines = sorted({line for line, _ in self._problems})
        listed = ", ".join(map(str, bad_lines[:10])) + (f" and {len(bad_lines) - 10:,} more" * (len(bad_lines) > 10))
        self.say(
            f"Images in {folder}: {len(self._drawn):,} drawn, {len(self.skipped):,} finished before."
            + f" Lines that failed: {listed}." * bool(bad_lines)
        )
