"""What is done to the text of every candidate, whichever reader it came from."""

from __future__ import annotations

import base64
import io
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from PIL import Image

from sidewise.content import Step
from sidewise.formats.decoding import storable
from sidewise.formats.limits import MAX_SHOWN_OUTPUT
from sidewise.formats.records import MediaFile, ReadStep
from sidewise.formats.report import Hidden
from sidewise.formats.steps.terminal import as_on_screen, without_codes
from sidewise.media.screenshot import MAX_PIXELS, RASTER_FORMATS

if TYPE_CHECKING:
    from sidewise.formats.intake import Intake

_SIGNS_OF_A_PICTURE = ("data:image/", "iVBORw0KGgo", "/9j/")
# As an address, or as bare base64 that starts as a PNG or a JPEG does.
_PICTURE = re.compile(
    r"(?:data:image/(?:png|jpe?g|webp|gif|bmp);base64,|(?<![\w+/])(?=iVBORw0KGgo|/9j/))([A-Za-z\d+/]{40,}+=*)"
)


def clean_steps(steps: Sequence[ReadStep], intake: Intake, file: str) -> Iterator[ReadStep]:
    for step in steps:
        observation, message = as_on_screen(step.observation), without_codes(step.message)
        intake.hide(
            Hidden.TERMINAL_CODE,
            message != step.message or observation != step.observation.replace("\r\n", "\n"),
        )
        message, said = take_pictures(message, intake, file)
        observation, seen = take_pictures(observation, intake, file)
        step.message, step.action, step.observation, step.reasoning = (
            storable(text) for text in (message, step.action, observation, without_codes(step.reasoning))
        )
        intake.hide(Hidden.REASONING, bool(step.reasoning))
        intake.hide(Hidden.LONG_OUTPUT, len(step.observation.strip()) > MAX_SHOWN_OUTPUT)
        pictures = [
            picture for picture in said + seen if not step.screenshot or picture.path != step.screenshot.path
        ]
        if pictures and not step.screenshot:
            step.screenshot = pictures.pop(0)
        yield step
        yield from (
            Step("environment", screenshot=each, time=step.time, depth=step.depth) for each in pictures
        )


def take_pictures(text: str, intake: Intake, file: str) -> tuple[str, list[MediaFile]]:
    """The text with a mark for each picture that was written into it, and those pictures."""
    pictures: list[MediaFile] = []

    def mark(found: re.Match[str]) -> str:
        if _is_picture(found[1]) and (picture := intake.inline_image(found[1], file)):
            pictures.append(picture)
            return "[picture]"
        return found[0]

    return _PICTURE.sub(mark, text) if any(sign in text for sign in _SIGNS_OF_A_PICTURE) else text, pictures


def _is_picture(encoded: str) -> bool:
    """Output is often cut short, and half a picture would hold its run back as broken media."""
    try:
        with Image.open(io.BytesIO(base64.b64decode(encoded)), formats=RASTER_FORMATS) as image:
            return image.width * image.height <= MAX_PIXELS and image.load() is not None
    except (ValueError, OSError, SyntaxError, EOFError, Image.DecompressionBombError):
        return False
