"""Pictures, between Pillow and the library."""

import io
import os
import sys
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias

import PIL.Image
from PIL import ExifTags, PngImagePlugin

from sfumato import _checks, _native
from sfumato._listener import warn
from sfumato.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import NDArray

ImageLike: TypeAlias = "PIL.Image.Image | _checks.PathLike | NDArray[Any]"

_MODE_FOR_CHANNELS = {1: "L", 3: "RGB", 4: "RGBA"}
_MODES_OF_PNG = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B")
_MOST_COMMENT_BYTES = 64_000


class Image(PIL.Image.Image):
    """A PIL image that knows how it was made.

    `info["parameters"]` has AUTOMATIC1111's text. Pillow writes no `info` to files, so `save` adds it: to a PNG unless
    you give `pnginfo`, and to a JPEG or WebP unless you give `exif`.
    """

    def save(
        self,
        fp: str | bytes | os.PathLike[str] | os.PathLike[bytes] | IO[bytes],
        format: str | None = None,
        **params: Any,
    ) -> None:
        name = getattr(fp, "name", fp)
        ending = Path(os.fsdecode(name)).suffix.lower() if isinstance(name, str | bytes) else ""
        kind = (format or PIL.Image.registered_extensions().get(ending, "")).upper()
        text = self.info.get("parameters")
        if text and kind == "PNG" and "pnginfo" not in params:
            params["pnginfo"] = PngImagePlugin.PngInfo()
            params["pnginfo"].add_text("parameters", text)
        if text and kind in ("JPEG", "WEBP") and "exif" not in params:
            params["exif"] = _exif_with(text)
        if "icc_profile" in self.info:
            params.setdefault("icc_profile", self.info["icc_profile"])
        super().save(fp, format, **params)


def _exif_with(text: str) -> bytes:
    comment = b"UNICODE\0" + text.encode("utf-16-be")
    if len(comment) > _MOST_COMMENT_BYTES:
        warn("the parameters text is too long for EXIF, and is left out. A PNG would hold it.")
        return b""
    exif = PIL.Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.UserComment: comment}
    return exif.tobytes()


def to_pillow(drawn: _native.Image) -> Image:
    image = PIL.Image.frombytes(_MODE_FOR_CHANNELS[drawn.channels], (drawn.width, drawn.height), drawn.pixels)
    # Pillow has no public way to fill an instance of a subclass.
    image.__class__ = Image
    assert isinstance(image, Image)
    for key, value in (("parameters", drawn.parameters), ("icc_profile", drawn.colour_profile)):
        if value:
            image.info[key] = value
    return image


def to_array(images: list[Image]) -> "NDArray[Any]":
    """As diffusers has it: images, rows, columns and colours, from 0 to 1."""
    import numpy

    if len({image.size for image in images}) > 1:
        raise InputError('the images differ in size, so they make no array. Use output_type="pil".')
    return numpy.stack([numpy.asarray(image.convert("RGB")) for image in images]).astype(numpy.float32) / 255


def _from_array(name: str, array: "NDArray[Any]") -> PIL.Image.Image:
    if array.ndim == 4 and len(array) == 1:
        array = array[0]
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if array.size == 0 or array.ndim not in (2, 3) or array.shape[2:] not in ((), (3,), (4,)):
        raise InputError(f"{name} has the shape {array.shape}. Give rows, columns and then 1, 3 or 4 channels.")
    if array.dtype != "uint8":
        if array.dtype.kind not in "fb" or not ((array >= 0) & (array <= 1)).all():
            raise InputError(f"{name} is an array of {array.dtype}. Give uint8, or floating point from 0 to 1.")
        array = (array * 255.0).round().astype("uint8")
    return PIL.Image.fromarray(array)


def to_native(name: str, given: object) -> _native.Image:
    if isinstance(given, str | os.PathLike):
        return _native.Image.read(_checks.path(name, given))
    # Whoever has an array has imported NumPy.
    if "numpy" in sys.modules and isinstance(given, sys.modules["numpy"].ndarray):
        given = _from_array(name, given)
    if not isinstance(given, PIL.Image.Image):
        raise _checks.wrong_type(name, given, "a PIL image, a path or a NumPy array")
    if 0 in given.size:
        raise InputError(f"{name} has no pixels. Give a larger image.")
    file_name = Path(os.fsdecode(getattr(given, "filename", ""))).name
    image: PIL.Image.Image = given
    if image.mode in ("I", "I;16L", "I;16N"):
        image = image.convert("I").convert("I;16")
    elif image.mode not in _MODES_OF_PNG:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    # By way of a PNG, palettes, 16 bits and colour profiles are read as the command line reads them.
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=0, pnginfo=None)
    return _native.Image.decode(file.getvalue(), file_name)
