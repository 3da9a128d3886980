"""What a codec hands back to `retrieve`."""

from typing import NamedTuple


class Restored(NamedTuple):
    """What could be made of the parts of an entry that came back."""

    files: list[bytes]  # Empty if nothing could.
    note: str = ""  # For the user, such as what the files lack.
    whole: bool = True  # False for a stand-in, such as a preview.
    expected_psnr: float | None = None  # In dB, for a picture that no hash vouches for.
