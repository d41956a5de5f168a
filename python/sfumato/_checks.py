"""From what callers give to what the library takes. Ranges are the library's to check, and types are checked here."""

import difflib
import numbers
import os
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, SupportsIndex, cast

from sfumato.errors import InputError

PathLike = str | os.PathLike[str]
_LARGEST = 2**63 - 1


def wrong_type(name: str, value: object, wanted: str) -> InputError:
    return InputError(f"{name} must be {wanted}, not {type(value).__name__}.")


def whole(name: str, value: object, least: int, most: int = _LARGEST) -> int:
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise wrong_type(name, value, "a whole number")
    result = value.__index__()
    if not least <= result <= most:
        bound = f"at least {least}" if result < least else f"at most {most}"
        raise InputError(f"{name} is out of range. Give a value of {bound}.")
    return result


def count(name: str, value: object) -> int:
    """To the library, zero is the default, so a caller's zero is refused here."""
    return 0 if value is None else whole(name, value, 1)


def number(name: str, value: object) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise wrong_type(name, value, "a number")
    if not -sys.float_info.max <= cast(float, value) <= sys.float_info.max:
        raise InputError(f"{name} is out of range. Give a finite number.")
    return float(value)


def switch(name: str, value: object, default: bool = False) -> bool:
    if value not in (None, True, False):
        raise wrong_type(name, value, "True or False")
    return default if value is None else bool(value)


def text(name: str, value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise wrong_type(name, value, "a string")
    if "\0" in value or any("\ud800" <= letter <= "\udfff" for letter in value):
        raise InputError(f"{name} holds a zero or a lone surrogate, which is not text. Take that out.")
    return value


def path(name: str, value: object) -> str:
    """A file is named in full, so that a later change of folder does not lose it. A name on the hub stays a name."""
    if value is None or value == "":
        return ""
    if not isinstance(value, str | os.PathLike):
        raise wrong_type(name, value, "a path, or a name on the hub")
    given = os.path.expanduser(os.fsdecode(value))  # noqa: PTH111, since Path would drop a leading "./".
    if "\0" in given:
        raise InputError(f"{name} holds a zero, which no path can. Take that out.")
    is_local = not isinstance(value, str) or os.path.lexists(given)
    return str(Path(given).absolute()) if is_local else given


def as_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str | bytes) else [value]


def one_for_each(name: str, value: object, length: int, each: str) -> list[Any]:
    """One value serves all."""
    values = as_list(value)
    if len(values) not in (1, length):
        raise InputError(
            f"{name} has {len(values)} items. Give one, or one for each {each}, of which there are {length}."
        )
    return values * length if len(values) == 1 else values


class Unsupported(NamedTuple):
    """An argument that diffusers has and Sfumato lacks."""

    advice: str = "Leave it out."
    # Values besides None that ask for nothing, and so pass.
    harmless: tuple[object, ...] = ()


def refuse_others(given: Mapping[str, Any], known: Collection[str], unsupported: Mapping[str, Unsupported]) -> None:
    for name, value in given.items():
        if name in known:
            continue
        if name not in unsupported:
            guess = "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(name, known, 1))
            raise InputError(f"Sfumato has no argument called {name}.{guess}")
        advice, harmless = unsupported[name]
        # Types first, since a tensor cannot say whether it is equal.
        if value is not None and not any(type(value) is type(each) and value == each for each in harmless):
            raise InputError(f"Sfumato does not support {name}. {advice}")
