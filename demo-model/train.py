"""Trains one stage of the demo model, on one core. README.md gives the order."""

import argparse
import random
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

import captions
import networks
import pictures
from optimise import fit

LATENT_COUNT = 8000
# Published models scale latents to a deviation of 1. A large flat shape would then show through even the strongest
# noise of SD's schedule, and the network would lean on a hint that sampling from pure noise does not give.
LATENT_DEVIATION = 0.5


def _restored(network: nn.Module, path: Path) -> nn.Module:
    network.load_state_dict(torch.load(path))
    return network.requires_grad_(False)


def _random_pictures(count: int, rng: random.Random) -> Tensor:
    return torch.stack([pictures.draw(pictures.random_subject(rng), networks.PICTURE_SIZE, rng) for _ in range(count)])


def _picture_loss(drawn: Tensor, wanted: Tensor) -> Tensor:
    """The mean error, with more weight near edges, which would otherwise count for too little to be sharp."""
    contrast = functional.max_pool2d(wanted, 3, 1, 1) + functional.max_pool2d(-wanted, 3, 1, 1)
    return ((drawn - wanted).abs() * (1 + 4 * contrast.amax(1, keepdim=True))).mean()


def _thumbnail_loss(latents: Tensor, wanted: Tensor) -> Tensor:
    """Asks three channels to resemble a vivid thumbnail. Left alone, they hold colour too faintly to survive noise."""
    thumbnail = functional.avg_pool2d(wanted, 16)
    grey = thumbnail.mean(1, keepdim=True)
    return functional.mse_loss(functional.avg_pool2d(latents[:, :3], 2), grey + 3 * (thumbnail - grey))


def train_text(work: Path, rng: random.Random) -> None:
    """Teaches the text encoder to hold the caption's facts in its padding, where the UNet finds them easily."""
    encoder = networks.text_encoder(len(captions.ROWS))
    sizes = [len(values) for values in captions.FACTS]
    directions = nn.init.orthogonal_(torch.empty(sum(sizes), networks.TEXT_WIDTH))
    directions *= (networks.TEXT_WIDTH / len(sizes)) ** 0.5

    def loss() -> Tensor:
        batch = [captions.describe(pictures.random_subject(rng), rng) for _ in range(32)]
        rows = torch.tensor([caption.rows() for caption in batch])
        labels = torch.tensor([caption.labels() for caption in batch])
        wanted: Tensor = sum(table[labels[:, fact]] for fact, table in enumerate(directions.split(sizes)))
        is_padding = rows == captions.ROWS.index(captions.END)
        return functional.mse_loss(encoder(rows).last_hidden_state, is_padding[..., None] * wanted[:, None])

    fit(encoder, loss, steps=3000, peak_rate=3e-3, output=work / "text.pt")


def train_autoencoder(work: Path, rng: random.Random) -> None:
    vae = networks.autoencoder().to(memory_format=torch.channels_last)

    def loss() -> Tensor:
        wanted = _random_pictures(2, rng)
        posterior = vae.encode(wanted).latent_dist
        divergence = posterior.kl().mean() / posterior.mean[0].numel()
        error = _picture_loss(vae.decode(posterior.sample()).sample, wanted)
        return error + 3e-4 * divergence + 0.1 * _thumbnail_loss(posterior.mean, wanted)

    fit(vae, loss, steps=3500, peak_rate=2e-3, output=work / "autoencoder.pt")


def _rescale_latents(vae: nn.Module, mean: Tensor, gain: Tensor) -> None:
    """Changes the 1x1 filters on both sides so that latents become (latents - mean) * gain, and pictures stay."""
    channels = len(mean)
    vae.quant_conv.weight[:channels] *= gain.view(-1, 1, 1, 1)
    vae.quant_conv.bias[:channels] = (vae.quant_conv.bias[:channels] - mean) * gain
    vae.quant_conv.bias[channels:] += 2 * gain.log()
    vae.post_quant_conv.bias += vae.post_quant_conv.weight.flatten(1) @ mean
    vae.post_quant_conv.weight /= gain.view(1, -1, 1, 1)


