"""Turn any screenshot into two WebP files that carry nothing but pixels."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from sidewise.errors import InputError

MAX_PIXELS = 40_000_000
MAX_SIDE = 16_383  # WebP's own limit
LIGHT_SIZE = (960, 2400)
# Pillow hands some other formats, such as EPS, to outside programs.
RASTER_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF")


@dataclass(frozen=True, slots=True)
class ScreenshotInfo:
    width: int
    height: int


def prepare_screenshot(source: Path, full: Path, light: Path) -> ScreenshotInfo:
    """Write the picture at its own size to `full`, and a smaller copy to `light`."""
    # FFmpeg converts and scales pixels several times as fast as Pillow and libwebp do.
    import av

    picture = _read_pixels(source)
    width, height = picture.size
    frame = av.VideoFrame.from_ndarray(np.asarray(picture), format="rgb24").reformat(
        format="yuv420p", interpolation="AREA"
    )
    scale = min(1, LIGHT_SIZE[0] / width, LIGHT_SIZE[1] / height)
    small = frame.reformat(max(1, round(width * scale)), max(1, round(height * scale)), interpolation="AREA")
    for target, image, quality in ((full, frame, 85), (light, small, 72)):
        codec = av.CodecContext.create("libwebp", "w")
        assert isinstance(codec, av.VideoCodecContext)
        codec.width, codec.height, codec.pix_fmt, codec.time_base = (
            image.width,
            image.height,
            "yuv420p",
            Fraction(1),
        )
        codec.options = {"compression_level": "0", "quality": str(quality)}
        target.write_bytes(b"".join(map(bytes, [*codec.encode(image), *codec.encode(None)])))
    return ScreenshotInfo(width, height)


def _read_pixels(source: Path) -> Image.Image:
    too_large = f"the image is over the limit of {MAX_PIXELS:,} pixels, or {MAX_SIDE:,} on a side"
    try:
        with Image.open(source, formats=RASTER_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE:
                raise InputError(too_large)
            ImageOps.exif_transpose(image, in_place=True)
            return _on_white(image)
    except InputError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise InputError(too_large) from error
    except UnidentifiedImageError as error:
        raise InputError("not a PNG, JPEG, WebP, GIF, BMP or TIFF image") from error
    except FileNotFoundError as error:
        raise InputError("the image file is missing") from error
    except Exception as error:  # Pillow's decoders report damage with many types of exception.
        raise InputError(f"the image is damaged ({error})") from error


def _on_white(image: Image.Image) -> Image.Image:
    """Convert to RGB, with white behind anything transparent."""
    if image.mode == "RGB" and not image.has_transparency_data:
        image.load()
        return image
    canvas = Image.new("RGB", image.size, "white")
    if image.mode.startswith("I;16"):
        image = image.convert("I").point(lambda level: level / 256).convert("L")
    if image.has_transparency_data:
        image = image.convert("RGBA")
        canvas.paste(image, mask=image)
    else:
        canvas.paste(image)
    return canvas
