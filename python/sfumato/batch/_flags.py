"""The command's flags."""

import argparse
from collections.abc import Sequence
from pathlib import Path

# Those that go to the model, under the names that `from_pretrained` has for them.
MODEL_OPTIONS = (
    *("vae", "unet", "text_encoder", "text_encoder_2", "lora_dir", "embeddings_dir"),
    *("device", "precision", "weights", "max_memory", "prediction", "preset"),
)
MODEL_SWITCHES = ("zero_terminal_snr", "safety_checker")
# Those that stand in for a row's empty cell.
DEFAULTS = (
    *("negative_prompt", "width", "height", "steps", "cfg_scale", "guidance_rescale", "clip_skip"),
    *("sampler", "schedule", "eta", "seed", "rng", "count", "strength"),
)
_SHORT = {"negative_prompt": ["-n"], "width": ["-W"], "height": ["-H"]}
_MOST_WORKERS = 4096
_MOST_THREADS = 1024

_EXAMPLES = """\
examples:
  python -m sfumato.batch prompts.jsonl --out images -m model.safetensors
  python -m sfumato.batch prompts.csv --out images -m stabilityai/sd-turbo --address auto

A line of JSONL is like {"prompt": "a fox", "seed": 1, "name": "fox"}. A CSV file names its columns in its first line.
Each flag of the last group can be a column, as can name, init_image and mask. The manual is batch.md."""


def flag_for(name: str) -> str:
    return "--" + name.replace("_", "-")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m sfumato.batch",
        usage="%(prog)s PROMPTS --out DIR [-m MODEL] [FLAGS]",
        description="Draws every row of a JSONL or CSV file, here or on a Ray cluster. A rerun skips finished images.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("prompts", type=Path, metavar="PROMPTS", help="a JSONL or CSV file, with a row for each prompt")
    parser.add_argument("-o", "--out", "--output", type=Path, required=True, metavar="DIR", help="for the images")
    parser.add_argument("--encoding", help="of the prompts, such as cp1252, if it is not UTF-8 or UTF-16")
    parser.add_argument("--dry-run", action="store_true", help="print how each row is read, and draw nothing")
    parser.add_argument("--json", action="store_true", help="print a summary as one JSON object")

    workers = parser.add_argument_group("workers")
    where = workers.add_mutually_exclusive_group()
    where.add_argument("--address", help="of a Ray cluster: auto or HOST:PORT (default: start one here)")
    where.add_argument("--no-ray", action="store_true", help="draw in this process")
    workers.add_argument("--workers", type=int, metavar="N", help="default: one for each GPU, or else for each node")
    workers.add_argument("--threads", type=int, metavar="N", help="for each worker (default: its share of the node)")

    model = parser.add_argument_group("the model, as in `sfumato generate`")
    model.add_argument("-m", "--model", help="a file, a folder or a name on the hub (default: the toy model, demo)")
    model.add_argument("--lora", action="append", default=[], metavar="FILE[:SCALE]", help="repeats")
    for name in MODEL_OPTIONS:
        model.add_argument(flag_for(name))
    model.add_argument("--zero-terminal-snr", action="store_true")
    model.add_argument("--no-safety-checker", dest="safety_checker", action="store_false")
    model.add_argument("--literal-prompt", action="store_true")

    defaults = parser.add_argument_group("for rows that leave them empty, as in `sfumato generate`")
    for name in DEFAULTS:
        defaults.add_argument(*_SHORT.get(name, []), flag_for(name))
    return parser


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser = _parser()
    flags = parser.parse_args(words)
    for name, most in (("workers", _MOST_WORKERS), ("threads", _MOST_THREADS)):
        if (value := getattr(flags, name)) is not None and not 1 <= value <= most:
            parser.error(f"--{name} {value} is out of range. Give a value from 1 to {most}.")
    if flags.no_ray and (flags.workers or 1) > 1:
        parser.error("--no-ray has just one worker. Leave out that or --workers.")
    return flags
