"""Makes one of a release's files in build/dist, from a finished build. `make release` runs it for each."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from bundling import LICENCES, bundle_for_linux, bundle_for_windows

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
LIBRARIES = BUILD / "libraries"
VERSION = re.findall(r"project\(Sfumato VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
PLATFORM_TAG = "manylinux_2_28_x86_64"
# The second's wheel has the stable ABI, and so serves every later one.
PYTHONS = ("3.11", "3.12")


def run(*words: str | Path) -> None:
    subprocess.run(words, check=True, cwd=ROOT, stdout=subprocess.DEVNULL)


def install(build: Path, prefix: Path, *components: str) -> None:
    for component in components:
        run("cmake", "--install", build, "--prefix", prefix, "--component", component)
    shutil.copy(ROOT / "README.md", prefix)


def add_shared(prefix: Path, name: str) -> None:
    """What is the same for every system, and only this machine's own build makes."""
    shutil.copytree(BUILD / "share/sfumato" / name, prefix / "share/sfumato" / name, dirs_exist_ok=True)


def complete_for_linux(prefix: Path) -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    gpu_tools = Path(os.environ.get("SFUMATO_GPU_TOOLS") or cache / "sfumato-gpu-tools")
    add_shared(prefix, "web")
    bundle_for_linux(prefix, [LIBRARIES / "linux/conda", gpu_tools])


def archive(prefix: Path, kind: str) -> Path:
    return Path(shutil.make_archive(str(prefix), kind, prefix.parent, prefix.name, owner="root", group="root"))


def linux(work: Path) -> list[Path]:
    prefix = work / f"sfumato-{VERSION}-linux-x86_64"
    install(BUILD / "linux", prefix, "program", "library", "local")
    complete_for_linux(prefix)
    return [archive(prefix, "gztar")]


def wheel_for(version: str, work: Path) -> Path:
    python = LIBRARIES / f"python-{version}/conda/bin/python"
    settings = ["cmake.args=--preset=linux", f"build-dir=build/wheel-{version}", "build.targets=python"]
    run(python, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", work, *(f"-C{each}" for each in settings), ROOT)
    (plain,) = work.glob("*.whl")
    run(sys.executable, "-m", "wheel", "unpack", "--dest", work, plain)
    plain.unlink()
    contents = work / f"sfumato-{VERSION}"
    complete_for_linux(contents / "sfumato")
    (description,) = contents.glob("*.dist-info/WHEEL")
    description.write_text(description.read_text().replace("-linux_x86_64", f"-{PLATFORM_TAG}"))
    run(sys.executable, "-m", "wheel", "pack", "--dest-dir", work, contents)
    return next(work.glob("*.whl"))


def wheels(work: Path) -> list[Path]:
    return [wheel_for(version, work / version) for version in PYTHONS]


def windows(work: Path) -> list[Path]:
    prefix = work / f"sfumato-{VERSION}-windows-x64"
    install(BUILD / "windows", prefix, "program")
    add_shared(prefix, "web")
    add_shared(prefix, "kernels")
    if msys2 := os.environ.get("MINGW_PREFIX"):
        shutil.copytree(Path(msys2, "share/licenses"), prefix / LICENCES, dirs_exist_ok=True)
        bundle_for_windows(prefix, [Path(msys2, "bin")])
    else:
        # These are linked in.
        shutil.copy("/usr/share/doc/mingw-w64-common/copyright", prefix / LICENCES / "mingw-w64")
        shutil.copy("/usr/share/doc/gcc-mingw-w64-base/copyright", prefix / LICENCES / "gcc")
        shutil.copy("/usr/share/doc/libmicrohttpd-dev/copyright", prefix / LICENCES / "microhttpd")
        shutil.copy("/usr/share/doc/libfreetype-dev/copyright", prefix / LICENCES / "freetype")
        shutil.copy("/usr/share/common-licenses/LGPL-2.1", prefix / LICENCES)
        bundle_for_windows(prefix, [LIBRARIES / "windows/conda/Library/bin"])
    run("strip", *prefix.glob("bin/*.exe"))
    return [archive(prefix, "zip")]


def macos(work: Path) -> list[Path]:
    prefix = work / f"sfumato-{VERSION}-macos-arm64"
    install(BUILD, prefix, "program", "library", "local")
    # The runner leaves for packages alone, so it keeps its paths into Homebrew.
    runner = Path(shutil.move(prefix / "bin/sfumato-run", work))
    run(Path(sys.executable).with_name("delocate-path"), "--lib-path", "lib/sfumato", prefix)
    shutil.move(runner, prefix / "bin")
    return [archive(prefix, "gztar")]


def main() -> None:
    makers: list[Callable[[Path], list[Path]]] = [linux, wheels, windows, macos]
    by_name = {make.__name__: make for make in makers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=by_name)
    make = by_name[parser.parse_args().kind]
    (BUILD / "dist").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=BUILD) as work:
        for made in make(Path(work)):
            file = made.replace(BUILD / "dist" / made.name)
            print(f"Made {file.relative_to(ROOT)}, {file.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
