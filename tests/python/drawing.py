"""What the tests here have in common."""

import shlex
from pathlib import Path

import PIL.Image

import sfumato

STAR = "a happy yellow star on a black background"
QUICK: sfumato.Arguments = {"width": 64, "height": 64, "num_inference_steps": 2}
QUICK_FLAGS = "-W 64 -H 64 --steps 2"


def by_command_line(model: str | Path, flags: str) -> list[PIL.Image.Image]:
    report = sfumato.command("generate", "-m", model, *shlex.split(flags))
    return [PIL.Image.open(path).copy() for path in report["images"]]


def essence(images: list[PIL.Image.Image] | list[sfumato.Image]) -> list[tuple[str, tuple[int, int], bytes]]:
    """The text and the pixels. A file's hash is in the text only once it has been worked out."""
    return [
        (
            ", ".join(part for part in image.info["parameters"].split(", ") if not part.startswith("Model hash")),
            image.size,
            image.tobytes(),
        )
        for image in images
    ]
