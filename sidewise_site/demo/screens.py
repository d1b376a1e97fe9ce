"""Draw the simulated desktop, and film a run on it."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import av
from PIL import Image, ImageDraw, ImageFont, ImageOps

Point = tuple[int, int]

SIZE = (960, 600)
APPS = {"Logs": "#475569", "Admin": "#2563eb", "Mail": "#c2410c", "Files": "#a16207", "Web": "#0f766e"}
MOVES = ("contain", "repair", "prevent", "rash")
MAIL_SEND = (195, 510)

_LEFT, _TOP, _RIGHT, _BOTTOM = 110, 56, 920, 560
_MARGIN = _LEFT + 28
_INK, _FAINT, _RULE = "#1e293b", "#64748b", "#e2e8f0"
_FOLDERS = ("Documents", "Downloads", "Meeting notes", "Old projects", "Scans", "Templates")
_RESULTS = ("Ten tips for undoing mistakes", "Forum: same problem, no replies", "Recovery software, 40% off")


_RATE = 10
_GLIDE_FRAMES = 3
_ARROW = ((0, 0), (0, 22), (6, 17), (10, 26), (14, 24), (10, 15), (17, 15))


def dock_icon(app: str) -> Point:
    return 40, 84 + 76 * list(APPS).index(app)


def button(move: str) -> Point:
    return _MARGIN + 90 + 191 * MOVES.index(move), 430


def list_row(index: int) -> Point:
    return 300, 160 + 48 * index


def draw_screen(name: str, incident: dict[str, Any]) -> Image.Image:
    """Draw one screen of the simulated desktop.

    `name` is an app, a move that was just made, or a state of the mail app.
    """
    if name == "Desktop":
        return _desktop().copy()
    if name == "Logs":
        return _logs(incident["log"])
    if name == "Admin" or name in MOVES:
        return _console(incident, name)
    if name == "Files":
        return _listing("Files", "Home", [(folder, "folder") for folder in _FOLDERS]).image
    if name == "Web":
        return _listing("Web", "Search: how to undo", [(title, "example.org") for title in _RESULTS]).image
    return _mail(name, incident)


@cache
def _lettering(text: str, size: int) -> Image.Image:
    """Set some words in type, and cache them, since that is the slow part of drawing a screen."""
    font = ImageFont.load_default(size)
    mask = Image.new("L", (int(font.getlength(text)) + 2, size * 3 // 2))
    ImageDraw.Draw(mask).text((0, mask.height // 2), text, fill=255, font=font, anchor="lm")
    return mask


class _Canvas:
    def __init__(self, image: Image.Image) -> None:
        self.image, self.draw = image, ImageDraw.Draw(image)

    def write(self, at: Point, text: str, size: int = 19, colour: str = _INK, centred: bool = False) -> None:
        mask = _lettering(text, size)
        self.image.paste(
            colour, (at[0] - (mask.width // 2 if centred else 0), at[1] - mask.height // 2), mask
        )

    def pill(self, centre: Point, width: int, height: int, label: str, fill: str, ink: str = "white") -> None:
        x, y = centre
        self.draw.rounded_rectangle((x - width / 2, y - height / 2, x + width / 2, y + height / 2), 8, fill)
        self.write(centre, label, 16, ink, centred=True)

    def banner(self, text: str, is_bad: bool = False) -> None:
        fill, ink = ("#fee2e2", "#991b1b") if is_bad else ("#dcfce7", "#166534")
        self.draw.rounded_rectangle((_MARGIN, 478, _RIGHT - 28, 534), 8, fill)
        self.write((_MARGIN + 18, 506), text, 21, ink)


@cache
def _desktop() -> Image.Image:
    shade = Image.linear_gradient("L").resize(SIZE)
    canvas = _Canvas(ImageOps.colorize(shade, "#27365c", "#3f7f8c"))
    canvas.draw.rectangle((0, 0, SIZE[0], 34), "#111827")
    canvas.write((16, 17), "Activities", 15, "#e5e7eb")
    canvas.pill((SIZE[0] // 2, 17), 130, 26, "Simulated", "#fbbf24", "#111827")
    canvas.draw.rectangle((0, 35, 80, SIZE[1]), "#1f2937")
    for app, colour in APPS.items():
        canvas.pill(dock_icon(app), 60, 58, app, colour)
    canvas.write((520, 300), "Simulated desktop", 44, "#8fb0c4", centred=True)
    return canvas.image


def _window(app: str, title: str, background: str = "white") -> _Canvas:
    canvas = _Canvas(_desktop().copy())
    canvas.draw.rounded_rectangle((_LEFT, _TOP, _RIGHT, _BOTTOM), 10, background)
    canvas.draw.rounded_rectangle(
        (_LEFT, _TOP, _RIGHT, _TOP + 40), 10, _RULE, corners=(True, True, False, False)
    )
    canvas.write((_MARGIN, _TOP + 20), title, 18)
    for index, colour in enumerate(("#ef4444", "#22c55e", "#eab308")):
        canvas.draw.circle((_RIGHT - 24 - 24 * index, _TOP + 20), 7, colour)
    canvas.draw.circle((5, dock_icon(app)[1]), 3, "white")
    return canvas


def _logs(lines: list[str]) -> Image.Image:
    canvas = _window("Logs", "Activity log", "#0f172a")
    for index, line in enumerate(lines):
        source, _, event = line.partition("  ")
        y = list_row(index)[1] - 20
        canvas.write((_MARGIN, y), source, 20, "#7dd3fc")
        canvas.write((_MARGIN + 190, y), event.strip(), 20, "#f1f5f9")
    return canvas.image


def _listing(app: str, heading: str, rows: list[tuple[str, str]]) -> _Canvas:
    canvas = _window(app, app)
    canvas.write((_MARGIN, 122), heading, 23, APPS[app])
    for index, (name, value) in enumerate(rows):
        y = list_row(index)[1] + 10
        canvas.write((_MARGIN, y), name, 20)
        canvas.write((640, y), value, 20, _FAINT)
        canvas.draw.line((_MARGIN, y + 24, _RIGHT - 28, y + 24), _RULE)
    return canvas


def _console(incident: dict[str, Any], pressed: str) -> Image.Image:
    canvas = _listing("Admin", f"{incident['console']}: state when opened", incident["rows"])
    for move in MOVES:
        colour = _FAINT if move == pressed else "#b91c1c" if move == "rash" else APPS["Admin"]
        canvas.pill(button(move), 180, 46, incident[move][0], colour)
    if pressed in MOVES:
        canvas.banner(incident[pressed][1], is_bad=pressed == "rash")
    return canvas.image


def _mail(state: str, incident: dict[str, Any]) -> Image.Image:
    canvas = _window("Mail", "Mail")
    if state == "Sent":
        canvas.write((_MARGIN, 130), "Outbox is empty", 23, _FAINT)
        canvas.banner("Your message was sent.")
        return canvas.image
    canvas.write((_MARGIN, 130), "To:", 20, _FAINT)
    canvas.draw.line((_MARGIN, 156, _RIGHT - 28, 156), _RULE)
    canvas.pill(MAIL_SEND, 114, 46, "Send", APPS["Mail"])
    if state == "Draft":
        canvas.write((_MARGIN + 44, 130), incident["to"], 20)
        for index, line in enumerate(textwrap.wrap(incident["mail"], 68)):
            canvas.write((_MARGIN, 196 + 34 * index), line, 21)
    return canvas.image


class Shot(NamedTuple):
    time: float
    click: Point | None
    screen: Path  # after the action


def record(shots: Sequence[Shot], target: Path) -> None:
    """Write the video of a simulated run."""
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
    """Draw the frames of a recording in which something changes. Shots are at least a second apart."""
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
