"""Holds that ONNX Runtime's Stable Diffusion optimiser finds nothing to fuse in what `--optimize` writes."""

import importlib
import logging
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from drawing import ROOT, argument_parser
from onnx_checks import Models, models_in, verdict

# As its optimize_pipeline.py has them. That script itself would also rewrite every weight.
MODEL_TYPES = {
    "text_encoder": "clip",
    "text_encoder_2": "clip",
    "unet": "unet",
    "vae_encoder": "vae",
    "vae_decoder": "vae",
}


def count_ops(model: Any) -> Counter[str]:
    return Counter(node.op_type for node in model.graph.node)


def changes(path: Path) -> dict[str, int]:
    """How many of each op the optimiser adds or removes."""
    importlib.import_module("onnxruntime.transformers")  # Puts its modules on the path.
    model = importlib.import_module("onnx").load(path)
    before = count_ops(model)
    optimised = importlib.import_module("optimizer").optimize_by_fusion(model, MODEL_TYPES[path.parent.name])
    assert optimised.enable_shape_infer, f"It could not infer the shapes in {path}, and so passed over some fusions."
    after = count_ops(optimised.model)
    return {op: after[op] - before[op] for op in before | after if after[op] != before[op]}


def check(models: Models, name: str) -> Iterator[bool]:
    for provider in ("directml", "cuda"):
        folder = models.converted(models.kept(name), "--optimize", provider)
        for path in sorted(folder.glob("*/model.onnx")):
            found = changes(path)
            yield verdict(not found, f"{name} for {provider}, {path.parent.name}: {found or 'nothing to fuse'}")
        shutil.rmtree(folder)


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("models", nargs="*", default=["sd15"], help="seeded ones, such as sd21 or sdxl")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    with models_in(ROOT / "build/bench", options.bin) as models:
        control = changes(models.converted("demo") / "unet/model.onnx")
        verdicts = [verdict(control.get("GroupNorm", 0) > 0, f"without --optimize it does find work: {control}")]
        verdicts += [holds for name in options.models for holds in check(models, name)]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
