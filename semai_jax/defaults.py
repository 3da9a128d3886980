"""The defaults and bounds of `store`. They import nothing, so that `--help` can show them."""

DEFAULT_RATE = 0.25
KEEP = ("all", "focus", "subject")
DEFAULT_LOSS, MAX_LOSS = 0.1, 0.9
DEFAULT_OLIGO_LENGTH = 280
OLIGO_LENGTHS = range(100, 351)
