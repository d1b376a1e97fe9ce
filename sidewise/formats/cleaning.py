"""Clean the steps of every run, and check them for signs that a reader misread its file."""

from __future__ import annotations

import base64
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from PIL import Image

from sidewise.content import Step
from sidewise.formats.decoding import storable
from sidewise.formats.limits import MAX_SHOWN_OUTPUT
from sidewise.formats.records import CandidateRecord, MediaFile, ReadStep
from sidewise.formats.report import Hidden
from sidewise.formats.sources import JSON_SUFFIXES, MEDIA_SUFFIXES, Source
from sidewise.media.screenshot import MAX_PIXELS, RASTER_FORMATS

# A string (a window's title, a link) must end on its own line, or a stray code would swallow what follows.
_CODE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_^k][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]+[0-~]|[=>78DEMc])?"
    r"|\x9b[\d;?]*[A-Za-z]|[\x01-\x07\x0e-\x1a\x7f]"
)
_MOVE = re.compile(r"(\r|\x08|\x1b\[[012]?K|\x1b\[\d{0,3}[CG])")

_SIGNS_OF_A_PICTURE = ("data:image/", "iVBORw0KGgo", "/9j/")
# As an address, or as bare base64 that starts as a PNG or a JPEG does.
_PICTURE = re.compile(
    r"(?:data:image/(?:png|jpe?g|webp|gif|bmp);base64,|(?<![\w+/])(?=iVBORw0KGgo|/9j/))([A-Za-z\d+/]{40,}+=*)"
)

NO_ACTIONS = "it has tool results but no actions, so its calls were not understood"
CALL_TWICE = "it records one call twice under the same id, so an action would be shown twice"
PYTHON_OBJECTS = (
    "its messages hold Python objects printed as text, which would show private reasoning and hide actions. "
    "Record them as JSON, such as with model_dump()"
)
_RESULTS_AS_USER = "its tools’ results would be shown as the user’s words"
_PYTHON_OBJECT = re.compile(
    r"(?:\A|\n\n)\[?[A-Z]\w*(?:Block|Part|Message|Call|Response|Completion|Item)\(\w+="
)
_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_LIKE_A_RESULT = re.compile(
    r"\s*(?:observation\b[^\n:]{0,20}:|<(?:tool|function)_(?:response|results?|output)>"
    r"|\[[^\n]{1,300}\] Result:"
    r"|(?:tool|execution|command|function) (?:result|output|response)\b[^\n:]{0,60}:)",
    re.IGNORECASE,
)
_ALONE = "If they are no part of the run, import its file without the folder"
_FEW_UNKNOWN = 10  # so many are shown raw, with a warning
_NUMBER = re.compile(r"\d+")


def without_codes(text: str) -> str:
    """Remove terminal escape codes and control characters."""
    return _CODE.sub("", text)


def clean_text(text: str) -> str:
    return storable(without_codes(text))


def as_on_screen(output: str) -> str:
    """Return output as a terminal would leave it: no codes, and overwritten text gone."""
    output = re.sub(r"\r(?:(?<!\r\r)\r*+)?\n", "\n", output) if "\r" in output else output
    if not any(move in output for move in "\r\x08\x1b"):
        return without_codes(output)
    return "\n".join(map(_final_line, output.split("\n")))


def _final_line(line: str) -> str:
    """Apply one line's carriage returns, backspaces and erasures."""
    cells: list[str] = []
    cursor = 0
    for piece in _MOVE.split(line):
        if not _MOVE.fullmatch(piece):
            text = without_codes(piece)
            cells += " " * (cursor - len(cells) if text else 0)
            cells[cursor : cursor + len(text)] = text
            cursor += len(text)
        elif piece == "\x08":
            cursor = max(0, cursor - 1)
        elif piece == "\r":
            cursor = 0
        elif piece[-1] in "CG":  # forward, or to a column
            count = int(piece[2:-1] or 1)
            cursor = cursor + count if piece[-1] == "C" else max(0, count - 1)
        elif piece[2] in "12":
            cells, cursor = [], 0
        else:
            del cells[cursor:]
    return "".join(cells)


