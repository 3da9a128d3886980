"""What a picture's file says besides its pixels: the few things to keep, and the rest."""

import contextlib
import dataclasses
import re
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from xml.etree import ElementTree

from PIL import ExifTags, Image, IptcImagePlugin

MAX_CREDIT_BYTES = 2000  # Of each, in UTF-8. It is IPTC's limit on a caption.
_MAX_XMP_BYTES = 2**22
_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_XMP_FRAME = (_RDF, "{adobe:ns:meta/}", "{http://www.w3.org/XML/1998/namespace}")
_DUBLIN_CORE = "{http://purl.org/dc/elements/1.1/}"
_LANGUAGE = _XMP_FRAME[2] + "lang"
_RAW_XMP = "Raw profile type xmp"  # ImageMagick's, in a PNG.
_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f\ud800-\udfff]")


class Credits(NamedTuple):
    artist: str = ""
    copyright: str = ""
    caption: str = ""


# Where each standard keeps the credits, in the order of their fields.
XMP_CREDITS = tuple(_DUBLIN_CORE + name for name in ("creator", "rights", "description"))
IPTC_CREDITS = (2, 80), (2, 116), (2, 120)
EXIF_CREDITS = ExifTags.Base.Artist, ExifTags.Base.Copyright, ExifTags.Base.ImageDescription
PNG_CREDITS = "Author", "Copyright", "Description"


@dataclasses.dataclass
class Metadata:
    """A file's tags, by standard."""

    exif: dict[int, Any] = dataclasses.field(default_factory=dict)  # With the camera's directory.
    gps: dict[int, Any] = dataclasses.field(default_factory=dict)
    xmp: dict[str, str] = dataclasses.field(default_factory=dict)
    iptc: dict[tuple[int, int], Any] = dataclasses.field(default_factory=dict)
    text: dict[str, str] = dataclasses.field(default_factory=dict)  # A PNG's, and comments.
    damaged: bool = False  # Whether some of them could not be read.

    @classmethod
    def of(cls, image: Image.Image) -> Metadata:
        """Of a file that is open and decoded."""
        found = cls()
        for read in (found._read_exif, found._read_text, found._read_xmp, found._read_iptc):
            try:
                read(image)
            except Exception:  # These parsers raise many kinds.
                found.damaged = True
        return found

    def taken(self) -> datetime | None:
        with contextlib.suppress(KeyError, TypeError, ValueError, OverflowError):
            # Cameras vary the separators, add a time zone, and call midnight 24:00.
            numbers = re.findall(r"\d+", self.exif[ExifTags.Base.DateTimeOriginal])
            year, month, day, hour, minute, second = map(int, numbers[:6])
            return datetime(year, month, day, hour % 24, minute) + timedelta(seconds=second)
        return None

    def whole_credits(self) -> Credits:
        """Each from the first standard that has it. Editors keep XMP the most up to date."""
        by_standard = [
            [self.xmp.get(name, "") for name in XMP_CREDITS],
            [_decoded(self.iptc.get(key)) for key in IPTC_CREDITS],
            [self.text.get(key, "") for key in PNG_CREDITS],
            [_decoded(self.exif.get(tag)) for tag in EXIF_CREDITS],
        ]
        fields = zip(*by_standard, strict=True)
        return Credits(*(next(filter(None, map(_tidied, texts)), "") for texts in fields))

    def credits(self) -> Credits:
        cut = (text.encode()[:MAX_CREDIT_BYTES] for text in self.whole_credits())
        return Credits(*(data.decode(errors="ignore") for data in cut))

    def _read_exif(self, image: Image.Image) -> None:
        exif = image.getexif()
        self.exif = dict(exif)
        self.exif |= exif.get_ifd(ExifTags.IFD.Exif)
        self.gps = dict(exif.get_ifd(ExifTags.IFD.GPSInfo))

    def _read_text(self, image: Image.Image) -> None:
        self.text = {key: str(text) for key, text in getattr(image, "text", {}).items()}
        if comment := image.info.get("comment"):
            self.text["comment"] = _decoded(comment)

    def _read_xmp(self, image: Image.Image) -> None:
        self.text.pop("XML:com.adobe.xmp", None)  # Pillow has it as "xmp" too.
        packet = image.info.get("xmp")
        if raw := self.text.pop(_RAW_XMP, None):
            packet = packet or bytes.fromhex(raw.split(maxsplit=2)[2])
        if not packet:
            return
        source = (packet if isinstance(packet, str) else packet.decode()).strip("\0 \r\n")
        if len(source) > _MAX_XMP_BYTES or "<!DOCTYPE" in source:  # Entities could fill memory.
            raise ValueError("this XMP is not safe to parse")
        for element in ElementTree.fromstring(source).iter():
            for name, text in [(element.tag, _xmp_text(element)), *element.attrib.items()]:
                if not name.startswith(_XMP_FRAME) and not self.xmp.get(name):
                    self.xmp[name] = text

    def _read_iptc(self, image: Any) -> None:
        self.iptc = dict(IptcImagePlugin.getiptcinfo(image) or {})


def to_exif(taken: datetime | None, credits: Credits) -> bytes:
    """Empty if there is nothing to say. Text is UTF-8, as EXIF's readers have come to expect."""
    exif = Image.Exif()
    exif.update(
        {tag: text.encode() for tag, text in zip(EXIF_CREDITS, credits, strict=True) if text}
    )
    if taken:
        details = exif.get_ifd(ExifTags.IFD.Exif)
        details[ExifTags.Base.DateTimeOriginal] = taken.isoformat(" ").replace("-", ":")
    return exif.tobytes() if taken or any(credits) else b""


def _xmp_text(element: ElementTree.Element) -> str:
    """A plain value, a list's items, or the default among translations."""
    if translations := element.findall(f"{_RDF}Alt/{_RDF}li"):
        return min(translations, key=lambda item: item.get(_LANGUAGE) != "x-default").text or ""
    items = [item.text for item in element.findall(f"*/{_RDF}li") if item.text]
    return "; ".join(items) or element.text or ""


def _decoded(value: object) -> str:
    """EXIF and IPTC do not reliably name their encoding, and Pillow reads EXIF as Latin-1."""
    if isinstance(value, list | tuple):
        return "; ".join(filter(None, map(_decoded, value)))
    if isinstance(value, str):
        value = value.encode("latin-1", errors="replace")
    if not isinstance(value, bytes):
        return ""
    try:
        text = value.decode()
    except UnicodeDecodeError:
        text = value.decode("cp1252", errors="replace")
    return "; ".join(filter(None, map(str.strip, text.split("\0"))))


def _tidied(text: str) -> str:
    return _CONTROLS.sub("", text.replace("\r\n", "\n").replace("\r", "\n")).strip()
