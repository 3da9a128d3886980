"""`store` with no loss allowed, and the options that shape an order."""

import csv
import io
import random
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

import semai_jax
from semai_jax.archive.patterns import Pattern
from semai_jax.codecs.photo import layered_encoder
from semai_jax.images.io import read_rgb
from semai_jax.images.quality import psnr
from semai_jax.pool.primers import PAIRS


@pytest.fixture(autouse=True)
def quick_encoder(monkeypatch):
    monkeypatch.setattr(layered_encoder, "_SPEEDS", {np.inf: 9})


@pytest.fixture
def album(folder, photograph):
    Path("album/scans").mkdir(parents=True)
    Image.fromarray(photograph).save("album/cat.jpg", quality=95)
    Image.fromarray(photograph[:120, :160]).save("album/scans/Ledger.PNG")
    Path("album/notes.txt").write_text("".join(f"Photo {n} of the cat.\n" for n in range(300)))
    Path("album/scans/empty").touch()
    return files_in("album")


def files_in(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def oligos_in(order):
    return Path(order).read_text().split()[1::2]


def lose(order, share):
    oligos = oligos_in(order)
    left = random.Random(0).sample(oligos, round(len(oligos) * (1 - share)))
    Path("left.txt").write_text("\n".join(left))


def test_by_default_every_file_returns_bit_for_bit(semai, album):
    text = semai("store album --out pool.fasta")
    assert (
        "bit for bit" in text and "--rate 0.25" in text and "reverse GCTTGTGGATTGACACCAAC" in text
    )
    report = semai("retrieve pool.fasta --out back --json")
    assert files_in("back/album") == album
    assert not any(file["lossy"] for file in report["files"])


def test_every_awkward_file_returns_bit_for_bit(semai, shared):
    semai(f"store {shared}/awkward {shared}/cases/pictures --out pool.fasta")
    semai("retrieve pool.fasta --out back")
    assert files_in("back/awkward") == files_in(shared / "awkward")
    assert files_in("back/pictures") == files_in(shared / "cases/pictures")


def test_documents_cost_no_more_than_their_tar_xz_and_a_copy_is_free(semai):
    source = Path(semai_jax.__file__).with_name("training")
    options = {"exclude": "__pycache__", "force": True}
    with tarfile.open("source.tar.xz", "w:xz") as archive:
        for path in sorted(source.glob("*.py")):
            archive.add(path, f"training/{path.name}")
    ours = semai_jax.store(source, "pool.fasta", **options)
    assert ours.oligos < semai_jax.store("source.tar.xz", "tar.fasta", codec="raw").oligos
    assert ours.lossy_oligos is None

    Path("copy.bin").write_bytes(Path("data.bin").read_bytes())
    one = semai_jax.store("data.bin", "one.fasta")
    assert one.oligos == semai_jax.store("data.bin", "raw.fasta", codec="raw").oligos
    assert semai_jax.store(["data.bin", "copy.bin"], "two.fasta").oligos < 1.05 * one.oligos


def test_an_exact_jpeg_is_cheaper_than_raw_and_its_preview_outlives_it(semai, photograph):
    Image.fromarray(photograph).resize((1200, 800)).save("cat.jpg", quality=95)
    report = semai_jax.store("cat.jpg", "pool.fasta")
    assert report.oligos < 0.88 * semai_jax.store("cat.jpg", "raw.fasta", codec="raw").oligos
    # In a file that is no picture, the same JPEG gets no preview.
    Path("cat.pdf").write_bytes(b"%" + Path("cat.jpg").read_bytes())
    assert report.oligos <= 1.02 * semai_jax.store("cat.pdf", "bare.fasta").oligos

    lose("pool.fasta", 0.35)
    (file,) = semai("retrieve left.txt --out back --json", code=3)["files"]
    assert (file["status"], file["paths"]) == ("partial", ["back/cat.jpg.preview.png"])
    assert psnr(read_rgb("cat.jpg"), read_rgb("back/cat.jpg.preview.png")) > 25
    assert b"PREVIEW" in Path("back/cat.jpg.preview.png").read_bytes()
    assert "preview only" in semai("retrieve left.txt --list", code=3)
    assert "needs" in semai("retrieve left.txt --out -", code=1)


def test_exact_exempts_files_and_retrieve_names_the_lossy_ones(semai, album):
    text = semai("store album --rate 0.25 --exact *.png --exact *.gif --out pool.fasta")
    assert "--exact *.gif matches no file" in text and "returns as album/cat.png" in text
    assert "a lossy copy of album/cat.jpg" in semai("retrieve pool.fasta --out back")
    back = files_in("back/album")
    assert back.pop("cat.png") and album.pop("cat.jpg") and back == album


def test_exclude_only_and_list(semai, album):
    note = "--note=Zoë's"
    semai(f"store album data.bin --exclude ./album/*.jpg --exclude DATA.* {note} --out pool.fasta")
    before = set(Path().iterdir())
    report = semai("retrieve pool.fasta --list --json")
    assert {f["name"]: f["size"] for f in report["files"]} == {
        f"album/{name}": len(data) for name, data in album.items() if name != "cat.jpg"
    }
    assert list(report["notes"].values()) == ["Zoë's"] and set(Path().iterdir()) == before
    semai("retrieve pool.fasta --only scans/ --out folder")
    assert set(files_in("folder")) == {"album/scans/Ledger.PNG", "album/scans/empty"}
    semai("retrieve pool.fasta --only *.TXT --out glob")
    assert files_in("glob") == {"album/notes.txt": album["notes.txt"]}


@pytest.mark.parametrize(
    ("pattern", "picked"),
    [
        ("a.png", [0, 2]),
        ("x/a.png", [0]),
        ("y", [1, 2]),
        ("x/**/a.png", [0, 2]),
        ("b[1].txt", [1]),
        ("./x/y/", [1, 2]),
        ("café*", [3]),
        ("a", []),
        ("x*.png", []),
        ("x/*.png", [0]),
        ("./a.png", []),
        ("**/y/*", [1, 2]),
    ],
)
def test_patterns(pattern, picked):
    names = ["x/a.png", "x/y/b[1].txt", "x/y/A.PNG", "cafe\u0301.txt"]
    assert [n for n, name in enumerate(names) if Pattern(pattern).matches(name)] == picked


def test_exclude_follows_paths_as_they_are_typed_and_through_links(semai, album):
    Path("link").symlink_to("album")
    for given, pattern in [
        ("album/scans/empty album/notes.txt", "scans"),
        ("link/notes.txt link/scans", "album/scans"),
    ]:
        said = semai(f"store {given} --exclude {pattern} --out pool.fasta --force")
        assert "--exclude leaves out: " in said and "notes.txt" in said and "empty" not in said


def test_retrieve_never_replaces_reads_that_came_in_a_folder(semai):
    Path("run").mkdir()
    Path("run/reads.fasta").write_text("an earlier file")
    semai("store run --out run.fasta")
    Path("run.fasta").replace("run/reads.fasta")
    assert "also an input" in semai("retrieve run --out . --force", code=1)


def test_a_picture_is_known_by_its_content_where_loss_is_allowed(semai, photograph):
    Image.fromarray(photograph[:9, :9]).save("camera.pef", "TIFF")
    assert "metadata and all" in semai("store camera.pef --rate 1 --out pool.fasta")
    assert "cannot leave out" in semai("store camera.pef --keep subject --out other.fasta", code=1)


def test_a_place_in_a_gif_or_a_windows_comment_is_not_kept_by_going_exact(semai):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 2, (64, 64), np.uint8) * 255)
    noise.save("a.gif", comment=b"<x:xmpmeta><photoshop:City>Oslo</photoshop:City></x:xmpmeta>")
    exif = Image.Exif()
    exif[ExifTags.Base.XPComment] = "59.91387, 10.75225".encode("utf-16-le")
    noise.save("b.png", exif=exif)
    noise.save("c.gif")
    files = semai("store a.gif b.png c.gif --psnr 36 --out pool.fasta --json")["files"]
    assert {file["name"] for file in files if file["lossy"]} == {"a.gif", "b.png"}