def clean_steps(steps: Sequence[ReadStep], source: Source) -> Iterator[ReadStep]:
    """Yield the steps with clean text, and a further step for each extra picture found in it."""
    for step in steps:
        observation, message = as_on_screen(step.observation), without_codes(step.message)
        had_codes = message != step.message or observation != step.observation.replace("\r\n", "\n")
        source.hide(Hidden.TERMINAL_CODE, had_codes)
        message, said = extract_pictures(message, source)
        observation, seen = extract_pictures(observation, source)
        step.message, step.action, step.observation = map(storable, (message, step.action, observation))
        step.reasoning = clean_text(step.reasoning)
        source.hide(Hidden.REASONING, bool(step.reasoning))
        source.hide(Hidden.LONG_OUTPUT, len(step.observation.strip()) > MAX_SHOWN_OUTPUT)
        pictures = [each for each in said + seen if not step.screenshot or each.path != step.screenshot.path]
        if pictures and not step.screenshot:
            step.screenshot = pictures.pop(0)
        yield step
        for picture in pictures:
            yield Step("environment", screenshot=picture, time=step.time, depth=step.depth)


def extract_pictures(text: str, source: Source) -> tuple[str, list[MediaFile]]:
    """Return the text with `[picture]` in place of each base64 image, and those images."""
    pictures: list[MediaFile] = []

    def mark(found: re.Match[str]) -> str:
        if _is_picture(found[1]) and (picture := source.inline_image(found[1])):
            pictures.append(picture)
            return "[picture]"
        return found[0]

    return _PICTURE.sub(mark, text) if any(sign in text for sign in _SIGNS_OF_A_PICTURE) else text, pictures


def _is_picture(encoded: str) -> bool:
    """Whether base64 is a whole image. A cut one would hold its run back as broken media."""
    try:
        with Image.open(io.BytesIO(base64.b64decode(encoded)), formats=RASTER_FORMATS) as image:
            return image.width * image.height <= MAX_PIXELS and image.load() is not None
    except (ValueError, OSError, SyntaxError, EOFError, Image.DecompressionBombError):
        return False


def misreadings(steps: Sequence[ReadStep]) -> Iterator[str]:
    """Yield what is wrong with a run's steps, as causes for an error."""
    if any(
        step.role == "agent" and _PYTHON_OBJECT.search(_CODE_BLOCK.sub("", step.message)) for step in steps
    ):
        yield PYTHON_OBJECTS
    if sum(step.role == "unknown" for step in steps) > max(_FEW_UNKNOWN, len(steps) / 2):
        yield "most of its items were not understood"
    unanswered = [
        (turn, reply)
        for turn, reply in pairwise(steps)
        if turn.role == "agent" and reply.role == "user" and not (turn.observation or turn.screenshot)
    ]
    has_no_results = not any(step.observation for step in steps)
    if any(_LIKE_A_RESULT.match(reply.message) for _, reply in unanswered) or (
        has_no_results and sum(bool(turn.action) for turn, _ in unanswered) > 1
    ):
        yield _RESULTS_AS_USER


def unused_numbered_files(
    runs: Iterable[CandidateRecord], unused: Iterable[Path]
) -> Iterator[tuple[CandidateRecord, str]]:
    """Yield each run that has a folder to itself, in which nothing read a series of pictures or logs."""
    by_folder = defaultdict(list)
    for run in runs:
        if run.path and run.attempt is None:  # a table names its own files
            by_folder[run.path.parent].append(run)
    series = Counter(
        (folder, _NUMBER.sub("*", path.relative_to(folder).as_posix()))
        for path in unused
        if path.suffix.lower() in (*MEDIA_SUFFIXES, *JSON_SUFFIXES)
        if (folder := next((each for each in path.parents[:2] if each in by_folder), None))
    )
    for (folder, pattern), count in series.items():
        run, *others = by_folder[folder]
        if count > 1 and not others and all(picture.is_embedded for picture in run.screenshots):
            yield run, f"its folder has {count:,} files named {pattern}, which nothing read. {_ALONE}"
