"""One loaded model. All that it is given and gives back is plain data, so it can be on any machine."""

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from sfumato import _images, _loading, _native
from sfumato._listener import Listener
from sfumato.batch._bundles import Bundle, Copy
from sfumato.batch._setup import MODEL_PATHS, Setup
from sfumato.errors import Error, InputError, ResourceError


@dataclass(eq=False)
class _Collector(Listener):
    """Keeps the warnings, in the command line's terms, as the columns are."""

    warnings: list[str] = field(default_factory=list)

    def message(self, is_warning: bool, text: str) -> None:
        if is_warning:
            self.warnings.append(text)


@contextmanager
def _plain_failures() -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise type(error)(error.in_flag_terms) from None
    except OSError as error:
        raise ResourceError(f"{error.filename or 'the cache'} cannot be written: {error.strerror}.") from None


class Worker:
    """Each bundle is offered to it, and sent if it says so. Then it is opened, and draws.

    `check` is called now and then during long work, and may raise to end it.
    """

    def __init__(self, check: Callable[[], None] | None = None) -> None:
        self._check = check
        self._paths: dict[str, str] = {}

    def version(self) -> str:
        return _native.version()

    def offer(self, path: str, bundle: Bundle) -> bool:
        """Whether this machine lacks it. If so, `receive` follows for each piece, and then `keep`."""
        if bundle.is_here():
            return False
        with _plain_failures():
            self._copy = Copy(bundle)
            self._paths[path] = str(self._copy.path)
            if self._copy.is_whole():
                self._copy.close()
                return False
            self._copy.empty()
        return True

    def receive(self, name: str, piece: bytes) -> None:
        with _plain_failures():
            self._copy.append(name, piece)

    def keep(self) -> None:
        is_whole = self._copy.is_whole()
        self._copy.close()
        if not is_whole:
            raise InputError(f"{self._copy.path.name} changed while it was sent. Run this again once it is complete.")

    def open(self, setup: Setup, threads: int) -> list[str]:
        """Gives the warnings."""
        options = setup.options | {name: self._here(setup.options[name]) for name in MODEL_PATHS} | {"threads": threads}
        with _plain_failures(), self._collector() as collector:
            self._model = _native.Model.open(_loading.to_native(options), collector)
        self._setup = setup
        return collector.warnings

    def draw(self, settings: Mapping[str, Any], pictures: Mapping[str, tuple[bytes, str]]) -> tuple[bytes, list[str]]:
        """Gives a PNG file and the warnings. A picture is a file's bytes and its name."""
        with _plain_failures(), self._collector() as collector:
            (drawn,) = self._model.generate(self._request(settings, pictures), 1, collector)
        if drawn.flagged:
            raise InputError(f"the safety checker withheld the image of seed {drawn.seed}. Try another seed or prompt.")
        file = io.BytesIO()
        _images.to_pillow(drawn).save(file, "PNG")
        return file.getvalue(), collector.warnings

    def _request(self, settings: Mapping[str, Any], pictures: Mapping[str, tuple[bytes, str]]) -> _native.Request:
        request = _native.Request()
        for name, value in settings.items():
            setattr(request, name, value)
        for name, folder in self._setup.folders.items():
            setattr(request, name, self._here(folder))
        request.loras = [_native.Lora(self._here(path), scale, None) for path, scale in self._setup.loras]
        request.literal_prompt = self._setup.literal_prompt
        if "init_image" in pictures:
            request.init_image = _native.Image.decode(*pictures["init_image"])
        if "mask" in pictures:
            request.mask = _native.Mask(_native.Image.decode(*pictures["mask"]), 0, None, False, False)
        return request

    def _here(self, path: str) -> str:
        return self._paths.get(path, path)

    def _collector(self) -> _Collector:
        check = self._check
        return _Collector(shows_progress=False, on_progress=check and (lambda _: check()))
