"""Credits are found in every standard, and so are places and other extras."""

import io
import struct

import pytest
from PIL import ExifTags, Image, PngImagePlugin

from semai_jax.images.io import read_picture, read_with_extras, to_png

Tag = ExifTags.Base
CREDITS = ("Zoë; Łukasz", "© 2020 Zoë", "A cat, 猫")


def saved(kind, **options):
    file = io.BytesIO()
    Image.new("RGB", (8, 8), "teal").save(file, kind, **options)
    return file.getvalue()


def exif(tags=(), gps=(), camera=()):
    made = Image.Exif()
    made.update(tags)
    if gps:
        made[ExifTags.IFD.GPSInfo] = dict(gps)
    if camera:
        made[ExifTags.IFD.Exif] = dict(camera)
    return made.tobytes()


def xmp(body="", attributes=""):
    return (
        '<?xpacket begin="\ufeff"?><x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="any">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
        'xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:photoshop="http://ns.adobe.com/photoshop'
        f'/1.0/" rdf:about="" {attributes}>{body}</rdf:Description></rdf:RDF></x:xmpmeta>'
    ).encode()


def with_segment(marker, content):
    jpeg = saved("JPEG")
    return jpeg[:2] + struct.pack(">2BH", 0xFF, marker, len(content) + 2) + content + jpeg[2:]


def with_iptc(*fields):
    data = b"".join(struct.pack(">3BH", 28, 2, n, len(t.encode())) + t.encode() for n, t in fields)
    return with_segment(0xED, b"Photoshop 3.0\08BIM\4\4\0\0" + struct.pack(">I", len(data)) + data)


def with_text(**texts):
    info = PngImagePlugin.PngInfo()
    for key, text in texts.items():
        info.add_text(key, text)
    return saved("PNG", pnginfo=info)


def with_second_picture(second):
    return saved("MPO", save_all=True, append_images=[Image.new("L", (4, 4))]) + second


XMP = xmp(
    "<dc:creator><rdf:Seq><rdf:li>Zoë</rdf:li><rdf:li>Łukasz</rdf:li></rdf:Seq></dc:creator>"
    '<dc:description><rdf:Alt><rdf:li xml:lang="de">Katze</rdf:li>'
    '<rdf:li xml:lang="x-default">A cat, 猫</rdf:li></rdf:Alt></dc:description>',
    'dc:rights="© 2020 Zoë"',
)
TAGS = {315: CREDITS[0].encode(), 33432: CREDITS[1].encode(), 270: CREDITS[2].encode()}
GPS = exif(gps={ExifTags.GPS.GPSLatitude: (51.0, 30.0, 0.0)})
WITH_CREDITS = {
    **{f"{kind} exif": saved(kind, exif=exif(TAGS)) for kind in ("JPEG", "PNG", "WEBP", "AVIF")},
    "TIFF tags": saved("TIFF", tiffinfo=TAGS),
    **{f"{kind} xmp": saved(kind, xmp=XMP) for kind in ("JPEG", "WEBP", "AVIF")},
    "TIFF xmp": saved("TIFF", tiffinfo={700: XMP}),
    "PNG xmp": with_text(**{"XML:com.adobe.xmp": PngImagePlugin.iTXt(XMP.decode(), "", "")}),
    "PNG raw xmp": with_text(**{"Raw profile type xmp": f"\nxmp\n {len(XMP)}\n{XMP.hex()}\n"}),
    "PNG text": with_text(Author=CREDITS[0], Copyright=CREDITS[1], Description=CREDITS[2]),
    "iptc": with_iptc((80, "Zoë"), (80, "Łukasz"), (116, CREDITS[1]), (120, CREDITS[2])),
}
LOCATION, OTHER = ("location",), ("other metadata",)
WITH_EXTRAS = {
    **{
        f"{k} gps": (saved(k, exif=GPS), LOCATION, True)
        for k in ("JPEG", "PNG", "WEBP", "AVIF", "TIFF")
    },
    "xmp city": (saved("JPEG", xmp=xmp(attributes='photoshop:City="Oslo"')), LOCATION, True),
    "iptc city": (with_iptc((90, "Oslo")), LOCATION, True),
    "geotiff": (saved("TIFF", tiffinfo={33922: (0.0, 0.0, 0.0, 10.7, 59.9, 0.0)}), LOCATION, True),
    "png key": (with_text(Location="Oslo"), LOCATION + OTHER, True),
    "comment": (saved("JPEG", comment="59.91387, 10.75225"), LOCATION + OTHER, True),
    "gps of a second picture": (saved("JPEG") + saved("JPEG", exif=GPS), LOCATION, True),
    "gps version alone": (saved("JPEG", exif=exif(gps={0: b"\2\2\0\0"})), (), False),
    "software": (with_text(Software="Paint"), OTHER, False),
    "camera": (saved("JPEG", exif=exif({Tag.Model: "Brownie"})), OTHER, False),
    "maker note": (saved("JPEG", exif=exif(camera={Tag.MakerNote: b"secret"})), OTHER, True),
    "unknown segment": (with_segment(0xEB, b"JP secret"), OTHER, True),
    "png trailer": (saved("PNG") + b"secret", OTHER, True),
    "broken xmp": (saved("JPEG", xmp=XMP[:-9]), OTHER, True),
    "xmp entities": (saved("JPEG", xmp=b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'), OTHER, True),
    "video": (saved("JPEG") + b"\0\0\0\x18ftypmp42" + bytes(range(99)), ("video",), True),
    "padding": (saved("JPEG", progressive=True) + bytes(99), (), False),
    "gain map": (with_segment(0xE2, b"urn:iso:std:iso:ts:21496:-1\0"), ("gain map",), False),
    "second picture": (with_second_picture(b""), ("gain map or second picture",), False),
}


@pytest.mark.parametrize("name", WITH_CREDITS)
def test_credits_are_read_from_each_standard(tmp_path, name):
    (tmp_path / "a").write_bytes(WITH_CREDITS[name])
    picture, extras = read_with_extras(tmp_path / "a")
    assert (picture.credits, extras) == (CREDITS, ((), False))


@pytest.mark.parametrize("name", WITH_EXTRAS)
def test_what_is_left_out_is_named_and_a_possible_place_is_flagged(tmp_path, name):
    data, *expected = WITH_EXTRAS[name]
    (tmp_path / "a").write_bytes(data)
    assert list(read_with_extras(tmp_path / "a")[1]) == expected


def test_credits_are_written_as_png_text_and_as_exif(tmp_path):
    (tmp_path / "a").write_bytes(WITH_CREDITS["iptc"])
    back = Image.open(io.BytesIO(to_png(read_picture(tmp_path / "a"))))
    assert tuple(back.text[key] for key in ("Author", "Copyright", "Description")) == CREDITS
    assert all(text.encode() in back.info["exif"] for text in CREDITS)


def test_a_long_caption_is_cut_between_characters_and_that_is_said(tmp_path):
    (tmp_path / "a").write_bytes(with_text(Description="猫" * 1000))
    picture, extras = read_with_extras(tmp_path / "a")
    assert (picture.credits.caption, extras.left_out) == ("猫" * 666, ("text over the limit",))
