"""A sequencing run's profile as the settings of a training channel."""

import dataclasses
import logging
from typing import Any

from semai_jax.dna.channel import ErrorMix
from semai_jax.files import PathLike
from semai_jax.training.config import Settings
lazy from semai_jax.pool.simulation.profiles import load_profile

logger = logging.getLogger(__name__)


def channel_values(profile: PathLike) -> dict[str, Any]:
    """The channel's settings for a profile's name, or for a file from `semai check --json`."""
    run = load_profile(profile)
    if run.decay or run.ragged:
        logger.warning("the codec's channel leaves out the broken strands of %s", profile)
    rates = {name: getattr(run, name) for name in ("error_rate", "bursts")}
    counts = {name: getattr(run, name) for name in ("coverage", "spread", "dropout")}
    values = ErrorMix(*run.mix)._asdict() | rates | counts
    return {name: float(value) for name, value in values.items()}


def with_profile[Channel: Settings](channel: Channel) -> Channel:
    """Fills each setting that is still at its default from the channel's `profile`, if it has one.

    The result names no profile. So a checkpoint holds the numbers, and never needs the file.
    """
    profile = getattr(channel, "profile", "")
    if not profile:
        return channel
    defaults = {field.name: field.default for field in dataclasses.fields(channel)}
    changed = {name for name, default in defaults.items() if getattr(channel, name) != default}
    if changed & set(ErrorMix._fields):  # The shares mean something only together.
        changed |= set(ErrorMix._fields)
    values = channel_values(profile)
    taken = {name: values[name] for name in values.keys() & defaults.keys() - changed}
    return dataclasses.replace(channel, **taken | {"profile": ""})
