"""What earlier releases wrote. stored/README.md says what it is."""

from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import safetensors.numpy
from converting import OUTPUTS, STORED, psnr, tensors_of

PACKAGES = Path(__file__).parents[1] / "package/stored"


def picture(name):
    return np.fromfile(PACKAGES / name, np.uint8).reshape(24, 40, 3)


def assert_draws_as_diffusers_did(sfumato, model, *flags):
    PIL.Image.fromarray(picture("format-1.rgb")).save("fox.png")
    drawn = sfumato.draw(model, *flags, "--init-image", "fox.png", "--steps", "4", "--cfg-scale", "2.5")
    assert psnr(drawn, picture("format-2.rgb")) >= 50


@pytest.mark.parametrize("name", ["model.safetensors", "model.gguf", "folder"])
def test_format_1_still_draws(sfumato, name):
    assert sfumato.facts(STORED / name) == sfumato.facts(PACKAGES / "format-2")
    assert_draws_as_diffusers_did(sfumato, STORED / name)


def test_a_unet_of_format_1_still_draws(sfumato):
    assert_draws_as_diffusers_did(sfumato, STORED / "folder", "--unet", STORED / "unet.gguf")


def test_a_package_converts(sfumato):
    assert_draws_as_diffusers_did(sfumato, sfumato.convert(PACKAGES / "format-2", *OUTPUTS["file"]))


def test_a_later_format_is_refused(sfumato):
    safetensors.numpy.save_file(tensors_of(STORED / "model.safetensors"), "new.safetensors", {"sfumato.format": "2"})
    assert "converted by a newer Sfumato" in sfumato.refusal("generate", "-m", "new.safetensors", "-p", "a red fox")
