"""Writes prompts/: pictures of prompts with syntax, the embeddings that some call, and cases.json with their flags.

diffusers reads no such syntax. So each case spells out what its prompt means, and AUTOMATIC1111's formulas are applied
to the tensors of transformers and diffusers. Embeddings alone go through diffusers' own loader and pipeline.
"""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from drawing import Pixels, Request, argument_parser, draw, scheduler_for
from safetensors.torch import load_file, save_file
from small_models import load

FOLDER = Path(__file__).resolve().parent / "prompts"
SIDE = 32
STEPS = 4

# Words, or words with their weight.
Chunk: TypeAlias = Sequence[str | tuple[str, float]]
Text: TypeAlias = Sequence[Chunk]


@dataclass
class Part:
    """A prompt with no AND: its text at each step, in a cycle."""

    steps: Sequence[Text]
    weight: float = 1


@dataclass
class Case:
    model: str
    prompt: str
    negative_prompt: str | None
    # None for what diffusers draws by itself.
    positives: list[Part] | None = None
    negative: Part | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)


def always(*chunks: Chunk, weight: float = 1) -> Part:
    return Part([list(chunks)], weight)


def broken(words: str) -> tuple[str, Part]:
    """A prompt with a chunk for each word."""
    return " BREAK ".join(words.split()), always(*([word] for word in words.split()))


# Sixty tokens and a comma, then twenty more.
OPENING, ENDING = "a red fox by the sea " * 10 + ",", "two old boats at dusk " * 4
THREE, FIVE = broken("fog rain snow"), broken("fox owl boat sea dusk")

CASES = {
    "weights": Case(
        "small-sd1",
        r"a ((red) fox:1.4), [by the sea] \(oil\)",
        "(fog:1.5)",
        [always(["a", ("red", 1.54), ("fox", 1.4), ",", ("by the sea", 1 / 1.1), "(oil)"])],
        always([("fog", 1.5)]),
        {"clip_skip": 2},
    ),
    "long": Case("small-sd1", OPENING + ENDING, "fog", [always([OPENING], [ENDING])], always(["fog"])),
    "long-negative": Case("small-sd1", "a fox BREAK dusk", THREE[0], [always(["a fox"], ["dusk"])], THREE[1]),
    "five-and-three": Case("small-sd1", FIVE[0], THREE[0], [FIVE[1]], THREE[1]),
    "edits": Case(
        "small-sd1",
        "a [fox:owl BREAK dusk:0.25]",
        "[fog|rain]",
        [Part([[["a fox"], []]] + [[["a owl"], ["dusk"]]] * 3)],
        Part([[["fog"]], [["rain"]]]),
    ),
    "and": Case(
        "small-sd1",
        "a fox:0.8 AND an owl BREAK dusk AND [sea|boat]:-0.3",
        "fog",
        [always(["a fox"], weight=0.8), always(["an owl"], ["dusk"]), Part([[["sea"]], [["boat"]]], -0.3)],
        always(["fog"]),
    ),
    "and-unguided": Case(
        "small-sd1",
        "a fox:3 AND an owl",
        None,
        [always(["a fox"], weight=0.75), always(["an owl"], weight=0.25)],
        settings={"cfg_scale": 1},
    ),
    "sdxl": Case(
        "small-sdxl",
        "a [(fox by the sea at dawn:3)|owl]!! BREAK [dusk]",
        "fog",
        [Part([[["a", ("fox by the sea at dawn", 3), "!!"], [("dusk", 1 / 1.1)]], [["a owl!!"], [("dusk", 1 / 1.1)]]])],
        always(["fog"]),
    ),
    "sdxl-zeros": Case("small-sdxl", "a fox BREAK dusk AND owl", None, [always(["a fox"], ["dusk"]), always(["owl"])]),
    "literal": Case("small-sd1", "(a:2) [b|c] AND " + OPENING + ENDING, "[fog]", flags=["--literal-prompt"]),
    "embeddings": Case(
        "small-sd1",
        "a <red-toy>, in inkwash",
        "fog",
        flags=["--embedding", "learned_embeds.bin", "--embedding", "inkwash.pt"],
    ),
    "sdxl-embedding": Case("small-sdxl", "a fox in gouache", "gouache", flags=["--embeddings-dir", "."]),
}


def encoders_of(pipeline: Any) -> list[tuple[Any, Any]]:
    endings = ["", "_2"] if hasattr(pipeline, "text_encoder_2") else [""]
    return [(getattr(pipeline, "tokenizer" + end), getattr(pipeline, "text_encoder" + end)) for end in endings]


