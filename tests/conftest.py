import json
import logging
import os
from pathlib import Path

import pytest

# On a GPU, tests share the memory with the commands that they start, and their tolerances are
# those of float32.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")

# JAX reads these as it is imported. The workers, the commands that they start and later runs all
# share their compiled programs, which are kept by content.
os.environ["JAX_COMPILATION_CACHE_DIR"] = str(Path(__file__).parents[1] / ".pytest_cache/d/xla")
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
# The tests' programs are small, and take far longer to optimise than to run.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")

# Whether a test has to compile, and says so, depends on the tests before it.
logging.getLogger("semai_jax.dna.compiler").disabled = True

# Eight cells a side in windows of three, so that the last windows are padded.
TINY_SAM = {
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
def shared():
    """Real data that is not part of the project. Tests that need it skip without it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no ../shared/data beside the checkout")
    return folder


@pytest.fixture(scope="session")
def wide_profile():
    """An ICC profile that is far from sRGB: it has the red and green primaries exchanged."""
    from PIL import ImageCms

    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return srgb.replace(b"rXYZ", b"tXYZ").replace(b"gXYZ", b"rXYZ").replace(b"tXYZ", b"gXYZ")


@pytest.fixture(scope="session")
def photograph():
    import skimage.data

    return skimage.data.chelsea()


@pytest.fixture(scope="session")
def tiny_config():
    """Makes a codec's config that trains in a moment."""
    import importlib

    def make(name="semai", steps=6):
        config = importlib.import_module(f"semai_jax.configs.{name}").get_config()
        config.codec.tile_size, config.codec.strand_length = 16, 32
        config.train.steps, config.train.batch_size = steps, 8
        config.data.extract = False
        return config

    return make


@pytest.fixture(scope="session")
def trained_codec(tmp_path_factory, tiny_config):
    """The work directory of a small SemAI codec that has learnt something."""
    import semai_jax

    workdir = tmp_path_factory.mktemp("trained") / "semai"
    semai_jax.train_and_evaluate(tiny_config(steps=400), workdir)
    return workdir


@pytest.fixture(scope="session")
def tiny_sam_config():
    return TINY_SAM


@pytest.fixture(scope="session")
def tiny_sam(tmp_path_factory):
    """A folder with a small random SAM, made without torch."""
    import jax
    import numpy as np
    import safetensors.numpy
    from flax import traverse_util
    from transformers import SamConfig

    from semai_jax.semantic.sam import Sam

    sam = Sam(SamConfig.from_dict(TINY_SAM))
    example = np.zeros((8, 8, 3)), np.zeros((1, 2)), np.zeros(1, int)
    like = jax.eval_shape(sam.init, jax.random.key(0), *example)["params"]
    random = np.random.default_rng(0)
    tensors = {
        name: random.normal("norm" in name and "weight" in name, 0.1, array.shape).astype("f4")
        for name, array in traverse_util.flatten_dict(like, sep=".").items()
    }
    folder = tmp_path_factory.mktemp("sam")
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(TINY_SAM))
    return folder


@pytest.fixture(scope="session")
def tiny_settings(tiny_sam):
    from semai_jax.semantic.segments import SamSettings

    return SamSettings(str(tiny_sam), size=64, grid=2, min_quality=0, min_stability=0)


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """Keeps tests out of the user's cache."""
    os.environ["SEMAI_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def take_branch(monkeypatch):
    """Makes layers compute here as they do on a "cpu", or on an accelerator: "default"."""

    def take(platform):
        monkeypatch.setattr(
            "jax.lax.platform_dependent", lambda *inputs, **branches: branches[platform](*inputs)
        )

    return take


@pytest.fixture
def bucket(monkeypatch):
    """Gives epath a made-up cloud, bucket://, whose files are in this process's memory."""
    from etils.epath import backend, gpath, register
    from fsspec.implementations.memory import MemoryFileSystem

    class Bucket(MemoryFileSystem):
        cachable = False

        def __init__(self):
            super().__init__()
            self.store, self.pseudo_dirs = {}, [""]

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(os.fspath(path).removeprefix("bucket:/"))

        def glob(self, path):
            return [found.lstrip("/") for found in super().glob(path)]

    files, cloud = Bucket(), type(backend.fsspec_backend)()
    cloud.fs = lambda _: files
    monkeypatch.setattr(gpath, "_URI_PREFIXES", ("bucket://",))
    monkeypatch.setattr(gpath, "_URI_SCHEMES", {"bucket"})
    monkeypatch.setitem(register._URI_PREFIXES_TO_CLS, "bucket://", gpath.PosixGPath)
    monkeypatch.setitem(gpath._URI_MAP_ROOT, "bucket://", "/bucket/")
    monkeypatch.setitem(gpath._PREFIX_TO_BACKEND, "bucket", cloud)
    monkeypatch.setattr(gpath, "_is_tf_installed", lambda: False)
    return files
