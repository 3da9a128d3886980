"""The quality that a picture should have, given how much of its strands the reads gave.

A reader has no original to compare with. So the writer measures a few kinds of damage, the pool
carries the results, and the reader interpolates.
"""

from collections.abc import Sequence

import numpy as np

# The shares of the coarse strands and of the others that are lost, in each measurement.
TRIALS = ((0.0, 0.0), (0.3, 0.3), (0.6, 0.6), (0.85, 0.85), (1.0, 1.0), (0.0, 1.0))
_STEPS_PER_DB = 4


def to_bytes(psnrs: Sequence[float]) -> bytes:
    return bytes(min(round(_STEPS_PER_DB * psnr), 255) for psnr in psnrs)


def expected_psnr(forecast: bytes, coarse_lost: float, detail_lost: float) -> float:
    """In dB. A share lost is 1 less the mean trust in those symbols."""
    *errors, without_detail = 10 ** (np.frombuffer(forecast, np.uint8) / (-10.0 * _STEPS_PER_DB))
    error = np.interp(coarse_lost, [lost for lost, _ in TRIALS[:-1]], errors)
    error += (detail_lost - coarse_lost) * (without_detail - errors[0])
    return float(-10 * np.log10(max(error, errors[0])))
