"""Photos into pools and back, through the commands."""

import json
import random
import re
import shutil
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from PIL import AvifImagePlugin, ExifTags, Image, features

import semai_jax
from semai_jax import semantic
from semai_jax.archive import learned
from semai_jax.codecs.photo import layered, layered_encoder, restorer
from semai_jax.images.io import Picture, read_header, read_picture, read_rgb
from semai_jax.images.quality import psnr, ssim
from semai_jax.pool.decoding.decode import decode
from semai_jax.pool.primers import DEFAULT
from semai_jax.pool.reads import read_batches
from semai_jax.pool.trim import trim
from semai_jax.pool.writing.encode import encode
from semai_jax.pool.writing.order_files import order_format
from semai_jax.pool.writing.plan import Entry, Part

GOLDEN = Path(__file__).with_name("golden_photos.fasta")


@pytest.fixture(autouse=True)
def cat(folder, photograph, monkeypatch):
    monkeypatch.setattr(layered_encoder, "_SPEEDS", {np.inf: 8})
    Image.fromarray(photograph).save("cat.png")
    return photograph


@pytest.fixture
def disc(cat):
    rows, columns = np.indices(cat.shape[:2])
    mask = np.hypot(rows - 150, columns - 220) < 90
    Image.fromarray(mask).save("mask.png")
    return mask


def nucleotides(path="pool.fasta"):
    return sum(len(oligo) - 40 for oligo in Path(path).read_text().split()[1::2])


def test_a_photo_comes_back_from_noisy_reads_as_store_promised(semai, cat):
    report = semai("store cat.png --out pool.fasta --rate 0.25 --preview seen.png --json")
    assert 0.22 < nucleotides() / cat[..., 0].size == report["rate"] <= 0.25
    semai("simulate pool.fasta --out reads.fq.gz")
    semai("retrieve reads.fq.gz --out back --avif")
    back = read_rgb("back/cat.png")
    np.testing.assert_array_equal(back, read_rgb("seen.png"))
    assert (report["psnr"], report["ssim"]) == (psnr(cat, back), ssim(cat, back))
    assert report["psnr"] > psnr(cat, np.asarray(Image.open("back/cat.avif"))) > 30


