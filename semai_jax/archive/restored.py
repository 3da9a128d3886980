"""What a codec hands back to `retrieve`."""

from typing import NamedTuple


class Restored(NamedTuple):
    """One file to write, made from the parts of an entry that came back."""

    name: str  # As the pool has it. `retrieve` makes it safe.
    data: bytes
    note: str = ""  # For the user, such as what the file lacks.
    whole: bool = True  # False for a stand-in, such as a preview.