def test_groups_of_one_name_return_apart(semai):
    for year in ("2020", "2021"):
        Path(year, "photos").mkdir(parents=True)
        Path(year, "photos/a.txt").write_text(year)
    semai("store 2020/photos 2021/photos --separate --out order.fasta")
    semai("retrieve order.fasta --only photos-2 --out back")
    assert files_in("back") == {"photos-2/photos/a.txt": b"2021"}


@pytest.mark.parametrize("allowance", ["--psnr 30", "--rate 0.25"])
def test_a_small_group_of_pictures_gets_enough_of_a_tier(semai, photograph, allowance):
    Image.fromarray(photograph[:200, :200]).save("large.png")
    Image.fromarray(photograph[100:140, 150:190]).save("icon.png")
    line = f"store large.png icon.png --separate {allowance} --oligos 100 --out order.fasta --json"
    assert semai(line)["oligos"] == 100


def test_spare_oligos_become_parity(semai):
    least = semai_jax.store("data.bin", "least.fasta").oligos
    assert f"need {least} oligos" in semai(f"store data.bin --oligos {least - 1} --out a.fasta", 1)
    report = semai("store data.bin --oligos 1000 --out pool.fasta --json")
    assert len(set(oligos_in("pool.fasta"))) == 1000 and report["files"][0]["loss"] > 0.8
    lose("pool.fasta", report["files"][0]["loss"])
    semai("retrieve left.txt --out back")
    assert files_in("back") == {"data.bin": Path("data.bin").read_bytes()}


