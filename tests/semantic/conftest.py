import json

import jax
import numpy as np
import pytest
import safetensors.numpy
from flax import traverse_util
from PIL import Image, ImageDraw

from semai_jax.semantic.sam import Sam
from semai_jax.semantic.segments import SamSettings

# Eight cells a side in windows of three, so that the last windows are padded.
TINY = {
    "model_type": "sam",
    "vision_config": {
        "hidden_size": 24,
        "output_channels": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "image_size": 64,
        "patch_size": 8,
        "window_size": 3,
        "global_attn_indexes": [1],
        "num_pos_feats": 16,
    },
    "prompt_encoder_config": {"hidden_size": 32, "image_size": 64, "patch_size": 8},
    "mask_decoder_config": {
        "hidden_size": 32,
        "mlp_dim": 48,
        "num_attention_heads": 2,
        "iou_head_hidden_dim": 16,
    },
}


@pytest.fixture(scope="session")
def tiny_sam_config():
    return TINY


@pytest.fixture(scope="session")
def tiny_sam(tmp_path_factory):
    """A folder with a small random SAM, made without torch."""
    from transformers import SamConfig

    sam = Sam(SamConfig.from_dict(TINY))
    example = np.zeros((8, 8, 3)), np.zeros((1, 2)), np.zeros(1, int)
    like = jax.eval_shape(sam.init, jax.random.key(0), *example)["params"]
    random = np.random.default_rng(0)
    tensors = {
        name: random.normal("norm" in name and "weight" in name, 0.1, array.shape).astype("f4")
        for name, array in traverse_util.flatten_dict(like, sep=".").items()
    }
    folder = tmp_path_factory.mktemp("sam")
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(TINY))
    return folder


@pytest.fixture(scope="session")
def tiny_settings(tiny_sam):
    return SamSettings(str(tiny_sam), size=64, grid=2, min_quality=0, min_stability=0)


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SEMAI_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def discs(tmp_path_factory):
    """A data set of orange discs on noisy blue, in pictures of many sizes."""
    folder = tmp_path_factory.mktemp("discs")
    (folder / "images").mkdir()
    (folder / "masks").mkdir()
    random = np.random.default_rng(0)
    for number in range(30):
        width, height = random.integers(70, 100, 2).tolist()
        mask = Image.new("1", (width, height))
        ImageDraw.Draw(mask).circle(random.integers(20, 50, 2).tolist(), 20, fill=1)
        colours = np.where(np.asarray(mask)[..., None], (220, 120, 20), (20, 60, 160))
        pixels = (colours + random.integers(0, 20, colours.shape)).astype(np.uint8)
        Image.fromarray(pixels).save(folder / "images" / f"{number}.png")
        mask.save(folder / "masks" / f"{number}.png")
    return folder