def test_heavy_loss_gives_previews_at_full_size(semai, cat):
    Image.fromarray(cat[::-1, :300]).save("other.jpg")
    Path("notes.txt").write_text("x" * 3000)
    assert "lossy" in semai("store cat.png other.jpg notes.txt --rate 0.25 --out pool.fasta")
    oligos = Path("pool.fasta").read_text().split()[1::2]
    Path("left.txt").write_text("\n".join(random.Random(0).sample(oligos, len(oligos) * 6 // 10)))
    assert semai("retrieve left.txt --out back", 3).count("PREVIEW ONLY") == 2
    assert psnr(cat, read_rgb("back/cat.png")) > 21
    assert sorted(path.name for path in Path("back").iterdir()) == ["cat.png", "other.png"]


def test_photos_share_the_rate_and_raw_files_are_not_charged(semai, cat):
    Image.fromarray(cat[:200, :200]).save("part.png")
    Image.fromarray(cat[:3, :5]).save("speck.png")
    semai("store data.bin --out raw.fasta")
    semai("store cat.png part.png speck.png data.bin --out pool.fasta --rate 0.4")
    pixels = 300 * 451 + 200 * 200 + 15
    assert 0.37 < (nucleotides() - nucleotides("raw.fasta")) / pixels <= 0.4


@pytest.mark.parametrize("target", [28, 40])
def test_a_psnr_is_reached_with_little_to_spare(semai, cat, target):
    semai(f"store cat.png --out pool.fasta --psnr {target}")
    semai("retrieve pool.fasta --out back")
    assert target <= psnr(cat, read_rgb("back/cat.png")) < target + 0.5


def test_a_small_picture_gets_a_good_pool_or_the_minimum_rate(semai, cat):
    Image.fromarray(cat[100:148, 150:198]).save("small.png")
    assert "smallest pool that gives 35 dB" in semai(
        "store small.png --out pool.fasta --codec layered"
    )
    refusal = semai("store small.png --out tight.fasta --rate 0.25", 2)
    assert not Path("tight.fasta").exists()
    minimum = float(re.search(r"minimum is ([\d.]+)", refusal)[1])
    semai(f"store small.png --out tight.fasta --rate {0.98 * minimum}", 2)
    semai(f"store small.png --out tight.fasta --rate {minimum}")
    assert nucleotides("tight.fasta") <= minimum * 48**2


def test_orientation_colours_and_date_survive_and_gps_does_not(semai, cat, wide_profile):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = 6, "someone"
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2019:07:04 18:30:05"
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (51.0, 30.0, 0.0)
    Image.fromarray(cat[:90, :120]).save("phone.JPG", exif=exif, icc_profile=wide_profile)
    semai("store phone.JPG --out pool.fasta --psnr 36")
    semai("retrieve pool.fasta --out back --avif")
    for name in ("back/phone.png", "back/phone.avif"):
        back = read_picture(name)
        assert back.colour.shape == (120, 90, 3)
        assert (back.taken, back.profile) == (datetime(2019, 7, 4, 18, 30, 5), wide_profile)
        assert psnr(read_rgb("phone.JPG"), back.rgb()) > 31
        assert set(Image.open(name).getexif()) == {ExifTags.IFD.Exif, ExifTags.Base.Artist}


@pytest.mark.parametrize("mode", ["L", "LA", "RGBA"])
def test_grey_and_transparency_survive(semai, cat, mode):
    image = Image.fromarray(cat[:80, :100]).convert(mode)
    alpha = np.tile(np.linspace(-200, 500, 100).clip(0, 255).astype(np.uint8), (80, 1))
    if mode != "L":
        image.putalpha(Image.fromarray(alpha))
    image.save("in.png")
    semai("store in.png --out pool.fasta --codec layered")
    semai("retrieve pool.fasta --out back --avif")
    assert Image.open("back/in.png").mode == mode
    assert psnr(read_rgb("in.png"), read_rgb("back/in.png")) > 34
    if mode != "L":
        back = read_picture("back/in.png").alpha
        assert ((back == 0) == (alpha == 0)).all() and ((back == 255) == (alpha == 255)).all()
        assert (read_picture("back/in.avif").alpha == back).all()


def test_what_the_codec_cannot_hold_stays_exact_unless_it_is_named(semai, cat):
    frames = [Image.fromarray(cat[:9, :9]), Image.fromarray(cat[90:99, :9])]
    frames[0].save("moving.gif", save_all=True, append_images=frames[1:])
    frames[0].save("camera.dng", "TIFF")
    Image.fromarray(cat[:9, :9, 0].astype(np.uint16) * 99).save("deep.png")
    Path("cut.png").write_bytes(Path("cat.png").read_bytes()[:500])
    names = ["moving.gif", "camera.dng", "deep.png", "cut.png", "data.bin"]
    assert semai(f"store {' '.join(names)} --rate 0.25 --out pool.fasta").count("kept exact") == 4
    semai("retrieve pool.fasta --out back")
    for name in names:
        assert Path("back", name).read_bytes() == Path(name).read_bytes()
        assert name in semai(f"store {name} --out other.fasta --codec layered", 1)


def test_a_restorer_that_does_harm_is_switched_off(semai, cat, monkeypatch):
    noise = np.random.default_rng(0).normal(0, 5, cat.shape).astype(np.float32)
    monkeypatch.setattr(restorer.shipped()[0], "change", lambda *_: noise)
    semai("store cat.png --out pool.fasta --rate 0.25")
    semai("retrieve pool.fasta --out back --avif")
    np.testing.assert_array_equal(read_rgb("back/cat.png"), read_rgb("back/cat.avif"))


def test_a_pool_opens_without_the_restorer_that_wrote_it(semai, monkeypatch):
    semai("store cat.png --out pool.fasta --rate 0.25")
    monkeypatch.setattr(restorer, "shipped", lambda: (None, b"next"))
    assert "without its restoring network" in semai("retrieve pool.fasta --out back --avif")
    np.testing.assert_array_equal(read_rgb("back/cat.png"), read_rgb("back/cat.avif"))


def test_the_golden_pool_opens(semai, cat, wide_profile):
    semai(f"retrieve {GOLDEN} --out back")
    back = read_picture("back/golden.png")
    assert back.taken == datetime(2001, 2, 3, 4, 5, 6)
    assert back.profile[128:] == wide_profile[128:]
    alpha = np.tile(np.linspace(-100, 400, 64).clip(0, 255).astype(np.uint8), (48, 1))
    assert np.abs(back.alpha.astype(int) - alpha).max() < 12
    assert psnr(cat[100:148, 150:214], back.colour, alpha > 0) > 34


def test_the_golden_pools_preview_opens(cat, wide_profile):
    inserts = (trim(batch, DEFAULT).inserts for batch in read_batches(GOLDEN))
    (entry,) = decode(inserts).pools[0].entries
    preview = layered.from_bytes(layered.Preview, entry.parts[0].data)
    back = layered.decode_preview(layered.read_facts(entry.settings), preview)
    shown = Picture(cat[100:148, 170:214], profile=wide_profile).rgb()
    assert psnr(shown, back.colour[:, 20:]) == pytest.approx(17.7, abs=0.5)  # From 8x8 pixels.
    assert back.alpha[:, 0].max() < 64 and back.alpha[:, -1].min() > 192


def test_the_golden_pool_of_a_49_megapixel_photo_opens(semai, monkeypatch):
    monkeypatch.setattr(restorer, "shipped", lambda: (None, b"next"))  # It takes a minute here.
    semai(f"retrieve {GOLDEN.with_name('golden_large.fasta')} --out back")
    back = read_picture("back/gradient.png").colour
    assert back.shape == (6048, 8064, 1)
    gradient = np.tile(np.linspace(0, 255, 8064).astype(np.uint8)[:, None], (63, 1, 1))
    assert psnr(gradient, back[::96]) > 40


def test_a_pillow_without_av1_is_named_as_the_cause(semai, monkeypatch):
    monkeypatch.setattr(AvifImagePlugin, "get_codec_version", lambda codec: None)
    assert "this Pillow has no AVIF encoder" in semai(
        "store cat.png --out pool.fasta --rate 0.25", 1
    )
    monkeypatch.setattr(AvifImagePlugin, "SUPPORTED", False)
    assert "this Pillow has no AVIF decoder" in semai(f"retrieve {GOLDEN} --out back", 1)
    Image.new("L", (8, 8)).save("grey.avif")
    monkeypatch.setattr(features, "check", lambda feature: False)
    assert "this Pillow was built without" in semai("store grey.avif --out p --codec layered", 1)


def test_a_pool_of_a_shipped_codec_opens_with_no_decoder_given(semai, cat):
    semai(f"retrieve {GOLDEN.with_name('golden_learned.fasta')} --out back")
    assert psnr(cat[100:164, 150:214], read_rgb("back/tile.png")) == pytest.approx(26.86, abs=0.02)


def test_every_decoder_that_ships_is_known_by_its_hash():
    assert learned.Model("semai").hash in learned.SHIPPED
    assert [learned.Model(folder).hash for folder in learned.SHIPPED.values()] == [*learned.SHIPPED]


def test_the_golden_decoder_opens_its_pool(semai, cat):
    (decoder,) = GOLDEN.parent.glob("golden_learned.decoder-*")
    assert decoder.name.endswith(learned.Model(decoder).hash.hex())
    semai(f"retrieve {GOLDEN.with_name('golden_learned.fasta')} --out back --codec {decoder}")
    assert psnr(cat[100:164, 150:214], read_rgb("back/tile.png")) == pytest.approx(26.86, abs=0.02)


@pytest.mark.parametrize(
    ("settings", "detail", "cause"),
    [
        (layered.Facts(30_000, 30_000), b"\x90", "over the limit"),
        (layered.Facts(8, 8, 2**60), b"\x90", "impossible date"),
        (layered.Facts(8, 8), b"\x91\x01", "does not know"),
        (layered.Facts(8, 8), b"\x90", "not one still frame"),
    ],
)
def test_a_malformed_entry_gets_one_line(semai, settings, detail, cause):
    entry = Entry("a.png", "layered", layered.to_bytes(settings), [Part(b""), Part(detail)])
    order_format("pool.fasta").write([encode([entry])], Path("pool.fasta"))
    assert cause in semai("retrieve pool.fasta --out back", 1)


def test_keeping_less_costs_less_and_the_background_stays_out(semai, cat, disc):
    reports = {
        keep: semai(f"store cat.png --out {keep}.fa --keep {keep} --mask mask.png --psnr 36 --json")
        for keep in ("all", "focus", "subject")
    }
    sizes = [report["nucleotides"] for report in reports.values()]
    assert sizes == sorted(sizes, reverse=True)
    assert all(reports[keep]["photos"][0]["subject_psnr"] >= 36 for keep in ("focus", "subject"))
    semai("retrieve subject.fa --out back")
    back = read_picture("back/cat.png")
    assert ((back.alpha > 0) == disc).all() and not back.colour[~disc].any()

    Image.fromarray(np.where(disc[..., None], cat, 255 - cat)).save("cat.png")
    semai("store cat.png --out again.fa --keep subject --mask mask.png --psnr 36")
    assert Path("again.fa").read_text() == Path("subject.fa").read_text()


def test_a_picture_with_no_clear_subject_is_kept_whole(semai, cat, monkeypatch):
    monkeypatch.setattr(semantic.SubjectFinder, "load", lambda: lambda pixels: None)
    assert "kept whole" in semai("store cat.png --out pool.fasta --keep subject")
    semai("retrieve pool.fasta --out back")
    assert psnr(cat, read_rgb("back/cat.png")) > 30


@pytest.mark.parametrize(
    ("options", "code", "cause"),
    [
        ("--rate 0.2 --psnr 30", 2, "not both"),
        ("--rate nan", 2, "above 0"),
        ("--codec raw --keep subject", 2, "takes no --keep"),
        ("--codec jpeg", 2, "no codec 'jpeg'"),
        ("--rate 0.25 --preview cat.png --force", 1, "also an input"),
        ("--preview seen.jpg", 2, "ends in .png"),
        ("--keep subject --mask small.png", 1, "save it at the picture's size"),
        ("--keep subject --mask black.png", 1, "marks no subject"),
    ],
)
def test_bad_options_leave_nothing_behind(semai, options, code, cause):
    Image.new("L", (9, 9), 255).save("small.png")
    Image.new("L", (451, 300)).save("black.png")
    before = set(Path().iterdir())
    assert cause in semai(f"store cat.png --out pool.fasta {options}", code)
    assert set(Path().iterdir()) == before


def test_a_trained_codec_is_frozen_beside_its_pool(semai, cat, trained_codec):
    shutil.copytree(trained_codec, "run")
    report = semai("store cat.png --out pool.fasta --codec run --json")
    codec = semai_jax.restore("run")
    expected = codec.decompress(codec.compress(cat), 300, 451)

    about = next(Path("run").glob("checkpoints/*/about/metadata"))
    changed = json.loads(about.read_text())
    changed["config"]["codec"]["strides"] = [4, 2, 1]
    about.write_text(json.dumps(changed))
    for option in ("", "--codec run"):
        assert "needs the decoder" in semai(f"retrieve pool.fasta --out back {option}", 1)
    semai(f"retrieve pool.fasta --out back --codec {report['decoder']}")
    np.testing.assert_array_equal(read_rgb("back/cat.png"), expected)
    assert report["psnr"] == psnr(cat, expected)


def test_awkward_files_come_back(semai, shared):
    paths = [path for path in (shared / "awkward").iterdir() if read_header(path).pixels < 200_000]
    semai_jax.store(paths, "pool.fasta", rate=4)
    semai("retrieve pool.fasta --out back")
    assert len(list(Path("back").iterdir())) == len(paths) > 10
    for path in paths:
        assert psnr(read_rgb(path), read_rgb(next(Path("back").glob(f"{path.stem}.*")))) > 28, path


def test_masks_in_a_folder_are_never_guessed(semai, cat, disc):
    for folder in ("a", "b", "masks"):
        Path(folder).mkdir()
        shutil.copy("mask.png" if folder == "masks" else "cat.png", f"{folder}/CAT.png")
    options = "--out pool.fasta --keep subject --mask masks --psnr 25"
    assert "give each its own name" in semai(f"store a b {options}", 1)
    assert semai(f"store cat.png {options} --json")["photos"][0]["subject_share"] == disc.mean()
    assert "write elsewhere" in semai(f"store cat.png {options} --preview masks/CAT.png --force", 1)


def test_a_background_that_cannot_be_left_out_is_not_stored(semai):
    Path("phone.HEIC").write_bytes(b"not ours to read")
    assert "cannot leave out" in semai("store phone.HEIC --out pool.fasta --keep subject", 1)


def test_no_photo_comes_back_under_anothers_name(semai, cat):
    sides = {"x.jpg": 100, "x.png": 101, "x.tif": 102, "y.tif": 103}
    for name, side in sides.items():
        Image.fromarray(cat[:side, :side]).save(name, quality=100)
    said = semai(f"store {' '.join(sides)} --psnr 28 --out pool.fasta")
    assert "x.jpg (returns as x.jpg.png)" in said and "Worst: " in said
    for name, side in zip(
        ["x.jpg.png", "x.png", "x.tif.png", "y.png"], sides.values(), strict=True
    ):
        semai(f"retrieve pool.fasta --out back --only {name}")
        assert Image.open(f"back/{name}").width == side


def test_a_psnr_that_no_lossy_copy_reaches_keeps_the_picture_exact(semai, cat):
    Image.fromarray(cat[:60, :60]).save("small.png")
    assert "kept exact" in semai("store small.png --psnr 70 --out pool.fasta --preview seen.png")
    assert "lossy" not in semai("retrieve pool.fasta --out back")
    assert Path("back/small.png").read_bytes() == Path("small.png").read_bytes()
    np.testing.assert_array_equal(read_rgb("seen.png"), cat[:60, :60])


def test_costly_transparency_does_not_lift_a_rate_in_silence(semai, cat):
    dither = np.random.default_rng(0).integers(0, 2, cat.shape[:2], np.uint8) * 255
    Image.fromarray(np.dstack([cat, dither])).save("dithered.png")
    assert "the minimum is" in semai("store dithered.png --out pool.fasta --rate 0.25", 2)
    said = semai("store dithered.png --out pool.fasta --codec layered")
    assert "dithered.png cannot meet a rate of 0.25" in said
