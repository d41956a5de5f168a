"""Runs programs against a deadline, and keeps what is found."""

import json
import os
import subprocess
import sys
import sysconfig
import threading
import time
import traceback
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench.environment import ROOT, offline_variables


class Failure(Exception):
    """Ends one stage, and lets the others go on."""


class Report:
    """Saved after every addition, in case the machine goes away."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.passed = True
        self._lock = threading.Lock()
        self._tables: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
        self._figures: dict[str, Any] = {}
        (folder / "log.txt").write_text("")

    def log(self, text: str) -> None:
        with self._lock, (self.folder / "log.txt").open("a") as file:
            print(text, file=file)

    def keep(self, name: str, figures: Any) -> None:
        with self._lock:
            self._figures[name] = figures
            (self.folder / "figures.json").write_text(json.dumps(self._figures, indent=1))

    def row(self, cells: dict[str, str]) -> None:
        """Rows with the same headings make one table."""
        with self._lock:
            self._tables.setdefault(tuple(cells), []).append(tuple(cells.values()))
            (self.folder / "report.md").write_text(self.text())

    def verdict(self, check: str, passed: bool | None, found: str) -> None:
        self.passed &= passed is not False
        result = {True: "ok", False: "FAILED", None: "not judged"}[passed]
        self.row({"Check": check, "Result": result, "Found": found.replace("|", "/")})

    def text(self) -> str:
        def table(headings: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
            return "".join(f"| {' | '.join(row)} |\n" for row in [headings, ("---",) * len(headings), *rows])

        return "\n".join(table(*each) for each in self._tables.items())


class Session:
    def __init__(self, kit: Path, work: Path, report: Report, seconds: float, stand_ins: Path | None) -> None:
        self.kit = kit
        self.work = work
        self.report = report
        self.driver_library = str((stand_ins or Path()) / "libcuda.so.1")
        self._libraries = [*([stand_ins] if stand_ins else []), kit / "lib"]
        self._started = time.monotonic()
        self._seconds = seconds
        for wheel in (kit / "wheels").glob("*.whl"):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(work / "site")

    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def stage(self, name: str, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            self.report.log(traceback.format_exc())
            self.report.verdict(name, False, " ".join(str(error).split())[-300:])
        print(f"{self.elapsed():4.0f} s  {name}", flush=True)

    def program(self, name: str, *arguments: object, cache: str = "cache") -> str:
        """One of the kit's. PYTHONPATH shows it the NVRTC that came with PyTorch."""
        variables = {
            "LD_LIBRARY_PATH": _before("LD_LIBRARY_PATH", *self._libraries),
            "PYTHONPATH": _before("PYTHONPATH", Path(sysconfig.get_path("purelib"))),
            "SFUMATO_CACHE": str(self.work / cache),
        }
        return self._run([self.kit / "bin" / name, *arguments], variables)

    def sfumato(self, command: str, *arguments: object, cache: str = "cache") -> Any:
        return json.loads(self.program("sfumato", command, "--device", "cuda", "--json", *arguments, cache=cache))

    def pytorch(self, *arguments: object) -> Any:
        variables = {"PYTHONPATH": _before("PYTHONPATH", self.work / "site")}
        return json.loads(
            self._run([sys.executable, "-m", "bench.gpu.pytorch", *arguments], variables).splitlines()[-1]
        )

    def _run(self, command: list[object], variables: dict[str, str]) -> str:
        words = list(map(str, command))
        # A third of the time at most, so that one that hangs leaves some for the rest.
        limit = min(self._seconds - self.elapsed(), self._seconds / 3)
        if limit <= 0:
            raise Failure("no time was left")
        try:
            done = subprocess.run(
                words, cwd=ROOT, env=offline_variables() | variables, capture_output=True, timeout=limit, check=False
            )
        except subprocess.TimeoutExpired as expired:
            self.report.log(f"$ {' '.join(words)}\n{_text(expired.stdout)}{_text(expired.stderr)}")
            raise Failure(f"stopped after {limit:.0f} s") from None
        self.report.log(f"$ {' '.join(words)}\n{_text(done.stdout)}{_text(done.stderr)}")
        if done.returncode != 0:
            raise Failure(f"{_text(done.stdout)} {_text(done.stderr)} (status {done.returncode})")
        return _text(done.stdout)


def _text(output: bytes | None) -> str:
    return (output or b"").decode(errors="replace")


def _before(variable: str, *folders: Path) -> str:
    return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(variable)]))
