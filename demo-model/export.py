"""Writes the trained stages as a diffusers folder with fp16 weights."""

import argparse
import json
from pathlib import Path

import torch
from torch import Tensor

import captions
import networks

MERGES = Path(__file__).resolve().parents[1] / "src/text/clip/merges.txt"
TOKEN_TABLE = "embeddings.token_embedding.weight"
MODEL_INDEX = {
    "_class_name": "StableDiffusionPipeline",
    "scheduler": ["diffusers", "DPMSolverMultistepScheduler"],
    "text_encoder": ["transformers", "CLIPTextModel"],
    "tokenizer": ["transformers", "CLIPTokenizer"],
    "unet": ["diffusers", "UNet2DConditionModel"],
    "vae": ["diffusers", "AutoencoderKL"],
    "requires_safety_checker": False,
}


def _rows_of_vocabulary() -> Tensor:
    """For each of CLIP's 49,408 tokens, its row in the table that was trained."""
    merged = [line.replace(" ", "") for line in MERGES.read_text(encoding="utf-8").splitlines()]
    # Each byte comes first, within a word and at its end; then the merges; then the two markers.
    single_bytes = 2 * 256
    rows = torch.full((single_bytes + len(merged) + 2,), captions.ROWS.index(captions.UNKNOWN))
    for word in captions.WORDS:
        rows[single_bytes + merged.index(word + "</w>")] = captions.ROWS.index(word)
    rows[-2], rows[-1] = captions.ROWS.index(captions.START), captions.ROWS.index(captions.END)
    return rows


def export(work: Path, folder: Path) -> None:
    rows = _rows_of_vocabulary()
    text = torch.load(work / "text.pt")
    encoder = networks.text_encoder(len(rows))
    encoder.load_state_dict(text | {TOKEN_TABLE: text[TOKEN_TABLE][rows]})
    vae = networks.autoencoder()
    vae.load_state_dict(torch.load(work / "balanced.pt"))
    unet = networks.unet()
    unet.load_state_dict(torch.load(work / "unet.pt"))

    for name, network in {"text_encoder": encoder, "vae": vae, "unet": unet}.items():
        network.half().save_pretrained(folder / name)
    networks.scheduler().save_pretrained(folder / "scheduler")
    (folder / "model_index.json").write_text(json.dumps(MODEL_INDEX, indent=2) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="the folder that train.py filled")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    export(arguments.work, arguments.folder)


if __name__ == "__main__":
    main()