def encode_chunk(pipeline: Any, chunk: Chunk, clip_skip: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Its context, and the last encoder's first output, which for SDXL is the pooled vector."""
    encoders = encoders_of(pipeline)
    contexts = []
    for tokenizer, encoder in encoders:
        ids, weights = [tokenizer.bos_token_id], [1.0]
        for words, weight in ((phrase, 1.0) if isinstance(phrase, str) else phrase for phrase in chunk):
            ids += tokenizer(words, add_special_tokens=False).input_ids
            weights += [weight] * (len(ids) - len(weights))
        ids += [tokenizer.eos_token_id] + [tokenizer.pad_token_id] * (76 - len(ids))
        weights += [1.0] * (77 - len(weights))
        output = encoder(torch.tensor([ids]), output_hidden_states=True)
        layers = output.hidden_states
        plain = layers[-2] if len(encoders) == 2 else encoder.final_layer_norm(layers[-clip_skip])
        weighted = plain * torch.tensor(weights)[:, None]
        contexts.append(weighted * plain.mean() / weighted.mean())
    return torch.cat(contexts, dim=2), output[0]


def encode(pipeline: Any, part: Part, step: int, clip_skip: int) -> tuple[torch.Tensor, torch.Tensor]:
    chunks = [encode_chunk(pipeline, chunk, clip_skip) for chunk in part.steps[step % len(part.steps)]]
    return torch.cat([context for context, _ in chunks], dim=1), chunks[0][1]


def draw_by_formula(pipeline: Any, request: Request, positives: list[Part], negative: Part | None) -> Pixels:
    """Runs the UNet on each text alone, at its own length."""
    scheduler = scheduler_for(request, pipeline.scheduler)
    scheduler.set_timesteps(STEPS)
    generator = torch.Generator("cpu").manual_seed(request.seed)
    latent = torch.randn(1, 4, SIDE // 8, SIDE // 8, generator=generator) * scheduler.init_noise_sigma
    clip_skip = request.clip_skip or 1

    def predict(timestep: torch.Tensor, context: torch.Tensor, pooled: torch.Tensor) -> Any:
        added = {"text_embeds": pooled, "time_ids": torch.tensor([[SIDE, SIDE, 0, 0, SIDE, SIDE]])}
        scaled = scheduler.scale_model_input(latent, timestep)
        return pipeline.unet(scaled, timestep, context, added_cond_kwargs=added).sample

    for step, timestep in enumerate(scheduler.timesteps):
        texts = [encode(pipeline, part, step, clip_skip) for part in positives]
        longest = max(context.shape[1] for context, _ in texts)
        base = torch.zeros_like(latent)
        if negative:
            base = predict(timestep, *encode(pipeline, negative, step, clip_skip))
        elif request.cfg_scale > 1:
            base = predict(timestep, torch.zeros_like(texts[0][0]), torch.zeros_like(texts[0][1]))
        prediction = base.clone()
        for part, (context, pooled) in zip(positives, texts, strict=True):
            padded = torch.cat([context, context[:, -1:].repeat(1, longest - context.shape[1], 1)], dim=1)
            prediction += request.cfg_scale * part.weight * (predict(timestep, padded, pooled) - base)
        latent = scheduler.step(prediction, timestep, latent).prev_sample

    image = pipeline.vae.decode(latent / pipeline.vae.config.scaling_factor).sample
    return np.asarray(pipeline.image_processor.postprocess(image)[0], dtype=np.uint8)


def write_embeddings() -> None:
    """One in each dialect."""
    torch.manual_seed(0)
    torch.save({"<red-toy>": torch.randn(32) / 4}, FOLDER / "learned_embeds.bin")
    vectors = {"*": torch.nn.Parameter(torch.randn(3, 32) / 4)}
    trained = {"string_to_token": {"*": 265}, "string_to_param": vectors, "name": "inkwash", "step": 500}
    torch.save(trained | {"sd_checkpoint": None}, FOLDER / "inkwash.pt")
    save_file({"clip_l": torch.randn(2, 32) / 4, "clip_g": torch.randn(2, 64) / 4}, FOLDER / "gouache.safetensors")


def load_embeddings(sd1: Any, sdxl: Any) -> None:
    sd1.load_textual_inversion([str(FOLDER / "learned_embeds.bin"), str(FOLDER / "inkwash.pt")])
    tensors = load_file(FOLDER / "gouache.safetensors")
    for name, (tokenizer, encoder) in zip(("clip_l", "clip_g"), encoders_of(sdxl), strict=True):
        sdxl.load_textual_inversion(tensors[name], token="gouache", tokenizer=tokenizer, text_encoder=encoder)
    # Under the published config, transformers pools at the highest id: an added token's, and no longer the end's.
    for module in sdxl.text_encoder_2.modules():
        if hasattr(module, "eos_token_id"):
            module.eos_token_id = sdxl.tokenizer_2.eos_token_id


@torch.no_grad()
def write_pictures(pipelines: dict[str, Any]) -> None:
    lines = []
    for name, case in CASES.items():
        settings: dict[str, Any] = {"steps": STEPS, "sampler": "euler", "schedule": "trailing", **case.settings}
        request = Request(SIDE, SIDE, case.prompt, case.negative_prompt, **settings)
        if case.positives:
            pixels = draw_by_formula(pipelines[case.model], request, case.positives, case.negative)
        else:
            pixels = draw(pipelines[case.model], request)
        (FOLDER / f"{name}.rgb").write_bytes(pixels.tobytes())
        print(f"{name}: pixel deviation {pixels.std():.0f}")
        entry = {"name": name, "model": case.model, "format": "file", "args": request.flags() + case.flags}
        lines.append("  " + json.dumps(entry))
    (FOLDER / "cases.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


def main() -> None:
    options = argument_parser(__doc__).parse_args()
    FOLDER.mkdir(exist_ok=True)
    write_embeddings()
    with tempfile.TemporaryDirectory() as scratch:
        pipelines = {}
        for model in ("small-sd1", "small-sdxl"):
            folder = Path(scratch) / model
            subprocess.run([options.bin / "seeded_model", model, folder, "--folder"], check=True)
            pipelines[model] = load(model, folder, options.data)
        load_embeddings(pipelines["small-sd1"], pipelines["small-sdxl"])
        write_pictures(pipelines)


if __name__ == "__main__":
    main()
