"""Copies the libraries that an installed tree's programs need into that tree, with their licences."""

import functools
import json
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from elftools.elf.elffile import ELFFile

LICENCES = "share/doc/sfumato/licenses"
# Windows 10 and later have these, and the universal C runtime's copies in an environment are for older ones.
WINDOWS_OWN = re.compile(r"api-ms-win-.*|ucrtbase\.dll", re.IGNORECASE)
GLIBC = re.compile(r"(libc|libdl|libm|libpthread|libresolv|librt|libutil|ld-linux-x86-64)\.so\.\d+")
# A process must have only one unwinder and one LLVM 19, which a GPU's driver may want too. The last is opened by name.
KEEPS_ITS_NAME = re.compile(r"libgcc_s\..*|libLLVM\..*|libwgpu_native\.so")


def needed_by(file: Path) -> list[str]:
    headers = subprocess.check_output(["objdump", "--private-headers", file], text=True, errors="replace")
    return re.findall(r"^\s*(?:NEEDED|DLL Name:)\s+(\S+)", headers, re.MULTILINE)


def libraries_of(files: Iterable[Path], find: Callable[[str], Path | None]) -> dict[str, Path]:
    """All that they load, directly or not, by name. `find` gives nothing for the system's own."""
    found: dict[str, Path] = {}
    unread = list(files)
    while unread:
        for name in needed_by(unread.pop()):
            if name not in found and (library := find(name)):
                found[name] = library
                unread.append(library)
    return found


@functools.cache
def conda_packages(environment: Path) -> dict[Path, Path]:
    """For each of its files, the folder with that package's licences."""
    records = [json.loads(file.read_text()) for file in environment.glob("conda-meta/*.json")]
    return {
        environment / file: Path(record["extracted_package_dir"], "info/licenses")
        for record in records
        for file in record["files"]
    }


def licences_of(library: Path) -> Path | None:
    return next((found for above in library.parents if (found := conda_packages(above).get(library))), None)


def add_licences(prefix: Path, libraries: Iterable[Path]) -> None:
    for folder in filter(None, map(licences_of, libraries)):
        package = folder.parent.parent.name.rsplit("-", 1)[0]
        if folder.exists():
            shutil.copytree(folder, prefix / LICENCES / package, dirs_exist_ok=True)


def list_for_runner(prefix: Path, copies: dict[Path, Path]) -> None:
    """`sfumato build` copies these into each package. `copies` has where each library is now."""
    lines = sorted(copy.relative_to(prefix).as_posix() + "\n" for copy in copies.values())
    (prefix / "share/sfumato/runner-libraries.txt").write_text("".join(lines))
    with (prefix / "share/sfumato/runner-licenses.txt").open("ab") as licences:
        for folder in sorted(set(filter(None, map(licences_of, copies)))):
            for file in sorted(filter(Path.is_file, folder.rglob("*"))):
                licences.write(file.read_bytes() + b"\n\n")


def bundle_for_windows(prefix: Path, folders: Sequence[Path]) -> None:
    offered = {file.name.lower(): file for folder in folders for file in folder.glob("*.dll")}

    def find(name: str) -> Path | None:
        return None if WINDOWS_OWN.fullmatch(name) else offered.get(name.lower())

    libraries = libraries_of(prefix.glob("bin/*.exe"), find).values()
    for library in libraries:
        shutil.copy(library, prefix / "bin")
    add_licences(prefix, libraries)
    runners = libraries_of([prefix / "bin/sfumato-run.exe"], find).values()
    list_for_runner(prefix, {library: prefix / "bin" / library.name for library in runners})


def own_name(name: str) -> str:
    """So that Python's other packages and a GPU's driver get the system's library, and Sfumato gets ours."""
    return name if KEEPS_ITS_NAME.fullmatch(name) else name.replace(".so", "-sfumato.so", 1)


def weaken_unique_symbols(file: Path) -> None:
    """The loader shares a unique symbol among all libraries, so two of libstdc++ would mix their locales' state."""
    unique, weak, info_offset = 10, 2, 4
    with file.open("r+b") as stream:
        table = next(ELFFile(stream).iter_sections("SHT_DYNSYM"))
        symbols = bytearray(table.data())
        for at in range(info_offset, len(symbols), table["sh_entsize"]):
            if symbols[at] >> 4 == unique:
                symbols[at] = weak << 4 | symbols[at] & 15
        stream.seek(table["sh_offset"])
        stream.write(symbols)


def forget_environments(file: Path, environments: Sequence[Path]) -> None:
    """conda writes its folder into libraries, which would trust whatever certificates or plug-ins appeared there."""
    contents = file.read_bytes()
    for folder in map(bytes, environments):
        contents = contents.replace(folder, b"/nonexistent".ljust(len(folder), b"/"))
    file.write_bytes(contents)


def bundle_for_linux(prefix: Path, environments: Sequence[Path]) -> None:
    def find(name: str) -> Path | None:
        if GLIBC.fullmatch(name) or name.startswith("libsfumato."):
            return None
        return next(file.resolve() for folder in environments if (file := folder / "lib" / name).exists())

    bundle = prefix / "lib/sfumato"
    opened_by_name = {file.name: file for file in [find("libwgpu_native.so")] if file}
    shutil.rmtree(bundle, ignore_errors=True)
    bundle.mkdir(parents=True)
    runner = prefix / "bin/sfumato-run"
    ours = {
        prefix / "bin/sfumato": "$ORIGIN/../lib/sfumato",
        runner: "$ORIGIN:$ORIGIN/../lib/sfumato",
        **{file: "$ORIGIN/sfumato" for file in prefix.glob("lib/libsfumato.so*") if not file.is_symlink()},
        **dict.fromkeys(prefix.glob("_native*.so"), "$ORIGIN/lib:$ORIGIN/lib/sfumato"),
    }
    libraries = opened_by_name | libraries_of([*ours, *opened_by_name.values()], find)
    add_licences(prefix, libraries.values())
    runners = libraries_of([runner, *opened_by_name.values()], find)
    list_for_runner(prefix, {library: bundle / own_name(name) for name, library in runners.items()})

    copies = [Path(shutil.copy(library, bundle / own_name(name))) for name, library in libraries.items()]
    patchelf = environments[0] / "bin/patchelf"
    for file, search_path in (ours | dict.fromkeys(copies, "$ORIGIN")).items():
        subprocess.check_call(["strip", "--strip-unneeded", file])
        forget_environments(file, environments)
        weaken_unique_symbols(file)
        renamed = [name for name in needed_by(file) if name in libraries and name != own_name(name)]
        changes = [word for name in renamed for word in ("--replace-needed", name, own_name(name))]
        if changes:
            subprocess.check_call([patchelf, *changes, file])
        if file in copies:
            subprocess.check_call([patchelf, "--set-soname", file.name, file])
        subprocess.check_call([patchelf, "--set-rpath", search_path, file])
