"""The Python environment that holds the peers and the oracles. `python3 -m bench.environment` prints its Python.

With --sdcpp it also builds stable-diffusion.cpp, which takes six minutes.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DEFAULT_WORK_FOLDER = ROOT / "build" / "bench"

# PyTorch comes from conda-forge because the one that pip finds is a CUDA build of several gigabytes.
CONDA_PACKAGES = ["python=3.12", "pytorch-cpu=2.13.0", "pip"]
REQUIREMENTS = ROOT / "bench" / "requirements.txt"
STABLE_DIFFUSION_CPP = "stable-diffusion-cpp-python==0.4.7"


def offline_variables() -> dict[str, str]:
    """This process's environment, with every peer told to stay off the network."""
    return {**os.environ, "HF_HUB_OFFLINE": "1", "OPENVINO_TELEMETRY_OPTOUT": "1", "ORT_DISABLE_TELEMETRY": "1"}


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)


def install(work: Path, stable_diffusion_cpp: bool = False) -> Path:
    """Makes or updates the environment under `work`, and returns its Python."""
    prefix = work / "environment"
    python = prefix / "bin" / "python"
    if not python.exists():
        conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
        if conda is None:
            sys.exit("PyTorch is installed with micromamba or conda. Install either, or name a Python that has it.")
        print(f"Installing PyTorch into {prefix}", file=sys.stderr)
        _run(conda, "create", "-qy", "--prefix", prefix, "--override-channels", "-c", "conda-forge", *CONDA_PACKAGES)
    _run(python, "-m", "pip", "install", "-qr", REQUIREMENTS, *([STABLE_DIFFUSION_CPP] if stable_diffusion_cpp else []))
    return python


if __name__ == "__main__":
    print(install(DEFAULT_WORK_FOLDER, stable_diffusion_cpp="--sdcpp" in sys.argv))
