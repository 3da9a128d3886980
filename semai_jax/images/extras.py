"""What a picture's file holds that a lossy copy of it does not."""

import re
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image

from semai_jax.files import PathLike
from semai_jax.images import containers, metadata
from semai_jax.images.metadata import Metadata

_Tag = ExifTags.Base
_PLACE_NAME = re.compile(
    "gps(?!version)|latitude|longitude|location|city$|country|province|^state$", re.IGNORECASE
)
_PLACE_TEXT = re.compile(
    r"\b(gps|lat(itude)?|lon(gitude)?|location|geo:)\b|\d\.\d{4,}\W+\d+\.\d{4,}", re.IGNORECASE
)
_IPTC_PLACES = {(2, number) for number in (26, 27, 90, 92, 95, 100, 101)}
_GEOTIFF_TAGS = {33550, 33922, 34264, 34735}
_OPAQUE_TAGS = {_Tag.MakerNote, _Tag.DNGPrivateData, _Tag.ImageResources}
_WINDOWS_TAGS = _Tag.XPTitle, _Tag.XPComment, _Tag.XPKeywords, _Tag.XPSubject
_DESCRIPTIVE_TAGS = {
    *(_Tag.Make, _Tag.Model, _Tag.Software, _Tag.DateTime, _Tag.HostComputer, _Tag.DocumentName),
    *(_Tag.ExposureTime, _Tag.FNumber, _Tag.ISOSpeedRatings, _Tag.FocalLength, _Tag.LensModel),
    *(_Tag.UserComment, _Tag.DateTimeDigitized, _Tag.ImageUniqueID, _Tag.Rating, _Tag.XPTitle),
    *(_Tag.XPComment, _Tag.XPAuthor, _Tag.XPKeywords, _Tag.XPSubject, _Tag.CameraOwnerName),
    _Tag.BodySerialNumber,
}
_GAIN_MAP_MARKS = b"hdr-gain-map", b"HDRGainMap", b"hdrgainmap", b"urn:iso:std:iso:ts:21496"
_DEPTH_MARKS = b"photos/1.0/depthmap", b"photos/dd/1.0/depthmap", b"urn:mpeg:hevc:2015:auxid:2"
_KNOWN_CHUNKS = frozenset(
    b"IHDR PLTE IDAT IEND tRNS cHRM gAMA iCCP sBIT sRGB cICP mDCV cLLI bKGD hIST pHYs sPLT tIME "
    b"tEXt zTXt iTXt eXIf iDOT oFFs vpAg caNv orNT".split()
)
_KNOWN_SEGMENTS = (
    *(b"JFIF", b"JFXX", b"Exif", b"http://ns.adobe.com/xap/", b"ICC_PROFILE", b"MPF", b"Adobe"),
    *(b"Photoshop", b"Ducky", b"urn:iso:std:iso:ts:21496"),
)
_KNOWN_BOXES = b"ftyp", b"meta", b"mdat", b"free"


class Extras(NamedTuple):
    left_out: tuple[str, ...]  # Nouns, such as "location" and "video".
    may_hold_location: bool  # True too for data that we cannot look into.


def find_extras(image: Image.Image, tags: Metadata, path: PathLike) -> Extras:
    """Of a file that is open and decoded."""
    data = Path(path).read_bytes()
    foreign = _foreign_pieces(image.format, data)
    video = any(b"ftyp" in piece for piece in foreign)
    gain_map = any(mark in data for mark in _GAIN_MAP_MARKS) or _has_tone_map(data)
    depth_map = any(mark in data for mark in _DEPTH_MARKS)
    unread = any(key.startswith("Raw profile") and not key.endswith("exif") for key in tags.text)
    unread |= b"<x:xmpmeta" in data and not tags.xmp  # As in a GIF, where Pillow passes it by.
    opaque = tags.damaged or unread or bool(_OPAQUE_TAGS & tags.exif.keys())
    location = _names_a_place(tags) or _has_embedded_gps(data)
    found = {
        "location": location,
        "video": video,
        "gain map": gain_map,
        "depth map": depth_map,
        "gain map or second picture": image.format == "MPO" and not (gain_map or depth_map),
        "text over the limit": tags.credits() != tags.whole_credits(),
        "other metadata": opaque or (bool(foreign) and not video) or _says_more(tags),
    }
    left_out = tuple(noun for noun, present in found.items() if present)
    return Extras(left_out, location or opaque or bool(foreign))