@pytest.mark.parametrize("allowance", ["--rate 0.05", "--psnr 25"])
def test_spare_oligos_become_quality_if_loss_is_allowed(semai, photograph, allowance):
    Image.fromarray(photograph[:200, :300]).save("cat.png")
    small, large = (
        semai(f"store cat.png {allowance} --oligos {count} --out {count}.fasta --json")
        for count in (60, 200)
    )
    assert (small["oligos"], large["oligos"]) == (60, 200)
    assert large["worst_psnr"] > small["worst_psnr"] + 3


def test_previews_give_way_to_the_files_in_a_tight_tier(semai, album):
    message = semai("store album --oligos 10 --out pool.fasta", code=1)
    needed = int(message.partition("need ")[2].split()[0].replace(",", ""))
    assert semai(f"store album --oligos {needed} --out pool.fasta --json")["oligos"] == needed


def test_a_vendors_limit_is_held(semai):
    assert semai("store data.bin --vendor agilent --out a.zip --json")["oligo_length"] == 230
    assert "230" in semai("store data.bin --vendor agilent --oligo-length 280 --out b.zip", code=2)
    assert ".xlsx" in semai("store data.bin --out order.xlsx", code=2)
    assert not Path("order.xlsx").exists()


def test_separate_pools_get_their_own_primers_and_a_table(semai):
    Path("=1+1").write_text("a formula")
    line = "store data.bin =1+1 --separate --first-pair 3 --oligos 400 --out order.fasta --json"
    groups = semai(line)["groups"]
    assert [(g["name"], g["primers"]) for g in groups] == [
        ("data.bin", str(PAIRS[2])),
        ("=1+1", str(PAIRS[3])),
    ]
    oligos = oligos_in("order.fasta")
    assert [sum(o.startswith(p.left) for o in oligos) for p in PAIRS[2:4]] == [
        group["oligos"] for group in groups
    ]
    assert len(oligos) == 400
    rows = list(csv.DictReader(io.StringIO(Path("order.primers.csv").read_text("utf-8-sig"))))
    assert [(row["group"], row["forward"], row["reverse"]) for row in rows] == [
        ("data.bin", *PAIRS[2].as_ordered),
        ("'=1+1", *PAIRS[3].as_ordered),
    ]
    semai("retrieve order.fasta --out back")
    assert set(files_in("back")) == {"data.bin", "=1+1"}


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("store data.bin --out p.fasta --oligos 0", 2, "--oligos must be"),
        ("store data.bin --out p.fasta --exclude *", 1, "leaves nothing"),
        ("store data.bin --out p.fasta --note " + "x" * 4001, 2, "at most 4,000"),
        ("store data.bin --out p.fasta --first-pair 2", 2, "goes with --separate"),
        ("store data.bin --out p.fasta --separate --first-pair 97", 2, "1 to 96"),
        ("store data.bin --out p.fasta --separate --primers A,C", 2, "no --primers"),
        ("store data.bin --out p.fasta --mask data.bin", 2, "--keep"),
        ("retrieve data.bin", 2, "--list"),
        ("simulate data.bin --out reads.bam", 2, "not as .bam"),
    ],
    ids=range(9),
)
def test_bad_options_get_one_line_and_leave_nothing(semai, line, code, cause):
    assert cause in semai(line, code)
    assert [path.name for path in Path().iterdir()] == ["data.bin"]
