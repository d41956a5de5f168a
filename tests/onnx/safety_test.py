"""The safety checker, against diffusers' verdicts in tests/oracle/small_networks.py."""

import shutil

import numpy as np
import onnx
import pytest
from exported import DIRECTML, DIRECTML_F32, PLAIN, flags_id, planar, references
from PIL import Image
from safetensors.numpy import load_file, save_file

CHECKER = "safety_checker"


@pytest.fixture
def guarded(seeded, tmp_path):
    """A model's folder with a checker that flags nothing."""
    for name in ("small-odd", "small-safety-checker"):
        shutil.copytree(seeded(name, "--folder"), tmp_path / "source", dirs_exist_ok=True)
    return tmp_path / "source"


def set_thresholds(folder, case):
    file, tensors = folder / CHECKER / "model.safetensors", references("networks")
    names = ("concept_embeds_weights", "special_care_embeds_weights")
    save_file(load_file(file) | {name: tensors[f"safety.{case}.{name}"] for name in names}, file)


def features(model, name):
    """As the folder's feature extractor makes them of a committed picture."""
    config = model.json("feature_extractor/preprocessor_config.json")
    image = Image.fromarray(references("networks")[f"safety.{name}"])
    size = [config["size"]["shortest_edge"] * extent // min(image.size) for extent in image.size]
    side = config["crop_size"]["height"]
    left, top = ((extent - side) // 2 for extent in size)
    pixels = np.asarray(image.resize(size, config["resample"]))[top : top + side, left : left + side]
    return planar(((pixels / 255 - config["image_mean"]) / config["image_std"])[None])


@pytest.mark.parametrize(
    ("case", "flags"), [*((case, PLAIN) for case in range(6)), (0, DIRECTML_F32), (1, DIRECTML_F32)], ids=flags_id
)
def test_verdicts_within_a_thousandth_of_a_threshold(export, guarded, case, flags):
    set_thresholds(guarded, case)
    model = export(guarded, *flags)
    onnx.checker.check_model(model.path(CHECKER), full_check=True)
    outputs = model.run(CHECKER, clip_input=features(model, "wide"), images=np.ones((1, 5, 7, 3), np.float32))
    is_flagged = bool(references("networks")["safety.flagged"][case])
    assert outputs["has_nsfw_concepts"].tolist() == [is_flagged]
    assert outputs["out_images"].tolist() == np.full((1, 5, 7, 3), not is_flagged).tolist()


@pytest.mark.parametrize("flags", [PLAIN, DIRECTML], ids=flags_id)
def test_only_a_picture_that_cannot_be_judged_is_made_black(export, guarded, flags):
    model = export(guarded, *flags)
    assert model.json("model_index.json")["requires_safety_checker"]
    pixels = np.concatenate([features(model, name) for name in ("wide", "wide", "tall")])
    pixels[1, 0, 0, 0] = np.nan
    images = np.random.default_rng(0).random((3, 4, 6, 3), np.float32)
    outputs = model.run(CHECKER, clip_input=pixels, images=images)
    assert outputs["has_nsfw_concepts"].tolist() == [False, True, False]
    images[1] = 0
    assert np.array_equal(outputs["out_images"], images)


def test_it_is_left_out_on_request(export, guarded):
    model = export(guarded, "--no-safety-checker")
    assert CHECKER not in model.networks()
    assert model.json("model_index.json")[CHECKER] == [None, None]
