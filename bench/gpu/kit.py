"""Gathers all that `python3 -m bench.gpu` needs on another machine, which has a GPU and PyTorch but no network."""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

from bench.environment import REQUIREMENTS, ROOT

DEFAULT_KIT = ROOT / "build" / "gpu-kit"
MOST_MEBIBYTES = 60
PROGRAMS = ["bin/sfumato", "bin/seeded_model", "tests/bin/test_cuda", "tests/bin/time_cuda_ops"]
# LLVM alone is twice the limit.
LEFT_OUT = ["LLVM", "GLSLANG", "VULKAN", "WGSL", "WEBGPU", "MSL", "METAL"]
# These must be the other machine's own.
SYSTEM_LIBRARIES = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+))\.so")


def _run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, cwd=ROOT, stdout=subprocess.PIPE, text=True).stdout


def build_programs(build: Path) -> None:
    _run("cmake", "--preset", "release", "-B", build, *(f"-DSFUMATO_WITH_{part}=OFF" for part in LEFT_OUT))
    subprocess.run(["cmake", "--build", build, "--target", *(Path(name).name for name in PROGRAMS)], check=True)


def copy_programs(build: Path, kit: Path) -> None:
    for folder in ("bin", "lib", "wheels"):
        shutil.rmtree(kit / folder, ignore_errors=True)
        (kit / folder).mkdir(parents=True)
    for name in PROGRAMS:
        _run("strip", "-o", kit / "bin" / Path(name).name, build / name)
        for library, path in re.findall(r"(\S+) => (/.*) \(0x", _run("ldd", build / name)):
            if not SYSTEM_LIBRARIES.match(library):
                shutil.copyfile(path, kit / "lib" / library)


def download_wheels(kit: Path) -> None:
    """diffusers' other needs come with transformers, which any machine that runs models has."""
    diffusers = next(line for line in REQUIREMENTS.read_text().splitlines() if line.startswith("diffusers=="))
    _run(sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "-d", kit / "wheels", diffusers)


def mebibytes(files: list[Path]) -> float:
    return sum(file.stat().st_size for file in files if file.is_file()) / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.gpu.kit", description=__doc__)
    parser.add_argument("--kit", type=Path, default=DEFAULT_KIT)
    parser.add_argument("--build", type=Path, default=ROOT / "build" / "cuda-only", help="a build folder of its own")
    arguments = parser.parse_args()
    build, kit = arguments.build.absolute(), arguments.kit.absolute()
    build_programs(build)
    copy_programs(build, kit)
    download_wheels(kit)

    tree = _run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    sizes = {"tree": mebibytes([ROOT / name for name in tree])}
    sizes |= {folder: mebibytes(list((kit / folder).iterdir())) for folder in ("bin", "lib", "wheels")}
    total = sum(sizes.values())
    print(f"{total:.1f} MiB:", ", ".join(f"{name} {size:.1f}" for name, size in sizes.items()))
    if total >= MOST_MEBIBYTES:
        sys.exit(f"That is not under {MOST_MEBIBYTES} MiB.")
    print(f"Copy the tree and {kit} to the GPU's machine, and run `python3 -m bench.gpu` there.")


if __name__ == "__main__":
    main()
