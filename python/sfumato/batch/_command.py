"""The order of a job's work."""

import importlib.util
import json
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from sfumato.batch import _columns, _flags, _table
from sfumato.batch._dispatch import Dispatcher, Hire
from sfumato.batch._folder import INDEX, Folder, State, state_of
from sfumato.batch._places import Place, places_in
from sfumato.batch._ray import Cluster
from sfumato.batch._report import Report, status_of
from sfumato.batch._setup import Setup
from sfumato.batch._tasks import Planner, Task
from sfumato.batch._worker import Worker
from sfumato.errors import Error, InputError, ResourceError

_INTERRUPTED = 130


@dataclass(frozen=True)
class _Outcomes:
    folder: Folder
    report: Report

    def drawn(self, task: Task, png: bytes) -> None:
        self.folder.save(task, png)
        self.report.add_image(task)

    def failed(self, task: Task, error: Error) -> None:
        self.report.add_problem(task.line, error)

    def warn(self, text: str, line: int | None = None) -> None:
        self.report.warn(text, line)


def _plan(flags: Namespace, report: Report) -> Setup:
    options = {name: getattr(flags, name) for name in (*_flags.MODEL_OPTIONS, *_flags.MODEL_SWITCHES)}
    options["device"] = flags.device or os.environ.get("SFUMATO_DEVICE")
    setup = Setup.of(flags.model or ("" if flags.unet else "demo"), options, flags.lora, flags.literal_prompt)
    given = ((name, value) for name in _flags.DEFAULTS if (value := getattr(flags, name)) is not None)
    parsed = {name: _columns.PARSERS[name](_flags.flag_for(name), value) for name, value in given}
    defaults = {name: value for name, value in parsed.items() if value is not None}

    planner = Planner(setup, defaults, flags.prompts.parent, report.warn)
    report.tasks, problems = planner.plan(_table.read(flags.prompts, flags.encoding))
    if not report.tasks and not problems:
        raise InputError(f"{flags.prompts} has no rows. Give a file with a prompt on each line.")
    for problem in problems:
        report.add_problem(problem.line, InputError(problem.text))
    return setup


def _unfinished(flags: Namespace, report: Report) -> list[Task]:
    tasks = []
    for task in report.tasks:
        path, state = flags.out / task.file_name, state_of(flags.out, task)
        if state is State.FINISHED:
            report.skipped.add(task.file_name)
        elif state is State.FOREIGN:
            report.add_problem(
                task.line, InputError(f"{path} is there, and no job drew it. Move it, or rename the row.")
            )
        elif state is State.OUTDATED and not (flags.model or flags.unet):
            raise InputError(f"{path} would be replaced by the toy model's picture. Give -m, or `-m demo` for that.")
        elif any(picture.resolve() == path.resolve() for picture in task.pictures.values()):
            report.add_problem(task.line, InputError(f"it would replace {path}, which it reads. Give another name."))
        else:
            tasks.append(task)
    return tasks


def _uses_ray(flags: Namespace, report: Report) -> bool:
    if flags.no_ray or importlib.util.find_spec("ray"):
        return not flags.no_ray
    if flags.address or (flags.workers or 1) > 1:
        raise ResourceError("--address and --workers need Ray. Install Sfumato's `ray` extra, or `pip install ray`.")
    report.say("Ray is not installed, so this process is the one worker.")
    return False


@contextmanager
def _workplaces(flags: Namespace, setup: Setup, report: Report) -> Iterator[tuple[Hire, list[Place]]]:
    if not _uses_ray(flags, report):
        yield (lambda _, check: nullcontext(Worker(check))), [Place(flags.threads or 0)]
        return
    # Ray prints some of its news, such as a node's death, where the summary goes.
    with redirect_stdout(sys.stderr), Cluster(flags.address, report.warn) as cluster:
        # Ray has put in its own handler.
        _interrupt_on_sigterm()
        yield cluster.hire, places_in(cluster.nodes(), setup.options["device"], flags.workers, flags.threads)


def _draw(flags: Namespace, setup: Setup, report: Report) -> None:
    if flags.prompts.resolve() == Path(flags.out, INDEX).resolve():
        raise InputError(f"the job would replace {flags.prompts} with its index. Rename it.")
    with Folder(flags.out) as folder:
        tasks = _unfinished(flags, report)
        # This also finds a folder that cannot be written, before any work is done.
        folder.write_index(report.index())
        if others := folder.count_others(report.tasks):
            report.say(f"Images in {flags.out} that belong to no row are left alone: {others:,}.")
        if tasks and not (flags.model or flags.unet):
            report.warn("without -m, this is the toy model, which knows only a few shapes.")
        try:
            if tasks:
                with _workplaces(flags, setup, report) as (hire, places):
                    report.say(f"Images to draw: {len(tasks):,}. Workers: {min(len(places), len(tasks))}.")
                    Dispatcher(setup, tasks, hire, _Outcomes(folder, report)).run(places)
        finally:
            report.conclude(flags.out)
            folder.write_index(report.index())


def _interrupt_on_sigterm() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def main(words: Sequence[str]) -> int:
    """Gives the exit status."""
    flags = _flags.parse(words)
    report = Report(flags.prompts)
    _interrupt_on_sigterm()
    try:
        setup = _plan(flags, report)
        if flags.dry_run:
            _unfinished(flags, report)
            # So that `| head` ends it quietly.
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            for line in report.index():
                print(line)
            return report.status()
        _draw(flags, setup, report)
    except KeyboardInterrupt:
        report.say("Interrupted. The same command goes on from here.")
        return _INTERRUPTED
    except (Error, OSError) as error:
        report.say(f"error: {error}")
        return status_of(error) if isinstance(error, Error) else 1
    if flags.json:
        print(json.dumps(report.summary()))
    return report.status()
