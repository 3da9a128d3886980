import itertools
import json

import numpy as np
import pytest
from PIL import Image

import semai_jax
from semai_jax.codecs.paper.direct import allocation, damage
from semai_jax.codecs.paper.direct.layout import CHANNELS, Slots
from semai_jax.codecs.paper.settings import ChannelSettings
from semai_jax.configs import direct


@pytest.mark.parametrize("payload", [64, 114, 221, 224, 310])
def test_no_symbol_has_two_slots_and_the_background_has_none(payload):
    kept = np.array([[True, False, True], [True, True, False]])
    slots = Slots(kept, payload)
    places = slots.places(np.arange(slots.count))
    uses = np.bincount(places[places >= 0], minlength=8 * 12 * CHANNELS).reshape(8, 12, CHANNELS)
    assert uses.max() == 1
    np.testing.assert_array_equal(uses[..., :14].all(-1), np.kron(kept, np.ones((4, 4))))
    np.testing.assert_array_equal(uses.any(-1), uses[..., 0])
    assert payload != 224 or uses.sum() == 4 * 16 * CHANNELS


def test_a_busy_tile_gets_the_strands_that_brute_force_gives_it():
    slots = Slots(np.ones((1, 2), bool), 224)
    busy = np.kron([[1, 1, 90, 900], [1, 1, 9, 300]], np.ones((2, 2)))
    errors = np.stack([busy / depth for depth in allocation.DEPTHS])

    def depths(chosen):
        return slots.spread(np.array(chosen), 1).sum(-1)

    chosen = allocation.choose(slots, errors, slots.coarse + 6)
    assert len(chosen) == slots.coarse + 6
    assert np.all(depths(chosen)[:, :4] == 14)

    covers = np.stack([slots.spread(np.array([slot]), 1) for slot in range(slots.count)])
    own = [slot for slot in range(slots.coarse, slots.count) if covers[slot, :, 4:].any()]
    picks = np.array(list(itertools.combinations(own, 6)))
    # One channel stands for each step, since a step's channels come together.
    steps = covers[:, ::2, ::2, np.array(allocation.DEPTHS[1:]) - 1]
    unbroken = steps[picks].sum(1).cumprod(-1).sum(-1).astype(int)
    least = (busy[::2, ::2] / np.array(allocation.DEPTHS)[unbroken]).sum((1, 2)).min()
    assert (busy / depths(chosen))[::2, ::2].sum() == pytest.approx(least)


def test_training_meets_the_channels_lost_strands_and_single_reads():
    random = np.random.default_rng(0)
    counts = random.poisson(2 * random.lognormal(-(0.8**2) / 2, 0.8, 100_000))
    counts *= random.random(len(counts)) > 0.1
    channel = ChannelSettings(0.03, 1, 0, 0, dropout=0.1, coverage=2, spread=0.8)
    only_the_channel = damage.DamageSettings(losing=0, read_once=0)
    harm = damage.draw_any(random, (64, 64, CHANNELS), only_the_channel, channel)
    lost, right = harm.trust == 0, harm.trust == 1
    assert lost.mean() == pytest.approx(np.mean(counts == 0), abs=0.02)
    assert right.mean() == pytest.approx(np.mean(counts > 1), abs=0.02)
    # Substitutions shift nothing, so a single read is wrong just where they fell.
    assert np.mean(harm.gain[~lost & ~right] < 0.5) == pytest.approx(0.03, abs=0.005)


def test_a_work_directory_is_a_codec_that_its_pool_names(tmp_path, photograph):
    for name, pixels in (("a", photograph[:64, :64]), ("b", photograph[100:164, 100:164])):
        (tmp_path / name).mkdir()
        Image.fromarray(pixels).save(tmp_path / name / "cat.png")
    config = direct.get_config()
    config.data.path, config.data.test_path = str(tmp_path / "a"), str(tmp_path / "b")
    config.data.crop_size, config.train.optimizer = 64, "adam"
    config.network.width, config.train.steps, config.train.batch_size = 16, 20, 8
    config.network.encoder_blocks = config.network.decoder_blocks = config.network.fine_blocks = 0
    config.channel.profile = "illumina"
    evaluation = semai_jax.train_and_evaluate(config, tmp_path / "run")
    trained = json.loads((tmp_path / "run/config.json").read_text())["channel"]
    assert trained["substitution"] > trained["insertion"] and trained["coverage"]
    assert evaluation.psnr > evaluation.psnr_60_lost

    stored = semai_jax.store(
        tmp_path / "b/cat.png", tmp_path / "pool.fasta", codec=tmp_path / "run"
    )
    (without,) = semai_jax.retrieve(stored.out, tmp_path / "back").files
    (file,) = semai_jax.retrieve(stored.out, tmp_path / "back", codec=stored.decoder).files
    assert without.status == "missing"
    assert stored.decoder.name[-16:] in without.note
    assert file.expected_psnr == pytest.approx(stored.photos[0].psnr, abs=0.2)
