"""What the release checks of `convert --format onnx` share."""

import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import diffusers
from drawing import Pixels
from full_size import MIN_PSNR, psnr

# Hundreds of lines about deprecations and absent safety checkers would bury the verdicts.
warnings.simplefilter("ignore", FutureWarning)
diffusers.logging.set_verbosity_error()
diffusers.logging.disable_progress_bar()


@dataclass(frozen=True)
class Models:
    """Makes them, in a folder that lasts as long as the check."""

    programs: Path
    scratch: Path

    def seeded(self, *names: str) -> Path:
        """A diffusers folder, with each written over the last."""
        folder = self.scratch / "+".join(names)
        for name in () if folder.exists() else names:
            subprocess.run([self.programs / "seeded_model", name, folder, "--folder"], check=True)
        return folder

    def kept(self, name: str) -> Path:
        """A single file beside the scratch folder, which other checks use too."""
        file = self.scratch.parent / f"{name}.safetensors"
        if not file.exists():
            subprocess.run([self.programs / "seeded_model", name, file], check=True)
        return file

    def converted(self, model: str | Path, *flags: str, layout: str = "onnx") -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        command = [self.programs / "sfumato", "convert", "-m", model, "--format", layout, "-o", folder, *flags]
        result = subprocess.run([str(word) for word in command], capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return folder


@contextmanager
def models_in(work: Path, programs: Path) -> Iterator[Models]:
    work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=work, prefix="onnx-") as scratch:
        yield Models(programs, Path(scratch))


def verdict(holds: bool, text: str) -> bool:
    print(f"{'ok    ' if holds else 'FAILED'} {text}", flush=True)
    return holds


def same_picture(what: str, actual: Pixels, expected: Pixels, least: float = MIN_PSNR) -> bool:
    score = psnr(actual, expected.reshape(actual.shape))
    return verdict(score >= least, f"{what}: {score:.1f} dB, at least {least:.0f}")
