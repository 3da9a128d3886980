"""How a pool's pictures share a rate or a count of oligos, and which of them stay exact."""

import io
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, PngImagePlugin

from semai_jax.archive import layered, sharing
from semai_jax.archive.allocation import lift_worst
from semai_jax.archive.photos import Keeper, as_photo
from semai_jax.archive.sources import Source
from semai_jax.codecs.photo import layered_encoder, restorer
from semai_jax.errors import UsageError
from semai_jax.images.io import read_rgb
from semai_jax.images.quality import psnr
from semai_jax.pool.writing.encode import encode
from semai_jax.pool.writing.plan import Entry, Layout, Part

NOISE = np.random.default_rng(0).integers(0, 256, (200, 200, 4), np.uint8)
NOTES = Entry("notes", "raw", b"", [Part(bytes(2000))])


class NoRestorer:
    def __call__(self, colour, level):
        return colour

    def change(self, colour, level):
        return np.zeros(colour.shape, np.float32)


@pytest.fixture(autouse=True)
def pictures(folder, photograph, monkeypatch):
    monkeypatch.setattr(layered_encoder, "_SPEEDS", {np.inf: 9})
    monkeypatch.setattr(layered_encoder, "_PROBE_SPEED", 9)
    monkeypatch.setattr(restorer, "shipped", lambda: (NoRestorer(), b"none"))
    for name, pixels in {
        "cat.png": photograph[:240, 100:400],
        "icon.png": photograph[90:138, 150:198],
        "code.png": (NOISE[:30, :30, 0] > 127).repeat(10, 0).repeat(10, 1),
        "flat.bmp": np.full((300, 400, 3), 90, np.uint8),
    }.items():
        Image.fromarray(pixels).save(name, compress_level=9)


def exact(photo):
    return Entry(photo.source.name, "raw", b"", [Part(photo.source.path.read_bytes())])


def pack(names, rate=None, psnr=None, oligos=None, others=(), keeper=None):
    """Each picture's score, or None if it is exact; the oligos written; and their rate."""
    photos = [as_photo(Source(Path(name), name)) for name in names.split()]
    packer = layered.Packer(photos, keeper or Keeper("all", {}), others, Layout(), 0.1, exact)
    last = {packed.entry.name: packed for packed in packer.pack(rate, psnr, oligos)}
    count = len(encode([*others, *(packed.entry for packed in last.values())]).oligos)
    scores = {name: packed.score and packed.score.psnr for name, packed in last.items()}
    return scores, count, 240 * count / sum(photo.pixels for photo in photos)


def test_spare_bytes_level_the_worst_and_pass_the_best_by():
    curves = {0: [(100, 20), (400, 30)], 1: [(100, 25), (400, 35)], 2: [(100, 50)]}
    sizes = lift_worst({0: 100, 1: 100, 2: 100}, curves, 400)
    assert sizes == pytest.approx({0: 400, 1: 200, 2: 100}, abs=1)


def test_a_picture_that_is_no_dearer_exact_is_kept_exact_and_its_share_passes_on():
    scores, _, rate = pack("cat.png code.png", rate=0.25)
    assert scores["code.png"] is None and 0.97 * 0.25 < rate <= 0.25
    assert scores["cat.png"] > pack("cat.png", rate=0.25)[0]["cat.png"] + 2
    scores, _, _ = pack("icon.png code.png", psnr=36)
    assert scores["code.png"] is None and scores["icon.png"] >= 36


def test_what_the_last_picture_cannot_spend_goes_to_the_worst():
    scores, _, rate = pack("cat.png flat.bmp", rate=0.25)
    assert 0.97 * 0.25 < rate <= 0.25 and scores["flat.bmp"] > 45


def test_an_icon_comes_out_about_as_well_as_the_photo_beside_it():
    scores, _, rate = pack("cat.png icon.png", rate=0.3)
    assert rate <= 0.3 and scores["icon.png"] > scores["cat.png"] - 2


def test_an_icon_is_served_where_it_is_too_little_to_survey_for(monkeypatch):
    monkeypatch.setattr(sharing, "_WORTH_SURVEYING", 1)  # As in a large album.
    scores, _, rate = pack("cat.png icon.png", rate=0.3)
    assert rate <= 0.3 and scores["icon.png"] > scores["cat.png"] - 2


