"""Text to image from an exported folder alone, with Euler's sampler and trailing timesteps."""

import math
from dataclasses import dataclass

import numpy as np
from exported import Array, Export


@dataclass(frozen=True)
class Request:
    """Each word of a prompt must be one token. The defaults are those of the committed pictures."""

    width: int = 64
    height: int = 64
    prompt: str = "a lighthouse at dusk"
    negative_prompt: str = ""
    steps: int = 4
    cfg_scale: float = 7
    seed: int = 42

    def flags(self) -> list[str]:
        given = [word for name, value in vars(self).items() for word in ("--" + name.replace("_", "-"), str(value))]
        return [*given, "--sampler", "euler", "--schedule", "trailing"]


def torch_noise(seed: int, shape: tuple[int, ...]) -> Array:
    """PyTorch's `randn`: Box and Muller's transform on blocks of 16, of which a last one may overlap."""
    words = np.random.RandomState(seed)

    def normal(count: int) -> Array:
        uniform = (words.randint(2**32, size=count, dtype=np.uint32) & 0xFFFFFF) / 2**24
        first, second = uniform[: count // 16 * 16].reshape(-1, 2, 8).transpose(1, 0, 2)
        radius, angle = np.sqrt(-2 * np.log(1 - first)), 2 * np.pi * second
        return np.resize(np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1), count)

    noise = normal(math.prod(shape))
    if noise.size % 16:
        noise[-16:] = normal(16)
    return noise.reshape(shape)


def token_ids(model: Export, tokenizer: str, prompts: list[str]) -> Array:
    vocabulary, config = model.json(f"{tokenizer}/vocab.json"), model.json(f"{tokenizer}/tokenizer_config.json")
    ids = np.full((len(prompts), config["model_max_length"]), vocabulary[config["pad_token"]], np.int32)
    for row, prompt in zip(ids, prompts, strict=True):
        tokens = [config["bos_token"], *(f"{word}</w>" for word in prompt.split()), config["eos_token"]]
        row[: len(tokens)] = [vocabulary[token] for token in tokens]
    return ids


def encode(model: Export, ids: list[Array]) -> dict[str, Array]:
    """What the UNet takes of each text encoder's tokens."""
    names = [name for name in model.networks() if name.startswith("text_encoder")]
    outputs = [model.run(name, input_ids=each) for name, each in zip(names, ids, strict=True)]
    if "text_embeds" not in outputs[-1]:
        return {"encoder_hidden_states": outputs[0]["last_hidden_state"]}
    layers = [model.json(f"{name}/config.json")["num_hidden_layers"] for name in names]
    states = [each[f"hidden_states.{count - 1}"] for each, count in zip(outputs, layers, strict=True)]
    return {"encoder_hidden_states": np.concatenate(states, 2), "text_embeds": outputs[-1]["text_embeds"]}


def conditions(model: Export, request: Request) -> dict[str, Array]:
    """For the negative prompt, then the prompt."""
    tokenizers = sorted(path.name for path in model.folder.glob("tokenizer*"))
    inputs = encode(model, [token_ids(model, name, [request.negative_prompt, request.prompt]) for name in tokenizers])
    if model.json("model_index.json").get("force_zeros_for_empty_prompt") and not request.negative_prompt:
        for values in inputs.values():
            values[0] = 0
    if "text_embeds" in inputs:
        size = [request.height, request.width]
        inputs["time_ids"] = np.array([[*size, 0, 0, *size]] * 2, np.float32)
    return inputs


def draw(model: Export, request: Request) -> Array:
    config = model.json("scheduler/scheduler_config.json")
    assert config["beta_schedule"] == "scaled_linear"
    count = config["num_train_timesteps"]
    signal = np.cumprod(1 - np.linspace(config["beta_start"] ** 0.5, config["beta_end"] ** 0.5, count) ** 2)
    timesteps = np.round(np.arange(count, 0, -count / request.steps)).astype(int) - 1
    sigmas = [*np.sqrt(1 / signal - 1)[timesteps], 0]

    inputs = conditions(model, request)
    x = sigmas[0] * torch_noise(request.seed, (1, 4, request.height // 8, request.width // 8))
    for timestep, sigma, next_sigma in zip(timesteps, sigmas, sigmas[1:], strict=False):
        scale = (sigma**2 + 1) ** -0.5
        sample = np.repeat(scale * x, 2, 0).astype(np.float32)
        without, given = model.run("unet", sample=sample, timestep=np.array(timestep, np.float32), **inputs)[
            "out_sample"
        ]
        slope = without + request.cfg_scale * (given - without)
        if config["prediction_type"] == "v_prediction":
            slope = scale * (slope + sigma * scale * x)
        x = x + (next_sigma - sigma) * slope

    latent = x / model.json("vae_decoder/config.json")["scaling_factor"]
    image = model.run("vae_decoder", latent_sample=latent.astype(np.float32))["sample"][0]
    assert np.isfinite(image).all()
    return np.asarray(np.round(127.5 * np.clip(image.transpose(1, 2, 0) + 1, 0, 2)), np.uint8)


def psnr(a: Array, b: Array) -> float:
    error = float(np.mean((a.astype(np.float64) - b.reshape(a.shape)) ** 2))
    return 10 * math.log10(255**2 / error) if error else math.inf
