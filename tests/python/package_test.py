"""What comes with the pipeline: the command, the stub and the notebook."""

import ast
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

import sfumato

ROOT = Path(__file__).resolve().parent.parent.parent


def test_the_module_runs_the_command_line(program: Path) -> None:
    assert sfumato.__version__ in subprocess.check_output([program, "--version"], text=True)
    done = subprocess.run([sys.executable, "-m", "sfumato", "inspect", "./absent"], capture_output=True, text=True)
    assert (done.returncode, done.stderr[:30]) == (2, "error: ./absent does not exist")


def test_the_stub_is_up_to_date() -> None:
    subprocess.run([sys.executable, "-m", "nanobind.stubgen", "-m", "sfumato._native", "-o", "new.pyi"], check=True)
    committed, new = (ast.parse(file.read_text()) for file in (ROOT / "python/sfumato/_native.pyi", Path("new.pyi")))
    assert ast.unparse(committed) == ast.unparse(new), "run `make stub`"


def test_the_notebook_runs(monkeypatch: pytest.MonkeyPatch, tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    """Without Jupyter, which `make release-check-wheel` brings."""
    # It tunes, and other tests must not meet the records.
    monkeypatch.setenv("SFUMATO_CACHE", str(tmp_path / "cache"))
    names: dict[str, Any] = {}
    for cell in json.loads((ROOT / "python/tour.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    printed = capsys.readouterr().out
    for landmark in ("sd1", "graph denoiser", "fusion(", "define ", "ms before"):
        assert landmark in printed
    assert sfumato.command("inspect", "star.png")["parameters"].startswith(names["PROMPT"])
