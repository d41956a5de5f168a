import functools
import subprocess

import pytest
from PIL import Image
from serving import generate, serving


@pytest.fixture(scope="session", autouse=True)
def no_key():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("SFUMATO_API_KEY", raising=False)
        yield


@pytest.fixture(scope="session")
def server(program):
    """With the demo model. Tests leave its options as they found them, and its queue empty."""
    with serving(program, "-m", "demo", "--max-queue", 2, "--max-body", "1M", "--threads", 1) as running:
        yield running


@pytest.fixture(scope="session")
def command_line(program):
    return functools.partial(generate, program)


@pytest.fixture(scope="session")
def shelves(seeded_model, tmp_path_factory):
    """Folders as users have them, and a model and a LoRA outside those."""
    root = tmp_path_factory.mktemp("shelves")
    for path, name, *words in [
        ("models/first.safetensors", "small-sd1"),
        ("models/more/second.safetensors", "small-sd1", "--seed", "1"),
        ("models/third", "small-sd1", "--folder", "--seed", "2"),
        ("models/a-lora.safetensors", "small-sd1", "--lora", "kohya"),
        ("loras/styles/ink.safetensors", "small-sd1", "--lora", "kohya"),
        ("vaes/other.safetensors", "small-sd1", "--seed", "3"),
        ("upscalers/RealESRGAN_x4plus.safetensors", "small-esrgan-x4"),
        ("outside.safetensors", "small-sd1", "--seed", "4"),
        ("outside-lora.safetensors", "small-sd1", "--lora", "kohya"),
    ]:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([seeded_model, name, root / path, *words], check=True)
    (root / "models/Put Stable Diffusion checkpoints here.txt").touch()
    return root


@pytest.fixture
def photo():
    bands = Image.linear_gradient("L"), Image.radial_gradient("L"), Image.linear_gradient("L").rotate(90)
    return Image.merge("RGB", bands).resize((48, 32))


@pytest.fixture
def mask():
    picture = Image.new("L", (48, 32))
    picture.paste(255, (4, 4, 28, 28))
    return picture
