"""Film a simulated run: the pointer glides to each click, and then the screen changes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
from PIL import Image, ImageDraw

from sidewise_site.demo.screens import SIZE, Point

_RATE = 10
_GLIDE_FRAMES = 3
_ARROW = ((0, 0), (0, 22), (6, 17), (10, 26), (14, 24), (10, 15), (17, 15))


class Shot(NamedTuple):
    time: float
    click: Point | None
    screen: Path  # after the action


def record(shots: Sequence[Shot], target: Path) -> None:
    with av.open(str(target), "w") as output:
        stream = output.add_stream("libx264", rate=_RATE, options={"preset": "ultrafast", "crf": "18"})
        stream.codec_context.width, stream.codec_context.height = SIZE
        stream.codec_context.pix_fmt = "yuv420p"
        for tick, screen, (x, y) in _frames(shots):
            picture = screen.copy()
            ImageDraw.Draw(picture).polygon([(x + dx, y + dy) for dx, dy in _ARROW], "white", "black")
            frame = av.VideoFrame.from_image(picture)
            frame.pts, frame.time_base = tick, Fraction(1, _RATE)
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))


def _frames(shots: Sequence[Shot]) -> Iterator[tuple[int, Image.Image, Point]]:
    """Only the frames in which something changes. Shots are at least a second apart."""
    (x, y), screen = (600, 420), _load(shots[0].screen)
    yield 0, screen, (x, y)
    for shot in shots:
        tick = round(shot.time * _RATE)
        if shot.click:
            for left in range(_GLIDE_FRAMES, 0, -1):
                x, y = x + (shot.click[0] - x) // left, y + (shot.click[1] - y) // left
                yield tick - left, screen, (x, y)
        screen = _load(shot.screen)
        yield tick + 3, screen, (x, y)
    yield tick + 2 * _RATE, screen, (x, y)


def _load(path: Path) -> Image.Image:
    with Image.open(path) as image:
        return image.convert("RGB")
