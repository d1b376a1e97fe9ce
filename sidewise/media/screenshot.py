"""Turn any screenshot into two JPEG files that carry nothing but pixels."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageOps, UnidentifiedImageError

from sidewise.errors import InputError

MAX_PIXELS = 40_000_000
MAX_SIDE = 16_383  # the limit of WebP, in which step labels are exported
LIGHT_SIZE = (960, 2400)
# Pillow hands some other formats, such as EPS, to outside programs.
RASTER_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF")


@dataclass(frozen=True, slots=True)
class ScreenshotInfo:
    width: int
    height: int


def prepare_screenshot(source: Path, full: Path, light: Path) -> ScreenshotInfo:
    """Write the picture at its own size to `full`, and a smaller copy to `light`."""
    # Not WebP, which is a third smaller but takes five times as long to encode.
    picture = _read_pixels(source)
    picture.info = {}  # or Pillow would copy a comment
    info = ScreenshotInfo(*picture.size)
    picture.save(full, "JPEG", quality=82)
    picture.thumbnail(LIGHT_SIZE, Image.Resampling.HAMMING, reducing_gap=1)
    picture.save(light, "JPEG", quality=72, optimize=True)
    return info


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
