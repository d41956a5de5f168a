"""How rows are read, which --dry-run shows."""

import json
import random
from pathlib import Path

import pytest

from sfumato.batch import _table, _tasks

CSV = 'prompt,negative_prompt,seed,cfg_scale\n"a star, bright",blurry,12345,7.5\na café,,2,\n'
JSONL = (
    '{"prompt": "a star, bright", "negative_prompt": "blurry", "seed": 12345, "cfg_scale": 7.5}\n'
    '{"prompt": "a café", "seed": 2}\n'
)
MEANING = [json.loads(line) for line in JSONL.splitlines()]


@pytest.fixture
def read(batch):
    def entries(name, content, *flags):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return batch(name, "--dry-run", *flags).printed

    return entries


def settings(entries):
    return [{key: entry[key] for key in entry.keys() - {"line", "image", "finished"}} for entry in entries]


def jsonl(*rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV),
        ("a.CSV", CSV.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.csv", CSV.replace("\n", "\r") + "\x1a"),
        ("a.csv", CSV.replace("é", "e\u0301")),
        ("a.csv", f"```csv\n{CSV}```"),
        ("a.csv", "My prompts,,,\n\n" + CSV.replace("\na café", "\n,,,\n  \na café")),
        ("a.csv", CSV.replace("\na café", "\n\ufeffprompt,negative_prompt,seed,cfg_scale\na café")),
        ("a.csv", "sep=;\nPrompt ;Negative prompt;SEED;CFG scale;\na star, bright;blurry;12.345;7,5;\na café;;2;;\n"),
        ("a.csv", 'cfg, seed, negative, prompt\n7.5E+00, "12,345", blurry, "a star, bright"\nn/a, 2.0, , a café'),
        (
            "a.txt",
            "prompt\tnegativePrompt\tseed\tcfg\na star, bright\tblurry\t12 345\t7.5\na café\t\t2".encode("utf-16"),
        ),
        ("a.jsonl", JSONL),
        ("a.jsonl", JSONL.replace("\n", "\r\n\r\n").encode("utf-16")),
        ("a.jsonl", "// Mine\n" + JSONL.replace("}\n", "},\n").replace("12345", '"12345"')),
        ("a.jsonl", JSONL.replace('"seed": 2', '"seed": 2.0, "negative_prompt": NaN, "steps": null')),
        ("a.json", json.dumps(MEANING, indent=2)),
        ("a", JSONL.replace("cfg_scale", "guidance_scale").replace("blurry", " blurry ")),
    ],
)
def test_files_as_people_save_them(read, name, content):
    assert settings(read(name, content)) == MEANING


def test_a_legacy_encoding_spoils_only_the_rows_that_show_it(read):
    first, second = read("a.csv", CSV.encode("cp1252"))
    assert settings([first]) == MEANING[:1]
    assert second["line"] == 3 and "--encoding, such as cp1252" in second["error"]
    assert settings(read("a.csv", CSV.encode("cp1252"), "--encoding", "cp1252")) == MEANING


