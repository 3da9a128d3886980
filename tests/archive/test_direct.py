"""Direct pictures, through `store`, raw reads and `retrieve`."""

import random
import re

import numpy as np
import pytest
from PIL import Image

import semai_jax
from semai_jax.errors import InputError
from semai_jax.images.io import read_rgb
from semai_jax.images.quality import psnr
from semai_jax.pool.primers import on_other_strand

SIZE = 120, 190  # The tiles of the golden pool, so that nothing compiles twice.


def oligos_of(path):
    return [line for line in path.read_text().split() if line[0] != ">"]


def write_reads(path, oligos, error_rate, copies=1):
    """An equal mix of the three errors, on either strand."""
    draw, lines = random.Random(0), []
    for oligo in oligos * copies:
        read = "".join(
            draw.choice(["", draw.choice("ACGT".replace(base, "")), draw.choice("ACGT") + base])
            if draw.random() < error_rate
            else base
            for base in oligo
        )
        lines.append(f"@read\n{draw.choice([read, on_other_strand(read)])}\n+\n{'5' * len(read)}\n")
    draw.shuffle(lines)
    path.write_text("".join(lines))
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory, photograph):
    folder = tmp_path_factory.mktemp("direct")
    half_flat = photograph[100 : 100 + SIZE[0], 100 : 100 + SIZE[1]].copy()
    half_flat[:, :64] = 90
    Image.fromarray(half_flat).save(folder / "a.png")
    Image.fromarray(photograph[: SIZE[0], 250 : 250 + SIZE[1]]).save(folder / "b.png")
    (folder / "notes.txt").write_bytes(random.Random(0).randbytes(900))
    return folder


@pytest.fixture(scope="module")
def stored(folder):
    files = [folder / name for name in ("a.png", "b.png", "notes.txt")]
    return semai_jax.store(files, folder / "pool.fasta", codec="direct", rate=0.6)


def scores(report, folder):
    pictures = [file for file in report.files if file.codec == "direct"]
    assert [file.status for file in pictures] == ["approximate"] * 2
    real = [psnr(read_rgb(folder / file.name), read_rgb(file.paths[0])) for file in pictures]
    return np.array(real), np.array([file.expected_psnr for file in pictures])


def test_the_order_meets_the_constraints_and_the_rate(stored):
    oligos = oligos_of(stored.out)
    assert len(oligos) == stored.oligos
    assert 0.58 < stored.rate <= 0.6
    assert not any(re.search(r"(.)\1{3}", oligo) for oligo in oligos)
    assert all(0.45 <= len(re.findall("[GC]", oligo)) / 280 <= 0.55 for oligo in oligos)
    inspected = semai_jax.inspect(stored.out)
    assert inspected.faults == []
    assert inspected.constraints.primer_distance > 5
    assert inspected.groups[0].oligos == len(oligos)


def test_good_reads_give_what_store_promised_and_the_exact_file(stored, folder, tmp_path):
    reads = write_reads(tmp_path / "reads.fastq", oligos_of(stored.out), 0.01, copies=6)
    report = semai_jax.retrieve(reads, tmp_path / "back")
    real, expected = scores(report, folder)
    assert report.complete
    assert (tmp_path / "back/notes.txt").read_bytes() == (folder / "notes.txt").read_bytes()
    assert real == pytest.approx([photo.psnr for photo in stored.photos], abs=0.05)
    assert real == pytest.approx(expected, abs=0.3)
    assert real.min() > 27
    assert "APPROXIMATE" in Image.open(tmp_path / "back/a.png").info["Comment"]


@pytest.mark.parametrize(("lost", "error_rate", "copies"), [(0.6, 0.01, 4), (0, 0.04, 1)])
def test_damage_fades_the_pictures_and_is_reported(
    stored, folder, tmp_path, lost, error_rate, copies
):
    draw = random.Random(0)
    left = [oligo for oligo in oligos_of(stored.out) if draw.random() >= lost]
    reads = write_reads(tmp_path / "reads.fastq", left, error_rate, copies)
    real, expected = scores(semai_jax.retrieve(reads, tmp_path / "back", only="*.png"), folder)
    assert np.all(real > 19)
    assert np.all(expected < [photo.psnr - 3 for photo in stored.photos])
    assert real == pytest.approx(expected, abs=3)


def test_a_pool_of_pictures_alone_has_no_margin(folder, tmp_path):
    stored = semai_jax.store(folder / "b.png", tmp_path / "pool.fasta", codec="direct", rate=0.6)
    report = semai_jax.retrieve(stored.out, list=True)
    assert report.pools[0].margin is None and "Margin" not in str(report)


def test_a_description_alone_gives_no_picture(stored, tmp_path):
    oligos = oligos_of(stored.out)
    head = [oligo for oligo in oligos if oligos.count(oligo) > 1]
    report = semai_jax.retrieve(write_reads(tmp_path / "reads.fastq", head, 0), tmp_path / "back")
    assert [file.status for file in report.files if file.codec == "direct"] == ["missing"] * 2
    assert not report.complete


def test_plan_and_check_say_what_they_cannot_do(stored, tmp_path):
    with pytest.raises(InputError, match="no least coverage"):
        semai_jax.plan(stored.out)
    with pytest.raises(InputError, match="give the order as --design"):
        semai_jax.check(write_reads(tmp_path / "reads.fastq", oligos_of(stored.out), 0))


def test_the_background_gets_no_strands(folder, tmp_path):
    mask = np.zeros(SIZE, np.uint8)
    mask[70:, 130:] = 255
    Image.fromarray(mask).save(tmp_path / "mask.png")
    options = {"keep": "subject", "mask": tmp_path / "mask.png", "preview": tmp_path / "seen.png"}
    out = tmp_path / "pool.fasta"
    report = semai_jax.store(folder / "b.png", out, codec="direct", rate=0.6, **options)
    assert report.oligos == 20 + int(0.6 * 64 * 64 / 240)
    assert report.photos[0].subject_psnr > 26
    assert not read_rgb(tmp_path / "seen.png")[:64].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate": 0.05}, r"too low .* needs 0\.2527"),
        ({"oligos": 10}, "need 24 oligos"),
        ({"psnr": 30}, "not --psnr"),
        ({"oligo_length": 100}, "at least 120 nt"),
    ],
)
def test_what_cannot_be_done_is_refused(folder, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        semai_jax.store(folder / "b.png", tmp_path / "pool.fasta", codec="direct", **options)
    assert not list(tmp_path.iterdir())