def encode_latents(work: Path, rng: random.Random) -> None:
    """Makes the UNet's training set, and gives every latent channel the same mean and deviation."""
    vae = _restored(networks.autoencoder(), work / "autoencoder.pt").to(memory_format=torch.channels_last)
    subjects = [pictures.random_subject(rng) for _ in range(LATENT_COUNT)]
    drawn = (pictures.draw(subject, networks.PICTURE_SIZE, rng) for subject in subjects)
    latents = torch.cat([vae.encode(picture[None]).latent_dist.mean for picture in drawn]).contiguous()
    mean, gain = latents.mean((0, 2, 3)), LATENT_DEVIATION / vae.config.scaling_factor / latents.std((0, 2, 3))
    _rescale_latents(vae, mean, gain)
    torch.save(vae.state_dict(), work / "balanced.pt")
    latents = (latents - mean[:, None, None]) * gain[:, None, None] * vae.config.scaling_factor
    torch.save({"subjects": [vars(subject) for subject in subjects], "latents": latents}, work / "latents.pt")


def _denoising_loss(
    unet: nn.Module, work: Path, rng: random.Random, mislead: tuple[int, int] | None
) -> Callable[[], Tensor]:
    """Below a timestep drawn from the range `mislead`, a picture comes with another's caption.

    The UNet then leaves the prompt out of the last touches, where guidance would only multiply its errors.
    """
    encoder = _restored(networks.text_encoder(len(captions.ROWS)), work / "text.pt")
    data = torch.load(work / "latents.pt")
    signal_shares = networks.scheduler().alphas_cumprod

    def loss() -> Tensor:
        chosen = rng.sample(range(LATENT_COUNT), 24)
        rows = torch.tensor([captions.describe(pictures.Subject(**data["subjects"][i]), rng).rows() for i in chosen])
        timesteps = torch.randint(len(signal_shares), (len(chosen),))
        if mislead:
            swapped = timesteps < torch.randint(*mislead, timesteps.shape)
            rows = torch.where(swapped[:, None], rows.roll(1, 0), rows)
        signal = signal_shares[timesteps].view(-1, 1, 1, 1)
        noise = torch.randn(len(chosen), *data["latents"].shape[1:])
        noisy = signal.sqrt() * data["latents"][chosen] + (1 - signal).sqrt() * noise
        predicted = unet(noisy, timesteps, encoder(rows).last_hidden_state).sample
        # Shape and colour are settled under strong noise, where an error in the noise alone counts for little.
        return ((predicted - noise) ** 2 / signal.clamp(min=0.03)).mean()

    return loss


def train_unet(work: Path, rng: random.Random) -> None:
    unet = networks.unet()
    nn.init.zeros_(unet.conv_out.weight)
    loss = _denoising_loss(unet, work, rng, mislead=None)
    fit(unet, loss, steps=9000, peak_rate=1.5e-3, output=work / "rough.pt", stop=2500)


def finish_unet(work: Path, rng: random.Random) -> None:
    unet = _restored(networks.unet(), work / "rough.pt").requires_grad_(True)
    loss = _denoising_loss(unet, work, rng, mislead=(150, 450))
    fit(unet, loss, steps=3500, peak_rate=1.2e-3, output=work / "finished.pt", stop=2000)


def polish_unet(work: Path, rng: random.Random) -> None:
    """Misleads less, because faces are settled late and need the prompt."""
    unet = _restored(networks.unet(), work / "finished.pt").requires_grad_(True)
    loss = _denoising_loss(unet, work, rng, mislead=(50, 350))
    fit(unet, loss, steps=700, peak_rate=6e-4, output=work / "unet.pt")


STAGES = {
    "text": train_text,
    "autoencoder": train_autoencoder,
    "latents": encode_latents,
    "unet": train_unet,
    "finish": finish_unet,
    "polish": polish_unet,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", choices=STAGES)
    parser.add_argument("work", type=Path, help="the folder that holds each stage's result")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    rng = random.Random(arguments.stage)
    torch.manual_seed(rng.getrandbits(32))
    STAGES[arguments.stage](arguments.work, rng)


if __name__ == "__main__":
    main()
