"""`train.init_from`: which weights a new run takes, and which it is refused."""

import importlib

import jax
import numpy as np
import pytest
from etils import epath

from semai_jax.errors import InputError
from semai_jax.training import checkpoints
from semai_jax.training.config import Config, TrainSettings, as_json
from semai_jax.training.fine_tuning import Origin


def weights(value, size=2):
    return {"params": {"kernel": np.full(size, value, np.float32)}}


def gan(value, size=2):
    players = {"generator": weights(value + 1, size), "discriminator": weights(value + 2, 5)}
    state = {name: {"variables": own, "steps": np.float32(value)} for name, own in players.items()}
    return state | {"variables": weights(value, size) | {"data": {"classes": np.ones(value + 1)}}}


def test_a_gans_players_each_start_from_their_own_weights_if_there_are_any(tmp_path):
    about = {"step": 9, "config": as_json(Config("gan"))}
    checkpoints.write(epath.Path(tmp_path, "whole"), gan(10), **about)
    checkpoints.export(checkpoints.load(tmp_path / "whole"), tmp_path / "shared")
    for source, generator, discriminator in ("whole", 11, 12), ("shared", 10, 2):
        origin = Origin(Config("gan", train=TrainSettings(init_from=tmp_path / source)))
        expected = gan(0)
        expected["variables"] |= weights(10)
        expected["generator"]["variables"] = weights(generator)
        expected["discriminator"]["variables"] = weights(discriminator, 5)
        jax.tree.map(np.testing.assert_array_equal, origin.fill(gan(0)), expected)
    with pytest.raises(InputError, match=r"its params/kernel is \[2\], not \[3\]"):
        origin.fill(gan(0, size=3))


def test_weights_of_another_kind_of_model_are_refused():
    config = importlib.import_module("semai_jax.configs.restorer").get_config()
    config.train.init_from = "semai"
    with pytest.raises(InputError, match="of the kind semai, not restorer"):
        Origin(config)
