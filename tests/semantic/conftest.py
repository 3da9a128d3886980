import numpy as np
import pytest
from PIL import Image, ImageDraw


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