def test_one_column_needs_no_quotes(read):
    entries = read("a.csv", 'prompt\na star, bright; big\n"two\nlines, ""quoted"""\n#1 fan')
    assert [(each["line"], each["prompt"]) for each in entries] == [
        (2, "a star, bright; big"),
        (3, 'two\nlines, "quoted"'),
        (5, "#1 fan"),
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('{"prompt": "a', "it is not JSON"),
        ('["a"]', "it is not an object"),
        ("[" * 100_000, "it nests too deeply"),
        ('{"seed": 1}', "it has no prompt"),
        ('{"prompt": " "}', "it has no prompt"),
        ('{"prompt": ["a"]}', "prompt must be a string"),
        ('{"prompt": "a\\u0000"}', "prompt holds a zero"),
        ('{"prompt": "a", "prompt": "b"}', "prompt is given twice"),
        ('{"prompt": "a", "steps": 4, "num_inference_steps": 5}', "steps is given twice"),
        ('{"prompt": "a", "steps": 0}', "steps is out of range"),
        ('{"prompt": "a", "steps": 2.5}', "steps '2.5' is not a whole number"),
        ('{"prompt": "a", "steps": true}', "steps is not a number"),
        ('{"prompt": "a", "seed": 18446744073709551616}', "seed is out of range"),
        ('{"prompt": "a", "seed": 9007199254740993.0}', "has been rounded"),
        ('{"prompt": "a", "cfg_scale": Infinity}', "cfg_scale 'inf' is not a number"),
        ('{"prompt": "a", "count": 10001}', "count is out of range"),
        ('{"prompt": "a", "name": "../a"}', "cannot name a file"),
        ('{"prompt": "a", "name": "a.jpg"}', "is not a PNG file's"),
        ('{"prompt": "a", "name": "FIRST.png"}', "line 1 already draws first.png"),
        ('{"prompt": "a", "init_image": "absent.png"}', "absent.png is not a file"),
        ('{"prompt": "a", "init_image": "~absent/a.png"}', "a.png is not a file"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_line_of_json_is_reported_and_the_rest_are_read(read, row, message):
    first, bad, last = read("a.jsonl", f'{{"prompt": "a", "name": "first"}}\n\n{row}\n{{"prompt": "b"}}')
    assert (first["image"], bad["line"], last["line"], last["prompt"]) == ("first.png", 3, 4, "b")
    assert message in bad["error"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('"a star,1', "its quotes do not match"),
        ("a star, bright,1", "it has 3 cells, and the header has 2"),
        ("a star,1.23457E+11", "has been rounded"),
        ("a star,1.000", "Write it as plain digits"),
        ("a star,#REF!", "seed '#ref!' is not a whole number"),
        (",1", "it has no prompt"),
        ("Total,3", "a row of totals"),
    ],
)
def test_a_bad_row_of_csv_is_reported_and_the_rest_are_read(read, row, message):
    first, bad, *rest = read("a.csv", f'prompt,seed\n"two\nlines",1\n{row}\nb,2\n"c",3\n')
    assert [(each["line"], each["seed"]) for each in (first, *rest)] == [(2, 1), (5, 2), (6, 3)]
    assert bad["line"] == 4 and message in bad["error"]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (b"", [], "has no column called prompt"),
        (b"PK\3\4\x14\0\x08\0\xff", [], "has no column called prompt"),
        (b"prompt,seed\n", [], "has no rows"),
        (b'[{"prompt": "a"}, {', [], "starts as a JSON array"),
        (b'[{"prompt": "a"}]\n[{"prompt": "b"}]', [], "has more after its JSON array"),
        (b"prompt\na", ["--encoding", "runes"], "--encoding 'runes' is not known"),
        (b"prompt\na", ["--steps", "many"], "--steps 'many' is not a whole number"),
        (b"prompt\na", ["-m", "absent.safetensors"], "absent.safetensors does not exist"),
    ],
)
def test_what_is_wrong_with_the_whole_job_stops_it(batch, content, flags, message):
    Path("a").write_bytes(content)
    outcome = batch("a", *flags)
    assert outcome.status == 2 and message in outcome.said
    assert not Path("out").exists()


def test_limits(batch, monkeypatch):
    with Path("huge.csv").open("wb") as file:
        file.truncate(_table.MOST_BYTES + 1)
    assert "is over the limit of 1 GiB" in batch("huge.csv").said
    monkeypatch.setattr(_tasks, "MOST_IMAGES", 5)
    Path("a.csv").write_text("prompt,count\na,3\nb,3\nc,3")
    assert "line 3 passes the limit of 5 images" in batch("a.csv").said


def test_an_unknown_column_gets_one_warning_in_plain_text(batch):
    Path("a.jsonl").write_text(jsonl(*({"prompt": word, "stpes": 4, "mask": "\x1b[2J"} for word in "ab")))
    said = batch("a.jsonl", "--dry-run").said
    assert said.count("the column 'stpes' is ignored. Did you mean steps?") == 1
    assert "mask \\x1b[2J is not a file" in said and "\x1b" not in said


def test_seeds(read):
    rows = [
        {"prompt": "a", "count": 2},
        {"prompt": "b"},
        {"prompt": "a", "seed": -1},
        {"prompt": "a", "seed": 2**64 - 1},
    ]
    assert [each["seed"] for each in read("a.jsonl", jsonl(*rows), "--seed", 10)] == [10, 11, 10, 12, 2**64 - 1]
    a, next_a, b, last_a, _ = (each["seed"] for each in read("a.jsonl", jsonl(*rows)))
    assert (next_a, last_a) == (a + 1, a + 2) and abs(a - b) > 10_000


def test_moving_or_deleting_rows_changes_no_other_image(read):
    rows = [{"prompt": f"star {index}"} for index in range(20)] + [{"prompt": "a", "name": name} for name in (1, 2)]
    before = {(each["image"], each["seed"]) for each in read("a.jsonl", jsonl(*rows))}
    after = {(each["image"], each["seed"]) for each in read("a.jsonl", jsonl(*random.Random(1).sample(rows, 15)))}
    assert len({seed for _, seed in before}) == 22 and len(after) == 15 and after < before
