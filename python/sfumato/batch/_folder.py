"""The folder of images. Each carries its own recipe, so there is no ledger to fall out of step with them."""

import fcntl
import os
import struct
import zlib
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import Self

from sfumato.batch._tasks import Task
from sfumato.errors import InputError, ResourceError

INDEX = "sfumato-batch.jsonl"
_PARTIAL = ".sfumato-partial"
_KEYWORD = b"sfumato-batch\0"
_FORMAT_VERSION = 1
# A PNG file's signature and its first chunk, and its last chunk.
_HEADER_BYTES = 33
_END = b"\0\0\0\0IEND\xaeB`\x82"


class State(Enum):
    ABSENT = auto()
    FINISHED = auto()
    # It is of another recipe, or cut short.
    OUTDATED = auto()
    # No job wrote it.
    FOREIGN = auto()


def _mark(recipe: str) -> bytes:
    """A text chunk, to go straight after the header."""
    data = _KEYWORD + f"{_FORMAT_VERSION} {recipe}".encode()
    return struct.pack(">I", len(data)) + b"tEXt" + data + struct.pack(">I", zlib.crc32(b"tEXt" + data))


def state_of(folder: Path, task: Task) -> State:
    path, mark = folder / task.file_name, _mark(task.recipe)
    if not os.path.lexists(path):
        return State.ABSENT
    if not path.is_file():
        return State.FOREIGN
    with path.open("rb") as file:
        start = file.read(_HEADER_BYTES + len(mark))
        if start[_HEADER_BYTES:] == mark:
            file.seek(-len(_END), os.SEEK_END)
            return State.FINISHED if file.read() == _END else State.OUTDATED
    return State.OUTDATED if not start or _KEYWORD in start else State.FOREIGN


class Folder:
    """It is this run's alone, from `with` on."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __enter__(self) -> Self:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._descriptor = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        except OSError as error:
            raise InputError(f"--out {self.path} cannot be made a folder: {error.strerror}. Give another.") from None
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._descriptor)
            raise InputError(f"another job is drawing into {self.path}. Wait for it, or give another --out.") from None
        except OSError:
            pass  # Some network file systems cannot lock a folder.
        for leftover in self.path.glob(f".*{_PARTIAL}"):
            leftover.unlink()
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)

    def save(self, task: Task, png: bytes) -> None:
        self._write(task.file_name, [png[:_HEADER_BYTES], _mark(task.recipe), png[_HEADER_BYTES:]])

    def write_index(self, lines: Iterable[str]) -> None:
        self._write(INDEX, (f"{line}\n".encode() for line in lines))

    def count_others(self, tasks: Iterable[Task]) -> int:
        return len({path.name for path in self.path.glob("*.png")} - {task.file_name for task in tasks})

    def _write(self, name: str, parts: Iterable[bytes]) -> None:
        partial = self.path / f".{name}{_PARTIAL}"
        try:
            with partial.open("wb") as file:
                file.writelines(parts)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.path / name)
        except OSError as error:
            raise ResourceError(f"{self.path / name} cannot be written: {error.strerror}.") from None
        finally:
            with suppress(OSError):
                partial.unlink()
