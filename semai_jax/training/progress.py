"""The progress bar and TensorBoard events of a run. Only the first host writes them."""

import sys
import time
from collections.abc import Mapping
from pathlib import Path

import jax
import tensorboardX
import tqdm

from semai_jax.images.io import Pixels


class Progress:
    def __init__(self, workdir: Path, start: int, steps: int) -> None:
        first_host = jax.process_index() == 0
        # Purging hides what a killed run logged after its last checkpoint.
        self._events = tensorboardX.SummaryWriter(
            str(workdir), purge_step=start + 1, write_to_disk=first_host
        )
        self._bar = tqdm.tqdm(
            desc="training",
            initial=start,
            total=steps,
            unit="step",
            disable=not first_host,
            mininterval=0.5 if sys.stderr.isatty() else 20,
        )
        self._since = time.perf_counter()

    def scalars(self, step: int, means: Mapping[str, float], waited: float) -> None:
        """Logs the steps since the last call, which spent `waited` seconds waiting for data."""
        now = time.perf_counter()
        seconds, self._since = now - self._since, now
        steps = step - self._bar.n if not self._bar.disable else 0
        speed = {"speed/steps_per_second": steps / seconds, "speed/data_wait": waited / seconds}
        for name, value in {**{f"train/{k}": v for k, v in means.items()}, **speed}.items():
            self._events.add_scalar(name, value, step)
        self._bar.set_postfix(means, refresh=False)
        self._bar.update(steps)

    def pictures(self, step: int, pictures: Mapping[str, Pixels]) -> None:
        for name, pixels in pictures.items():
            self._events.add_image(name, pixels, step, dataformats="HWC")

    def close(self) -> None:
        self._bar.close()
        self._events.close()
