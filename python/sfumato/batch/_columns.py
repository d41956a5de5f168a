"""What a row can say. Each column is named after the command line's flag, and means the same."""

import difflib
import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

from sfumato import _checks
from sfumato.batch._table import column_name
from sfumato.errors import InputError

SEEDS = 2**64
_MOST_NAME_BYTES = 200
_BLANKS = ("", "nan", "na", "n/a", "null", "none")
_DECIMAL = re.compile(r"[+-]?(\d{1,40}[.,]?\d{0,40}|[.,]\d{1,40})(e[+-]?\d{1,2})?")
# One group of zeros is left out, since 1.000 may be one or a thousand.
_GROUPED = re.compile(r"(?!\d+[.,]000$)[1-9]\d{0,2}([., '])\d{3}(\1\d{3}){0,5}")


def _digits(name: str, value: object) -> str | None:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InputError(f"{name} is not a number. Give one, or leave it empty.")
    text = unicodedata.normalize("NFKC", str(value)).strip().lower()
    return None if text in _BLANKS else text


def _number(name: str, value: object) -> float | None:
    if (text := _digits(name, value)) is None:
        return None
    # No setting reaches a thousand, so a comma is a decimal one.
    if not _DECIMAL.fullmatch(text):
        raise InputError(f"{name} {text[:40]!r} is not a number. Give one such as 7.5, or leave it empty.")
    return float(text.replace(",", "."))


def _whole(name: str, value: object) -> int | None:
    if (text := _digits(name, value)) is None:
        return None
    if isinstance(value, str) and _GROUPED.fullmatch(text):
        return int(re.sub(r"\D", "", text))
    if _DECIMAL.fullmatch(text) and not re.fullmatch(r"\d{1,3}[.,]000", text):
        number = Decimal(text.replace(",", "."))
        if "e" in text or (isinstance(value, float) and abs(value) >= 2**53):
            raise InputError(f"{name} {text} has been rounded. Write out its digits, in a column formatted as text.")
        if number == int(number):
            return int(number)
    raise InputError(f"{name} {text[:40]!r} is not a whole number. Write it as plain digits, or leave it empty.")


def _count(name: str, value: object) -> int | None:
    return _checks.count(name, _whole(name, value)) or None


def _seed(name: str, value: object) -> int | None:
    """Other tools write -1 for no seed in particular."""
    seed = _whole(name, value)
    return None if seed in (None, -1) else _checks.whole(name, seed, 0, SEEDS - 1)


def _text(name: str, value: object) -> str:
    if isinstance(value, str) and re.search("[\udc80-\udcff]", value):
        raise InputError(f"{name} is not UTF-8. Save the file as UTF-8, or give its --encoding, such as cp1252.")
    return unicodedata.normalize("NFC", _checks.text(name, value)).strip()


def _word(name: str, value: object) -> str | None:
    return _text(name, value) or None


def _path(name: str, value: object) -> str | None:
    """A file system tells apart the ways to write an accent."""
    return _word(name, value) and str(value).strip()


def _file_name(name: str, value: object) -> str | None:
    """Without its ending."""
    given = _word(name, str(value) if type(value) in (int, float) else value)
    if given is None:
        return None
    stem = re.sub(r"\.png$", "", given, flags=re.IGNORECASE)
    if re.search(r"\.(jpe?g|webp)$", stem, re.IGNORECASE):
        raise InputError(f"{name} {given!r} is not a PNG file's. End it in .png, or leave the ending out.")
    if re.search(r"^\.|^$|[/\\\x00-\x1f\x7f-\x9f]", stem) or len(stem.encode()) > _MOST_NAME_BYTES:
        raise InputError(
            f"{name} {given[:60]!r} cannot name a file. Give up to {_MOST_NAME_BYTES} bytes on one line, with no "
            "folder and no dot in front."
        )
    return stem


# Each gives None for the default. Ranges are the library's to check.
PARSERS: dict[str, Callable[[str, object], object]] = {
    "prompt": _word,
    "negative_prompt": _text,
    "name": _file_name,
    "seed": _seed,
    **dict.fromkeys(("count", "width", "height", "steps", "clip_skip"), _count),
    **dict.fromkeys(("cfg_scale", "guidance_rescale", "eta", "strength"), _number),
    **dict.fromkeys(("sampler", "schedule", "rng"), _word),
    **dict.fromkeys(("init_image", "mask"), _path),
}
# diffusers' and AUTOMATIC1111's.
_OTHER_SPELLINGS = {
    "negative": "negative_prompt",
    "num_inference_steps": "steps",
    "num_images_per_prompt": "count",
    "sampler_name": "sampler",
    "scheduler": "schedule",
    "denoising_strength": "strength",
    "mask_image": "mask",
    **dict.fromkeys(("guidance_scale", "cfg"), "cfg_scale"),
    **dict.fromkeys(("file_name", "filename", "output"), "name"),
}


def column_for(heading: str) -> str | None:
    name = column_name(heading)
    return name if name in PARSERS else _OTHER_SPELLINGS.get(name)


def guess_at(heading: str) -> str:
    return "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(column_name(heading), PARSERS, 1))


def parse(cells: Iterable[tuple[str, object]]) -> dict[str, Any]:
    """The columns that are known and have a value."""
    settings: dict[str, Any] = {}
    for heading, given in cells:
        # pandas writes NaN for an empty cell of any type.
        if (name := column_for(heading)) is None or given is None or (isinstance(given, float) and math.isnan(given)):
            continue
        if (value := PARSERS[name](name, given)) is not None and settings.setdefault(name, value) != value:
            raise InputError(f"{name} is given twice, with different values. Keep one.")
    return settings
