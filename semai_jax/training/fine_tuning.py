"""Starting a run from weights that were trained already: `train.init_from`."""

import logging

import jax
import numpy as np

from semai_jax.errors import InputError
from semai_jax.training import checkpoints
from semai_jax.training.config import Config, as_json, flatten
from semai_jax.training.task import State, Variables
from semai_jax.training.weights import misfit

logger = logging.getLogger(__name__)

_OF_THE_DATA = ("data", "sam")  # These collections describe a run's inputs, and are not learnt.
_NO_BEARING_ON_SHAPES = ("seed", "data.", "train.", "loss.")


class Origin:
    """The trained weights that a new run starts from. Its optimiser and schedule start afresh."""

    def __init__(self, config: Config) -> None:
        self._config, self._source = config, config.train.init_from
        folder = checkpoints.find(self._source, config.model)
        self._about, self._saved = checkpoints.read_about(folder), checkpoints.read_items(folder)

    def fill(self, fresh: State) -> State:
        """A fresh state with the trained weights in it.

        A GAN's players each have "variables" of their own. Shipped weights hold no players, so
        the generator starts from its average and the discriminator starts afresh.
        """
        trained = self._saved["variables"]
        if difference := misfit(_learnt(trained), _learnt(fresh["variables"])):
            raise InputError(
                f"train.init_from={self._source} does not fit this model: {difference}"
                + self._other_settings()
            )
        logger.info("starting from %s, at its step %d", self._source, self._about["step"])
        state = fresh | {"variables": _filled(fresh["variables"], trained)}
        for name, player in fresh.items():
            if not isinstance(player, dict) or "variables" not in player:
                continue
            own = self._saved.get(name, self._saved)["variables"]
            if misfit(_learnt(own), _learnt(player["variables"])):
                logger.info("%s has no %s that fits, so that starts afresh", self._source, name)
            else:
                state[name] = player | {"variables": _filled(player["variables"], own)}
        return state

    def _other_settings(self) -> str:
        ours = dict(flatten(as_json(self._config)))
        others = [
            f"{key}={value!r}"
            for key, value in flatten(self._about["config"])
            if value != ours.get(key) and not key.startswith(_NO_BEARING_ON_SHAPES)
        ]
        return f"; it was trained with {', '.join(others)}" if others else ""


def _learnt(variables: Variables) -> Variables:
    return {name: tree for name, tree in variables.items() if name not in _OF_THE_DATA}


def _filled(fresh: Variables, trained: Variables) -> Variables:
    learnt = _learnt(fresh)
    arrays = [
        np.asarray(array, like.dtype)
        for array, like in zip(
            jax.tree.leaves(_learnt(trained)), jax.tree.leaves(learnt), strict=True
        )
    ]
    return fresh | jax.tree.unflatten(jax.tree.structure(learnt), arrays)
