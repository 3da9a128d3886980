import os
from pathlib import Path

import pytest

os.environ["JAX_PLATFORMS"] = "cpu"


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


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """Keeps tests out of the user's cache."""
    folder = tmp_path_factory.mktemp("cache")
    os.environ["SEMAI_CACHE"] = str(folder)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder / "xla")
