import json
import signal
from dataclasses import dataclass

import pytest

from sfumato.batch import _command


@dataclass
class Outcome:
    status: int
    said: str
    printed: list


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def batch(capsys, monkeypatch):
    """Runs the command in this process, and never with Ray."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(prompts, *flags):
        status = _command.main([str(prompts), "--out", "out", "--no-ray", "--json", *map(str, flags)])
        printed, said = capsys.readouterr()
        return Outcome(status, said, [json.loads(line) for line in printed.splitlines()])

    return run