def test_a_place_or_a_background_never_goes_in_to_save_bytes():
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitude: (51.0, 30.0, 0.0)}
    Image.new("L", (40, 40), 255).save("plain.png")
    Image.new("L", (40, 40), 255).save("placed.png", exif=exif)
    scores, _, _ = pack("plain.png placed.png", rate=50)
    assert scores["plain.png"] is None and scores["placed.png"] > 45
    keeper = Keeper("subject", {Path("plain.png"): Path("plain.png")})
    assert pack("plain.png", rate=50, keeper=keeper)[0]["plain.png"] > 45


def test_a_picture_that_cannot_meet_the_rate_is_named_and_the_rest_meet_it(caplog):
    Image.fromarray(np.where(NOISE > 127, 255, 0).astype(np.uint8)).save("dots.png")
    scores, count, rate = pack("cat.png dots.png", rate=0.1)
    assert "dots.png cannot meet a rate of 0.1" in caplog.text and "cat.png" not in caplog.text
    assert rate > 0.1 and scores["cat.png"] > 27
    assert 240 * (count - pack("dots.png", psnr=35)[1]) <= 0.1 * 240 * 300
    with pytest.raises(UsageError, match=r"dots\.png .* the minimum is"):
        pack("dots.png", rate=0.1)


def test_a_picture_that_barely_fits_is_named(caplog):
    with pytest.raises(UsageError) as refusal:
        pack("icon.png", rate=0.25)
    minimum = float(re.search(r"minimum is ([\d.]+)", str(refusal.value))[1])
    assert pack("icon.png", rate=minimum)[2] <= minimum
    assert "only the coarsest level fits for icon.png" in caplog.text


def test_a_psnr_out_of_reach_is_met_by_the_exact_file(caplog):
    assert pack("icon.png", psnr=70)[0] == {"icon.png": None}
    assert re.search(r"icon\.png reaches at most .* kept exact", caplog.text)


def test_oligos_are_filled_and_never_exceeded():
    _, count, _ = pack("cat.png icon.png", oligos=200, others=[NOTES])
    assert 194 <= count <= 200
    assert pack("cat.png", rate=0.3, oligos=200)[2] <= 0.3
    assert pack("icon.png", oligos=500)[0] == {"icon.png": None}


@pytest.mark.parametrize("limit", [{}, {"psnr": 30}])
def test_too_few_oligos_are_refused_with_the_number_that_is_needed(limit):
    with pytest.raises(UsageError, match="--oligos is 20") as refusal:
        pack("icon.png", oligos=20, others=[NOTES], **limit)
    needed = int(re.search(r"need (\d+) oligos", str(refusal.value))[1])
    assert pack("icon.png", oligos=needed, others=[NOTES], **limit)[1] == needed
    with pytest.raises(UsageError):
        pack("icon.png", oligos=needed - 1, others=[NOTES], **limit)


@pytest.mark.parametrize("budget", [200, 1500])
def test_a_stand_in_fits_its_budget_and_says_what_it_is(photograph, budget):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(photograph).save("turned.jpg", exif=exif)
    settings, preview = layered.stand_in(Source(Path("turned.jpg"), "turned.jpg"), budget)
    assert budget / 3 < len(settings) + len(preview) <= budget
    back = Image.open(io.BytesIO(layered.open_stand_in(settings, preview)))
    assert back.text["Comment"].startswith("PREVIEW ONLY")
    assert psnr(read_rgb("turned.jpg"), np.asarray(back)) > 22


def test_only_a_picture_that_can_be_shown_gets_a_stand_in():
    Path("cut.png").write_bytes(Path("cat.png").read_bytes()[:5000])
    hdr = PngImagePlugin.PngInfo()
    hdr.add(b"cICP", bytes([9, 16, 0, 1]))
    Image.open("cat.png").save("hdr.png", pnginfo=hdr)
    for name, budget in [("data.bin", 999), ("cut.png", 999), ("hdr.png", 999), ("cat.png", 60)]:
        assert layered.stand_in(Source(Path(name), name), budget) is None


def test_the_golden_pool_with_credits_opens(semai, photograph):
    semai(f"retrieve {Path(__file__).with_name('golden_credits.fasta')} --out back --avif")
    credits = {"Author": "Zoë", "Copyright": "CC0", "Description": "A cat, 猫"}
    assert Image.open("back/credits.png").text == credits
    assert Image.open("back/credits.avif").getexif()[ExifTags.Base.Copyright] == "CC0"
    # It is tagged as linear light, in which a sample shows about as its 2.2nd root.
    lighter = 255 * (photograph[100:132, 150:182] / 255) ** (1 / 2.2)
    assert np.abs(read_rgb("back/credits.png") - lighter).mean() < 6
