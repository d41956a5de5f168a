"""Has `sfumato` draw the README's sheet: a row for each mood, and a seed for each picture, counting from 0."""

import argparse
import itertools
import subprocess
import tempfile
from pathlib import Path

from PIL import Image

from networks import PICTURE_SIZE
from pictures import BACKGROUNDS, COLOURS, SHAPES

ROOT = Path(__file__).resolve().parents[1]
ROWS = ("", "happy ", "sleepy ")
COLUMNS = 7


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sfumato", type=Path, default=ROOT / "build/bin/sfumato")
    parser.add_argument("--model", default="demo")
    parser.add_argument("--output", type=Path, default=ROOT / "docs/demo.png")
    arguments = parser.parse_args()

    sheet = Image.new("RGB", (COLUMNS * PICTURE_SIZE, len(ROWS) * PICTURE_SIZE))
    shapes, backgrounds = itertools.cycle(SHAPES), itertools.cycle(BACKGROUNDS)
    with tempfile.TemporaryDirectory() as scratch:
        picture = Path(scratch) / "picture.png"
        for seed in range(len(ROWS) * COLUMNS):
            row, column = divmod(seed, COLUMNS)
            colour = list(COLOURS)[(column + 2 * row) % len(COLOURS)]
            prompt = f"a {ROWS[row]}{colour} {next(shapes)} on a {next(backgrounds)} background"
            flags = ["-m", arguments.model, "-p", prompt, "--seed", str(seed), "-o", str(picture)]
            subprocess.run([arguments.sfumato, "generate", *flags], check=True)
            sheet.paste(Image.open(picture), (column * PICTURE_SIZE, row * PICTURE_SIZE))
    sheet.save(arguments.output, optimize=True)


if __name__ == "__main__":
    main()
