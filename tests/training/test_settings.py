"""Configs as Python objects, and what `train.weight_decay` means."""

import copy
import dataclasses
import importlib
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from semai_jax.errors import UsageError
from semai_jax.training.config import TrainSettings
from semai_jax.training.optimizer import Loss, Optimizer

CONFIGS = sorted(file.stem for file in Path(__file__).parents[2].glob("configs/[a-z]*.py"))


@pytest.mark.parametrize("name", CONFIGS)
def test_a_mistyped_setting_is_an_error_in_every_section(name):
    config = importlib.import_module(f"semai_jax.configs.{name}").get_config()
    sections = list(filter(dataclasses.is_dataclass, vars(config).values()))
    assert len(sections) >= 3
    for section in (config, *sections):
        with pytest.raises(UsageError, match="has no setting lr"):
            section.lr = 1e-5
    with pytest.raises(UsageError, match="did you mean steps"):
        config.train.step = 5


@pytest.mark.parametrize("kind", ["adam", "muon"])
def test_weight_decay_shrinks_the_kernels_of_convolutions_alone(kind):
    train = TrainSettings(learning_rate=0.1, schedule="step", optimizer=kind, weight_decay=0.5)
    shapes = {"conv": {"kernel": (3, 3, 2, 2), "bias": (2,)}, "dense": {"kernel": (2, 2)}}
    shapes["norm"] = {"scale": (3, 1, 1, 2)}
    params = jax.tree.map(np.ones, shapes, is_leaf=lambda shape: isinstance(shape, tuple))
    optimizer = Optimizer(train)
    state, _ = optimizer.descend(optimizer.init({"params": params}), lambda _: Loss(jnp.zeros(())))
    params["conv"]["kernel"] *= 1 - 0.1 * 0.5
    jax.tree.map(np.testing.assert_allclose, state["variables"]["params"], params)


@pytest.mark.parametrize("name", CONFIGS)
def test_a_config_can_be_static_under_jit_and_then_only_its_copies_change(name):
    config = importlib.import_module(f"semai_jax.configs.{name}").get_config()
    traced = []

    def steps(config):
        traced.append(config.train.steps)
        return config.train.steps

    jitted = jax.jit(steps, static_argnums=0)
    first = jitted(config)
    with pytest.raises(UsageError, match="steps cannot change"):
        config.train.steps += 1
    longer = copy.deepcopy(config)
    longer.train.steps += 1
    assert (jitted(copy.deepcopy(config)), jitted(longer)) == (first, first + 1)
    assert traced == [first, first + 1]
