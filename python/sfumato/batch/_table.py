"""The rows of a JSONL or CSV file, as people and spreadsheets save them."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sfumato.errors import InputError

MOST_BYTES = 1 << 30
_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 50
_BETWEEN_ITEMS = re.compile(r"[\s,]*")
_CODE_FENCE = re.compile(r"```\w*")
_JSON_ADVICE = 'Write one object on each line, such as {"prompt": "a fox"}.'


@dataclass(frozen=True)
class Row:
    """`line` is where it starts, from 1. `cells` have a column's name and a value: a text, or anything in JSON."""

    line: int
    cells: Sequence[tuple[str, object]]


@dataclass(frozen=True)
class Problem:
    line: int
    text: str


class _Object(list[tuple[str, object]]):
    """A JSON object as its pairs, since a dictionary would hide a repeated key."""


_JSON = json.JSONDecoder(object_pairs_hook=_Object, strict=False)


def column_name(heading: str) -> str:
    """Both `Negative prompt` and `negativePrompt` are `negative_prompt`."""
    return re.sub(r"[\s_-]+|(?<=[a-z])(?=[A-Z])", "_", heading.strip()).lower()


def read(path: Path, encoding: str | None = None) -> Iterator[Row | Problem]:
    text = _text_of(path, encoding)
    ending = path.suffix.lower()
    if ending in (".json", ".jsonl", ".ndjson") or (ending not in (".csv", ".tsv") and re.match(r"\s*[\[{]", text)):
        return _json_array(path, text) if re.match(r"\s*\[\s*\{", text) else _json_lines(text)
    return _separated_values(path, text)


def _text_of(path: Path, encoding: str | None) -> str:
    """Bytes that do not decode become lone surrogates, and so spoil only their own row."""
    try:
        with path.open("rb") as file:
            data = b"" if (size := path.stat().st_size) > MOST_BYTES else file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Give a JSONL or CSV file of prompts.") from None
    if max(size, len(data)) > MOST_BYTES:
        raise InputError(f"{path} is over the limit of 1 GiB. Split it, and draw each part.")
    encoding = encoding or json.detect_encoding(data)
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding, "surrogateescape").read()
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is not known. Give one such as cp1252 or shift_jis.") from None
    except UnicodeError:
        raise InputError(f"{path} is not text in {encoding}. Save it as UTF-8, or give its --encoding.") from None
    # DOS ended files with Ctrl-Z, and each of several files that were joined may have a byte order mark.
    return text.removesuffix("\x1a").removeprefix("\ufeff").replace("\n\ufeff", "\n")


def _row_of(line: int, value: object) -> Row | Problem:
    return Row(line, value) if isinstance(value, _Object) else Problem(line, f"it is not an object. {_JSON_ADVICE}")


def _json_lines(text: str) -> Iterator[Row | Problem]:
    for number, line in enumerate(io.StringIO(text), 1):
        content = line.strip()
        if not content or content.startswith(("#", "//")) or _CODE_FENCE.fullmatch(content):
            continue
        try:
            yield _row_of(number, _JSON.decode(line.rstrip().removesuffix(",")))
        except json.JSONDecodeError as error:
            yield Problem(number, f"it is not JSON ({error.msg}: column {error.colno}). {_JSON_ADVICE}")
        except (RecursionError, ValueError):
            yield Problem(number, f"it nests too deeply, or has too long a number. {_JSON_ADVICE}")


def _json_array(path: Path, text: str) -> Iterator[Row | Problem]:
    """Nothing tells where the item after a broken one begins, so that is the end."""
    line, counted, at = 1, 0, text.index("[") + 1
    while (gap := _BETWEEN_ITEMS.match(text, at)) and text[gap.end() : gap.end() + 1] != "]":
        line, counted = line + text.count("\n", counted, gap.end()), gap.end()
        try:
            value, at = _JSON.raw_decode(text, gap.end())
        except (RecursionError, ValueError) as error:
            raise InputError(f"{path} starts as a JSON array, but is not one: {error}. {_JSON_ADVICE}") from None
        yield _row_of(line, value)
    if text[at:].strip(" \t\n,") != "]":
        raise InputError(f"{path} has more after its JSON array. {_JSON_ADVICE}")


def _header_of(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """Its index, its separator and its headings. Whatever is above it is a title."""
    for index, line in enumerate(lines[:_MOST_TITLE_LINES]):
        for separator in _SEPARATORS:
            try:
                headings = [
                    cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                ]
            except csv.Error:
                continue
            if "prompt" in map(column_name, headings):
                # With one column there is nothing to separate, so a prompt's commas need no quotes.
                return index, separator if len(headings) > 1 else "\0", headings
    raise InputError(
        f"{path} has no column called prompt. Give a CSV file whose first line names its columns, or a JSONL file."
    )


def _records(lines: list[str], start: int, separator: str) -> Iterable[tuple[int, list[str]] | Problem]:
    """After a broken one it goes on at the next line, so that a stray quote does not swallow the rest."""
    while start < len(lines):
        rest = (lines[index] for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        done = start
        try:
            for cells in reader:
                yield done + 1, [cell.strip() for cell in cells]
                done = start + reader.line_num
            return
        except csv.Error:
            yield Problem(done + 1, "its quotes do not match. Put the whole cell in quotes, and double those inside.")
            start = done + 1


def _separated_values(path: Path, text: str) -> Iterator[Row | Problem]:
    lines = io.StringIO(text).readlines()
    index, separator, headings = _header_of(path, lines)
    for record in _records(lines, index + 1, separator):
        if isinstance(record, Problem):
            yield record
            continue
        line, cells = record
        filled = [(heading, cell) for heading, cell in zip(headings, cells, strict=False) if cell]
        if not any(cells) or cells == headings or (len(cells) == 1 and _CODE_FENCE.fullmatch(cells[0])):
            continue
        if any(cells[len(headings) :]):
            advice = f"Put a cell that holds {separator!r} in quotes."
            yield Problem(line, f"it has {len(cells)} cells, and the header has {len(headings)}. {advice}")
        elif filled[0][1].casefold().removesuffix(":") in ("total", "totals", "grand total"):
            yield Problem(line, "it looks like a row of totals. Delete it, or to draw that word, end it in a period.")
        else:
            yield Row(line, filled)
