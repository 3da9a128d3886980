"""TensorBoard's event files."""

import contextlib
import logging
import struct
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from semai_jax.images.io import Pixels
from semai_jax.runtime import hidden

with hidden("torch"):  # tensorboardX would take seconds to import it, for one type annotation.
    from tensorboardX import summary
    from tensorboardX.event_file_writer import EventsWriter
    from tensorboardX.proto.event_pb2 import Event, SessionLog

logger = logging.getLogger(__name__)


class Events:
    """Writes on the caller's thread, since tensorboardX's own thread hangs on a full disk."""

    def __init__(self, folder: Path, start: int) -> None:
        self._file: EventsWriter | None = EventsWriter(str(folder / "events"))
        # Together these hide what a killed run logged after its last checkpoint.
        self._write(start + 1, file_version="brain.Event:2")
        self._write(start + 1, session_log=SessionLog(status=SessionLog.START))

    def scalar(self, step: int, name: str, value: float) -> None:
        self._write(step, summary=summary.scalar(name, value))

    def picture(self, step: int, name: str, pixels: Pixels) -> None:
        self._write(step, summary=summary.image(name, pixels, dataformats="HWC"))

    def close(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):  # `_write` has said so.
                self._file.close()
        self._file = None

    def _write(self, step: int, **content: Any) -> None:
        if self._file:
            try:
                self._file.write_event(Event(wall_time=time.time(), step=step, **content))
                self._file.flush()
            except OSError as error:
                logger.warning("TensorBoard's log stops here: %s", error.strerror)
                self.close()


def read_scalars(folder: Path, name: str) -> dict[int, float]:
    """One scalar's value at each logged step, over all the times that a run was resumed."""
    values: dict[int, float] = {}
    for file in sorted(folder.glob("events.out.tfevents.*")):
        for event in _events(file.read_bytes()):
            if event.HasField("session_log"):
                values = {step: value for step, value in values.items() if step < event.step}
            for logged in event.summary.value:
                if logged.tag == name:
                    values[event.step] = logged.simple_value
    return values


def _events(data: bytes) -> Iterator[Any]:
    """A record is a length, a check, the event and a check. A kill may cut the last one short."""
    start = 12
    while start <= len(data):
        end = start + struct.unpack_from("<Q", data, start - 12)[0]
        if end <= len(data):
            yield Event.FromString(data[start:end])
        start = end + 16
