"""Runs each `sfumato` command in the README and the docs, with small seeded files under the names that they use."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "build/bin"
COMMAND = re.compile(r"^(?: {4})?(?:build/bin/)?((?:\w+/)?sfumato(?:-run)? (?:.*\\\n)*.*)", re.MULTILINE)
SD15 = "stable-diffusion-v1-5/stable-diffusion-v1-5"
# For each call of seeded_model, the names that its result goes by.
SEEDED = {
    "small-sd1": f"model.safetensors MODEL model.ckpt sd15.safetensors other.safetensors models/model.safetensors "
    f"v1-5-pruned-emaonly.safetensors {SD15}/v1-5-pruned-emaonly.safetensors vae.safetensors",
    "small-sd1 --folder": f"{SD15} model-folder",
    "small-sd1 --lora kohya": "ink.safetensors detail.safetensors lora.safetensors loras/ink.safetensors",
    "small-sd1-controlnet": "canny.safetensors depth.safetensors",
    "small-sdxl": "sd_xl_base_1.0.safetensors",
    "small-sdxl --folder": "sdxl-base stabilityai/sdxl-turbo",
    "small-sdxl-refiner": "sd_xl_refiner_1.0.safetensors",
    "small-taesd": "taesd_decoder.pth",
    "small-esrgan-x4": "RealESRGAN_x4plus.pth",
    "small-clip --folder": "openai/clip-vit-base-patch16",
}
WEIGHTS = "diffusion_pytorch_model.safetensors"
PARTS = {
    "madebyollin/sdxl-vae-fp16-fix": "sdxl-base/vae",
    "sdxl_lightning_4step_unet.safetensors": f"sdxl-base/unet/{WEIGHTS}",
    "unet.safetensors": f"sdxl-base/unet/{WEIGHTS}",
    "clip_l.safetensors": "sdxl-base/text_encoder/model.safetensors",
    "clip_g.safetensors": "sdxl-base/text_encoder_2/model.safetensors",
    "sdxl_vae.safetensors": f"sdxl-base/vae/{WEIGHTS}",
    "depth.png": "hat.png",
}
PREPARED = [
    "generate -m model.safetensors -p fox -o fox.png",
    "convert -m model.safetensors --weights q8 -o sd15-q8_0.gguf",
    "convert -m sdxl-base --weights q4 --dialect comfyui -o sdxl-Q4_K_S.gguf",
]


def make_files(folder: Path) -> None:
    for recipe, names in SEEDED.items():
        model, *flags = recipe.split()
        for name in names.split():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            subprocess.run([PROGRAMS / "seeded_model", model, folder / name, *flags], check=True)
    for name, part in PARTS.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).symlink_to(folder / part)
    (folder / "embeddings").mkdir()
    (folder / "prompts.txt").write_text("a red fox\na lighthouse\n")
    Image.radial_gradient("L").resize((64, 64)).save(folder / "photo.jpg")
    Image.linear_gradient("L").resize((64, 64)).save(folder / "hat.png")
    for words in PREPARED:
        subprocess.run([PROGRAMS / "sfumato", *words.split()], cwd=folder, check=True, capture_output=True)


def problem_with(command: str, folder: Path) -> str:
    """Empty if it works, or lacks only a GPU. Long work is cut short."""
    command = re.sub(r"--budget \S+", "--budget 2s", command.replace("\\\n", " ").split(" && ")[0])
    words = shlex.split(command.replace("~/", ""), comments=True)
    words += {"generate": ["--steps", "4"], "serve": ["--port", "0"]}.get(words[1], [])
    words[0] = str((folder if "/" in words[0] else PROGRAMS) / words[0])
    with subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        said = ""
        for line in process.stderr or ():
            said += line
            if words[1] == "serve" and "http://127.0.0.1" in line:
                process.terminate()
    return "" if process.returncode == 0 or "NVIDIA's driver" in said else said.splitlines()[-1]


def main() -> None:
    failures = count = 0
    with tempfile.TemporaryDirectory() as work:
        os.environ.update(HF_HUB_OFFLINE="1", HF_HOME=f"{work}/hub", SFUMATO_CACHE=f"{work}/cache")
        make_files(Path(work, "files"))
        for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
            folder = Path(shutil.copytree(Path(work, "files"), Path(work, "page"), copy_function=os.link))
            for command in COMMAND.findall(page.read_text()):
                count += 1
                if problem := problem_with(command, folder):
                    failures += 1
                    print(f"FAILED in {page.relative_to(ROOT)}: {command}\n    {problem}", flush=True)
            shutil.rmtree(folder)
    print(f"{count - failures} of {count} commands work")
    sys.exit(0 if count > 0 and failures == 0 else 1)


if __name__ == "__main__":
    main()
