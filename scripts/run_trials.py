"""Runs the decoder's trials that the package ships. Run it again when the decoder changes.

python scripts/run_trials.py
"""

import json

from semai_jax.pool.planning.trial import SHIPPED, run_trial
from semai_jax.pool.simulation.profiles import PROFILES

INSERT_LENGTHS = (240, 190)  # Of the default oligos, and of Agilent's.


def main():
    rows = [
        {"profile": name, "length": length, "outcomes": run_trial(length, PROFILES[name])}
        for name in ("illumina", "nanopore")
        for length in INSERT_LENGTHS
    ]
    SHIPPED.write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")


if __name__ == "__main__":
    main()
