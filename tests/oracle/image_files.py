"""Writes tests/oracle/image_files: small pictures as other programs save them, each with the RGBA that Pillow reads."""

import io
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageCms, ImageOps

FOLDER = Path(__file__).with_suffix("")
WIDTH, HEIGHT = 5, 3
ORIENTATION, EXIF_IFD, USER_COMMENT = 0x0112, 0x8769, 0x9286
TEXT = "灯台 🌅\nSteps: 20, Sampler: Euler a, Seed: 1"


def noise(mode: str) -> Image.Image:
    values = np.random.default_rng(0).integers(0, 256, HEIGHT * WIDTH * len(mode), dtype=np.uint8)
    return Image.frombytes(mode, (WIDTH, HEIGHT), values.tobytes())


def saved(picture: Image.Image, name: str, **options: Any) -> bytes:
    file = io.BytesIO()
    picture.save(file, Image.registered_extensions()[Path(name).suffix], **options)
    return file.getvalue()


def png_by_hand(depth: int, colour_type: int, rows: bytes, interlaced: bool = False, height: int = HEIGHT) -> bytes:
    """For the kinds that Pillow reads but does not write."""
    header = struct.pack(">IIBBBBB", WIDTH, height, depth, colour_type, 0, 0, interlaced)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def with_comment(comment: bytes) -> Image.Exif:
    exif = Image.Exif()
    exif.get_ifd(EXIF_IFD)[USER_COMMENT] = comment
    return exif


def files() -> dict[str, bytes]:
    rgb, rgba, grey = noise("RGB"), noise("RGBA"), noise("L")
    cases: dict[str, tuple[Image.Image, dict[str, Any]]] = {
        "alpha.png": (rgba, {}),
        "alpha.webp": (rgba, {"lossless": True, "exact": True}),
        "lossy.webp": (rgb, {}),
        "grey.png": (grey, {}),
        "grey.jpg": (grey, {"optimize": True}),
        "grey-alpha.png": (noise("LA"), {}),
        "one-bit.png": (grey.convert("1"), {}),
        "palette.png": (rgb.quantize(4), {"transparency": 1}),
        "colour-key.png": (rgb, {"transparency": rgb.getpixel((1, 1))}),
        "sixteen-bit-grey.png": (Image.fromarray(np.asarray(grey).astype(np.uint16) * 257), {}),
        "progressive.jpg": (rgb, {"progressive": True}),
        "cmyk.jpg": (noise("CMYK"), {"optimize": True}),
        "profile.jpg": (rgb, {"icc_profile": ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()}),
        "comment-big-endian.jpg": (rgb, {"exif": with_comment(b"UNICODE\0" + TEXT.encode("utf-16-be"))}),
        "comment-little-endian.webp": (rgb, {"exif": with_comment(b"UNICODE\0" + TEXT.encode("utf-16-le"))}),
        "comment-utf8.webp": (rgb, {"exif": with_comment(b"ASCII\0\0\0" + TEXT.encode())}),
        "camera-blanks.webp": (rgb, {"exif": with_comment(b"\0" * 8 + b" " * 16)}),
    }
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif.endian = "<>"[orientation % 2]
        exif[ORIENTATION] = orientation
        for ending in ("png", "jpg", "webp"):
            cases[f"turned-{orientation}.{ending}"] = (rgb, {"exif": exif, "optimize": True, "lossless": True})
    result = {name: saved(picture, name, **options) for name, (picture, options) in cases.items()}

    wide = (np.asarray(rgba).astype(np.uint16) * 257).astype(">u2")
    result["sixteen-bit.png"] = png_by_hand(16, 6, b"".join(b"\0" + row.tobytes() for row in wide))
    row = np.asarray(rgb)[0]
    passes = (row[0::8], row[4::8], row[2::4], row[1::2])
    result["interlaced.png"] = png_by_hand(8, 2, b"".join(b"\0" + part.tobytes() for part in passes), True, height=1)
    return result


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    lines = []
    for name, contents in sorted(files().items()):
        (FOLDER / name).write_bytes(contents)
        picture = ImageOps.exif_transpose(Image.open(io.BytesIO(contents)))
        if picture.mode == "I;16":  # Pillow would clip it to white.
            picture = Image.fromarray((np.asarray(picture) // 257).astype(np.uint8))
        lines.append(f"{name} {picture.width} {picture.height} {picture.convert('RGBA').tobytes().hex()}\n")
    (FOLDER / "expected.txt").write_text("".join(lines))


if __name__ == "__main__":
    main()
