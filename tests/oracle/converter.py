"""What the checks of `sfumato convert` have in common. It does without PyTorch."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin", help="where the built programs are")
    parser.add_argument("--work", type=Path, default=ROOT / "build/bench", help="keeps the full-size models")
    return parser


def psnr(a: Any, b: Any) -> float:
    error = np.mean(np.square(np.asarray(a, np.float64) - np.asarray(b, np.float64)))
    return float(10 * np.log10(255**2 / error)) if error else float("inf")


@dataclass
class Converter:
    programs: Path
    work: Path
    scratch: Path
    failures: int = 0

    def seeded(self, name: str, *flags: str, stem: str = "") -> Path:
        folder = self.scratch if name.startswith("small") else self.work
        path = folder / ((stem or name) + ("" if "--folder" in flags else ".safetensors"))
        if not path.exists():
            subprocess.run([self.programs / "seeded_model", name, path, *flags], check=True)
        return path

    def ask(self, *words: object) -> Any:
        command = [str(word) for word in (self.programs / "sfumato", *words, "--json")]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise RuntimeError(result.stderr)
        return json.loads(result.stdout)

    def convert(self, model: Path | str, name: str, *flags: object) -> Any:
        """Returns the report. A name without an ending is a diffusers folder's."""
        output = self.scratch / name
        return self.ask(
            "convert", "-m", model, "-o", output, *flags, *([] if output.suffix else ["--format=diffusers"])
        )

    def draw(self, model: Path | str, *flags: object) -> Any:
        picture = self.scratch / "drawn.png"
        self.ask("generate", "--device", "cpu", "-m", model, "-o", picture, *flags)
        return Image.open(picture).convert("RGB")

    def expect(self, holds: bool, what: str) -> None:
        print(f"{'ok    ' if holds else 'FAILED'} {what}", flush=True)
        self.failures += not holds

    def expect_alike(self, what: str, a: Any, b: Any, least: float) -> None:
        score = psnr(a, b)
        self.expect(score >= least, f"{what}: {score:.1f} dB, at least {least}")


@contextmanager
def converter_for(options: argparse.Namespace) -> Iterator[Converter]:
    """Ends the program with a failure if any expectation was not met."""
    options.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.work) as scratch:
        converter = Converter(options.bin, options.work, Path(scratch))
        yield converter
    if converter.failures:
        raise SystemExit(f"{converter.failures} checks failed.")
