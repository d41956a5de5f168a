"""Writes what diffusers draws with the demo model: demo/<name>.png, and in demo/cases.json the flags for each."""

import json
from pathlib import Path

from drawing import ROOT, Request, argument_parser, draw
from PIL import Image
from small_models import load

OUTPUT = Path(__file__).resolve().parent / "demo"
PICTURES = {
    "defaults": Request(128, 128, "a happy yellow star on a black background", steps=20, seed=1),
    "ancestral": Request(128, 128, "a blue square", "happy", steps=12, sampler="euler-a", schedule="trailing"),
    "wide": Request(136, 120, "Photo of a sleepy pink heart, 4k", cfg_scale=3, sampler="ddim", schedule="trailing"),
    "short": Request(128, 128, "a red circle on a white background", sampler="euler", schedule="trailing"),
}


def main() -> None:
    options = argument_parser(__doc__).parse_args()
    pipeline = load("demo", ROOT / "demo-model/weights", options.data)
    OUTPUT.mkdir(exist_ok=True)
    for name, request in PICTURES.items():
        Image.fromarray(draw(pipeline, request)).save(OUTPUT / f"{name}.png", optimize=True)
    lines = [f"  {json.dumps(name)}: {json.dumps(request.flags())}" for name, request in PICTURES.items()]
    (OUTPUT / "cases.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
