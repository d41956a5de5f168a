"""The command line, which the package carries."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any, NoReturn

from sfumato._listener import warn
from sfumato.errors import ResourceError, from_status

PROGRAM = Path(__file__).parent / "bin" / "sfumato"


def main() -> NoReturn:
    """Becomes the program, which thus gets this process's signals, streams and exit status."""
    # Python ignores these, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(PROGRAM, [str(PROGRAM), *sys.argv[1:]])


def command(*words: str | float | os.PathLike[str]) -> dict[str, Any]:
    """Runs a command that comes to an end, and returns what it prints with --json.

    sfumato.command("inspect", "model.safetensors")["family"]
    """
    first, *rest = [os.fspath(word) if isinstance(word, os.PathLike) else str(word) for word in words or ["--help"]]
    done = subprocess.run([PROGRAM, first, "--json", *rest], capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode < 0:
        raise ResourceError(f"sfumato {first} was killed: {signal.strsignal(-done.returncode)}.")
    if done.returncode != 0:
        said = re.split(r"^(?:internal )?error: ", done.stderr, maxsplit=1, flags=re.MULTILINE)[-1]
        raise from_status(done.returncode, said.strip() or done.stdout)
    for text in re.findall(r"^warning: (.*)", done.stderr, flags=re.MULTILINE):
        warn(text)
    try:
        report: dict[str, Any] = json.loads(done.stdout)
    except json.JSONDecodeError:
        raise from_status(2, f"sfumato {first} gave no report. Run it in a terminal to see what it prints.") from None
    return report