def _foreign_pieces(kind: str | None, data: bytes) -> list[bytes]:
    """The parts of a file that neither we nor Pillow read."""
    foreign, trailer = [], b""
    if kind == "PNG":
        chunks, trailer = containers.png_pieces(data)
        foreign = [content for name, content in chunks if name not in _KNOWN_CHUNKS]
    elif kind in ("JPEG", "MPO"):
        segments, trailer = containers.jpeg_pieces(data)
        applications = [content for marker, content in segments if 0xE0 <= marker[0] <= 0xEF]
        foreign = [content for content in applications if not content.startswith(_KNOWN_SEGMENTS)]
    elif kind in ("AVIF", "HEIF"):
        foreign = [content for name, content in containers.boxes(data) if name not in _KNOWN_BOXES]
    elif kind == "WEBP":
        trailer = data[8 + int.from_bytes(data[4:8], "little") :]
    return [piece for piece in (*foreign, trailer) if piece.strip(b"\0\xff\r\n")]


def _has_tone_map(data: bytes) -> bool:
    """AVIF and HEIC files list a gain map among their brands."""
    return data[4:8] == b"ftyp" and b"tmap" in data[: int.from_bytes(data[:4])]


def _names_a_place(tags: Metadata) -> bool:
    names = [name.rpartition("}")[2] for name, text in tags.xmp.items() if text] + [*tags.text]
    remarks = [text for key, text in tags.text.items() if key not in metadata.PNG_CREDITS]
    remarks.append(str(tags.exif.get(_Tag.UserComment, "")).replace(r"\x00", " "))
    # Windows writes its own tags in UTF-16.
    remarks += (str(tags.exif.get(tag, "")).replace(r"\x00", "") for tag in _WINDOWS_TAGS)
    return bool(
        _has_position(tags.gps)
        or _GEOTIFF_TAGS & tags.exif.keys()
        or _IPTC_PLACES & tags.iptc.keys()
        or any(map(_PLACE_NAME.search, names))
        or any(map(_PLACE_TEXT.search, remarks))
    )


def _has_position(gps: dict) -> bool:
    return bool(gps.keys() - {ExifTags.GPS.GPSVersionID})


def _has_embedded_gps(data: bytes) -> bool:
    """Thumbnails, gain maps and overflowing XMP have tags of their own, which Pillow passes by."""
    if b"GPSLatitude" in data or b"GpsLatitude" in data:
        return True
    for found in re.finditer(rb"Exif\0\0(?:II\*\0|MM\0\*)", data):
        exif = Image.Exif()
        try:
            exif.load(data[found.start() : found.start() + 2**16])
            if _has_position(exif.get_ifd(ExifTags.IFD.GPSInfo)):
                return True
        except Exception:  # Pillow's EXIF parser raises many kinds.
            continue
    return False


def _says_more(tags: Metadata) -> bool:
    """Whether there are tags besides the credits, the date and the place."""
    xmp = tags.xmp.keys() - set(metadata.XMP_CREDITS)
    iptc = {key for key in tags.iptc if key[0] == 2} - {(2, 0), *metadata.IPTC_CREDITS}
    return bool(
        _DESCRIPTIVE_TAGS & tags.exif.keys()
        or any(not _PLACE_NAME.search(name.rpartition("}")[2]) for name in xmp)
        or iptc - _IPTC_PLACES
        or tags.text.keys() - set(metadata.PNG_CREDITS)
    )
