"""Runs clang-tidy, and so the compiler, on the os layer as Windows and macOS build it. Zig has their headers."""

import importlib.resources
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tidy import ROOT, TIDY, build_plugin

ZIG = Path(str(importlib.resources.files("ziglang"))) / "lib"
OS = ROOT / "src/os"
# Zig has no __config_site for libc++, and passes these instead.
LIBCXX = ["-D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE", "-D_LIBCPP_PSTL_BACKEND_SERIAL"]
WINDOWS = [
    "-DNOMINMAX",
    "-DWIN32_LEAN_AND_MEAN",
    "-D_WIN32_WINNT=0x0A00",
    "-D_LIBCPP_HAS_NO_VENDOR_AVAILABILITY_ANNOTATIONS",
]
# For each: its flags, its folder of C headers, and its sources.
SYSTEMS = {
    "macOS": (["--target=arm64-apple-macos13.3"], "any-macos-any", ["*.cpp", "posix/*.cpp", "macos/*.cpp"]),
    "Windows": (["--target=x86_64-w64-mingw32", *WINDOWS], "any-windows-any", ["windows/*.cpp"]),
}


def main() -> None:
    plugin = build_plugin(subprocess.check_output([TIDY, "--version"], text=True))
    builtins = Path(subprocess.check_output(["clang-19", "-print-resource-dir"], text=True).strip(), "include")
    with tempfile.TemporaryDirectory() as libraries, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        Path(libraries, "fmt").symlink_to("/usr/include/fmt")

        def check(system: str, source: Path) -> bool:
            flags, headers, _ = SYSTEMS[system]
            folders = [ZIG / "libcxx/include", ZIG / "libcxxabi/include", builtins, ZIG / "libc/include" / headers]
            paths = [f"-isystem{folder}" for folder in [*folders, libraries]]
            compiling = [*flags, *LIBCXX, "-std=c++20", "-nostdinc", *paths, f"-I{ROOT / 'src'}"]
            command = [TIDY, "--quiet", f"--load={plugin}", "--checks=sfumato-*", str(source), "--", *compiling]
            result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode != 0:
                print(f"For {system}:\n{result.stdout}{result.stderr}", flush=True)
            return result.returncode == 0

        jobs = [(name, file) for name, (*_, patterns) in SYSTEMS.items() for each in patterns for file in OS.glob(each)]
        verdicts = list(pool.map(lambda job: check(*job), jobs))
    print(f"clang-tidy for {' and '.join(SYSTEMS)}: {sum(verdicts)} of {len(verdicts)} files are clean")
    sys.exit(0 if verdicts and all(verdicts) else 1)


if __name__ == "__main__":
    main()
