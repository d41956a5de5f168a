"""From rows to images. An image's seed and name depend on what its row says, and not on where the row stands."""

import functools
import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sfumato import _native
from sfumato.batch import _columns
from sfumato.batch._bundles import fingerprint
from sfumato.batch._setup import Setup
from sfumato.batch._table import Problem, Row
from sfumato.errors import InputError

MOST_IMAGES = 1_000_000
PICTURES = ("init_image", "mask")


@dataclass(frozen=True, slots=True)
class Task:
    """One image. `settings` are the request's fields, and `recipe` is a digest of all that decides the picture."""

    line: int
    file_name: str
    recipe: str
    settings: dict[str, Any]
    pictures: dict[str, Path]


def _digest(value: object) -> str:
    """Stored images hold these, so the same value must give the same digest in every release."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def _default_name(prompt: str, recipe: str) -> str:
    words = "-".join(re.findall(r"[^\W_]+", prompt[:200].lower()))[:40].rstrip("-")
    return f"{words or 'image'}-{recipe[:12]}"


class Planner:
    """`defaults` are for the columns that a row leaves empty. A row's paths start from `folder`."""

    def __init__(self, setup: Setup, defaults: Mapping[str, Any], folder: Path, warn: Callable[[str], None]) -> None:
        self._common = setup.recipe()
        self._networks = setup.callable_networks()
        self._defaults = defaults
        self._folder = folder
        self._warn = warn
        self._fingerprint = functools.cache(fingerprint)
        self._headings: set[str] = set()
        self._seeds_taken: Counter[tuple[str | None, str]] = Counter()
        self._by_name: dict[str, Task] = {}

    def plan(self, rows: Iterable[Row | Problem]) -> tuple[list[Task], list[Problem]]:
        problems = []
        for row in rows:
            if isinstance(row, Problem):
                problems.append(row)
                continue
            self._note_headings(row)
            try:
                self._add(self._tasks_of(row))
            except InputError as error:
                problems.append(Problem(row.line, str(error)))
            if len(self._by_name) + len(problems) > MOST_IMAGES:
                raise InputError(f"line {row.line} passes the limit of {MOST_IMAGES:,} images. Split the file.")
        return list(self._by_name.values()), problems

    def _note_headings(self, row: Row) -> None:
        for heading, _ in row.cells:
            if heading not in self._headings and not _columns.column_for(heading):
                self._warn(f"line {row.line}: the column {heading[:60]!r} is ignored.{_columns.guess_at(heading)}")
            self._headings.add(heading)

    def _tasks_of(self, row: Row) -> list[Task]:
        own = _columns.parse(row.cells)
        if "prompt" not in own:
            raise InputError("it has no prompt. Give one, or delete the row.")
        settings = {**self._defaults, **own}
        name, count = settings.pop("name", None), settings.pop("count", 1)
        if count > _native.MAX_COUNT:
            raise InputError(f"count is out of range. Give a value of at most {_native.MAX_COUNT}.")
        if "seed" not in own:
            # Rows that repeat a prompt ask for more pictures of it.
            key = (name, own["prompt"])
            settings["seed"] = settings.get("seed", int(_digest(key)[:8], 16)) + self._seeds_taken[key]
            self._seeds_taken[key] += count
        pictures = {role: self._path_of(settings.pop(role)) for role in PICTURES if role in settings}
        inputs = self._common | self._files_of(settings, pictures)

        tasks = []
        for index in range(count):
            each = settings | {"seed": (settings["seed"] + index) % _columns.SEEDS}
            recipe = _digest(inputs | each)
            stem = name and (name if count == 1 else f"{name}-{index + 1}")
            tasks.append(Task(row.line, f"{stem or _default_name(own['prompt'], recipe)}.png", recipe, each, pictures))
        return tasks

    def _path_of(self, given: str) -> Path:
        return self._folder / os.path.expanduser(given)  # noqa: PTH111, since Path raises on a user that it lacks.

    def _files_of(self, settings: Mapping[str, Any], pictures: Mapping[str, Path]) -> dict[str, Any]:
        files: dict[str, Any] = {}
        for role, path in pictures.items():
            try:
                if not path.is_file():
                    raise InputError(f"{role} {path} is not a file. Give its path from the folder of the prompts.")
                files[role] = self._fingerprint(path)
            except OSError as error:
                raise InputError(f"{role} {path} cannot be read: {error.strerror}.") from None
        # Only those that it may call, so that a new LoRA in the folder does not draw everything again.
        words = f"{settings['prompt']} {settings.get('negative_prompt', '')}".casefold()
        if called := [digest for name, digest in self._networks if name in words]:
            files["networks"] = called
        return files

    def _add(self, tasks: list[Task]) -> None:
        """Some file systems take names in any letter case for the same."""
        earlier = [self._by_name.get(task.file_name.casefold()) for task in tasks]
        for task, other in zip(tasks, earlier, strict=True):
            if other and other.recipe != task.recipe:
                raise InputError(f"line {other.line} already draws {other.file_name}. Give another name.")
        if other := next(filter(None, earlier), None):
            self._warn(f"line {tasks[0].line}: it repeats line {other.line}, seed and all, so they share an image.")
        for task in tasks:
            self._by_name.setdefault(task.file_name.casefold(), task)
