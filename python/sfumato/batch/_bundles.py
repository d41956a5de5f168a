"""Files of weights: what tells one from another, and how they reach a machine that lacks them."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sfumato.errors import InputError

_PIECE_BYTES = 32 << 20
_SAMPLES = 256
_SAMPLE_BYTES = 4096


def fingerprint(path: Path) -> str:
    """Of the size and 1 MiB of samples, which is all of a small file."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        digest = hashlib.sha256(size.to_bytes(8))
        for offset in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
            digest.update(os.pread(file.fileno(), _SAMPLE_BYTES, offset))
    return digest.hexdigest()


def _files_in(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """It follows links, but not round in a circle."""
    if (real := folder.resolve()) in above:
        return
    for entry in folder.iterdir():
        if not entry.name.startswith("."):
            yield from _files_in(entry, (*above, real)) if entry.is_dir() else [entry]


@dataclass(frozen=True)
class Bundle:
    """All that is read when `path` is opened. `files` has the fingerprint of each, by its path from `root`."""

    path: Path
    root: Path
    files: dict[str, str]

    @classmethod
    def at(cls, path: Path) -> "Bundle":
        """A folder's contents, or a file with the settings that may lie beside it."""
        if ".." in path.parts:
            # A copy could not repeat it. The last link stays, since its name is the model's.
            path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        root = path if path.is_dir() else path.parent
        if path.is_dir() or path.suffix == ".json":
            found = list(_files_in(root))
        else:
            sidecars = (f"{path.stem}.yaml", f"{path.stem}.yml", "config.json", "adapter_config.json")
            found = [path, *(root / name for name in sidecars)]
        return cls(path, root, {str(file.relative_to(root)): fingerprint(file) for file in found if file.is_file()})

    @property
    def digest(self) -> str:
        listing = "".join(f"{name}\0{self.files[name]}\0" for name in sorted(self.files))
        return hashlib.sha256(os.fsencode(listing)).hexdigest()

    def is_here(self) -> bool:
        try:
            return Bundle.at(self.path).files == self.files and self.path.exists()
        except OSError:
            return False

    def pieces(self) -> Iterator[tuple[str, bytes]]:
        """Each file in order, and at least one piece of each."""
        for name in self.files:
            try:
                with (self.root / name).open("rb") as file:
                    yield name, file.read(_PIECE_BYTES)
                    while piece := file.read(_PIECE_BYTES):
                        yield name, piece
            except OSError as error:
                raise InputError(f"{self.root / name} can no longer be read: {error.strerror}.") from None


def _cache_folder() -> Path:
    if chosen := os.environ.get("SFUMATO_CACHE"):
        return Path(chosen).absolute()
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".cache") / "sfumato"


class Copy:
    """A bundle in this machine's cache. It repeats the whole path, whose names can tell what a model is.

    One worker of a machine receives it, while the others wait for the lock and then find it there.
    """

    def __init__(self, bundle: Bundle) -> None:
        key = hashlib.sha256(os.fsencode(f"{bundle.path}\0{bundle.digest}")).hexdigest()[:32]
        self._bundle = bundle
        self._folder = _cache_folder() / "batch" / key
        self._folder.parent.mkdir(parents=True, exist_ok=True)
        self._lock = self._folder.with_suffix(".lock").open("w")
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self.path = self._mirror(bundle.path)

    def _mirror(self, path: Path) -> Path:
        return self._folder / path.relative_to(path.anchor)

    def is_whole(self) -> bool:
        """A fingerprint covers the size, so a copy that was cut short is not."""
        return Bundle(self.path, self._mirror(self._bundle.root), self._bundle.files).is_here()

    def empty(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._mirror(self._bundle.root).mkdir(parents=True)

    def append(self, name: str, piece: bytes) -> None:
        path = self._mirror(self._bundle.root / name)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(piece)
            file.flush()
            os.fsync(file.fileno())

    def close(self) -> None:
        self._lock.close()
