"""What goes to a model, how its answer is read, and the ways that a call fails."""

from __future__ import annotations

import base64
import hashlib
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import PIL.Image

from sidewise.errors import InputError
from sidewise.formats.cells import quote
from sidewise.wording import encodable

MAX_IMAGE_SIDE = 1568
BYTES_PER_TOKEN = 3  # for estimates: code and logs come near this, and English prose has about 4.5
_IMAGE_TOKENS = 4000  # above what most models count for an image of that size
_TEMPLATE_TOKENS = 64
TEXT = {"type": "string"}
_THINKING = re.compile(r"\A\s*<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(r",\s*(?=[}\]])")
_OBJECT_START = re.compile(r'\{\s*"')
_MOST_OBJECTS = 200


class ModelError(Exception):
    """A model gave no usable answer to one question."""


class Halt(ModelError):
    """A `ModelError` after which no question would fare better: a refused key or no server, say."""


class OverBudget(Halt):
    """A `Halt` because the next question could cost more tokens than the budget has left."""


def kind_of_failure(message: str) -> str:
    """A failure's message without its numbers or the answer that it quotes, so that alike ones are equal."""
    return re.sub(r"[\d,]+|: [“\"].*", "", message, flags=re.DOTALL)[:80]


@dataclass(frozen=True, slots=True)
class Image:
    """A picture, as a file, a file's bytes, or a function that fetches them."""

    source: str | Path | bytes | Callable[[], bytes] = field(repr=False)

    def read(self) -> bytes:
        try:
            if callable(self.source):
                return self.source()
            return self.source if isinstance(self.source, bytes) else Path(self.source).read_bytes()
        except OSError as error:
            raise InputError(f"a screenshot cannot be read ({error.strerror})") from error

    def as_jpeg(self) -> str:
        """Encode it as a JPEG in base64. Not every server reads WebP, and all shrink a large picture."""
        try:
            picture = PIL.Image.open(io.BytesIO(self.read())).convert("RGB")
        except (OSError, PIL.Image.DecompressionBombError) as error:
            raise InputError("a screenshot is not a readable image") from error
        picture.thumbnail((MAX_IMAGE_SIDE, MAX_IMAGE_SIDE))
        written = io.BytesIO()
        picture.save(written, "JPEG", quality=88)
        return base64.b64encode(written.getvalue()).decode()


Part = str | Image


@dataclass(frozen=True, slots=True)
class Request:
    system: str
    parts: tuple[Part, ...]
    schema: dict[str, Any] | None = None
    temperature: float = 0
    sample: int | str = 0  # tells apart, in the cache, draws from one prompt

    @property
    def text(self) -> str:
        return "\n\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def images(self) -> list[Image]:
        return [part for part in self.parts if isinstance(part, Image)]

    def likely_tokens(self) -> int:
        """Estimate the tokens of its text. This is high for prose, and low for text dense with numbers."""
        return len((self.system + self.text).encode(errors="replace")) // BYTES_PER_TOKEN

    def most_input_tokens(self) -> int:
        """Bound its tokens from above. No tokenizer makes more than a token of a byte."""
        written = (self.system + self.text + json.dumps(self.schema)).encode(errors="replace")
        return len(written) + _IMAGE_TOKENS * len(self.images) + _TEMPLATE_TOKENS

    def fingerprint(self, *context: str) -> str:
        parts = [p if isinstance(p, str) else [hashlib.sha256(p.read()).hexdigest()] for p in self.parts]
        described = json.dumps([context, self.system, parts, self.schema, self.temperature, self.sample])
        return hashlib.sha256(described.encode()).hexdigest()


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    input_tokens: int = 0  # both are 0 if the server gave no counts
    output_tokens: int = 0
    cut_off: bool = False
    thought: bool = False  # some of its output was thinking
    withheld: str = ""  # why the model or a filter gave no answer, or only part of one

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def is_counted(self) -> bool:
        """Whether the server counted both prompt and answer. Half a count would pass for a small bill."""
        return bool(self.input_tokens and (self.output_tokens or not self.text))


def enclose(*sections: tuple[str, Sequence[Part]]) -> tuple[Part, ...]:
    """Put each section between two marked lines, so that it cannot pass for the prompt around it.

    The mark is a hash of the text, so no text can contain it.
    """
    text = repr(sorted(part for _, parts in sections for part in parts if isinstance(part, str)))
    mark = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:10]
    flat = [
        part
        for title, parts in sections
        for part in (f"<<<{title} {mark}>>>", *parts, f"<<<end of {title} {mark}>>>\n")
    ]
    joined: list[Part] = []
    for is_text, run in groupby(flat, lambda part: isinstance(part, str)):
        alike = list(run)
        joined += ["\n".join(map(str, alike))] if is_text else alike
    return tuple(joined)


def fields(**properties: dict[str, Any]) -> dict[str, Any]:
    """An object's schema, in the subset that both OpenAI and Anthropic enforce."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def one_of(choices: Iterable[str]) -> dict[str, Any]:
    return {"type": "string", "enum": list(choices)}


def unreadable(why: str, text: str) -> ModelError:
    return ModelError(f"The answer {why}: {quote(text.strip())}" if text.strip() else "The answer is empty.")


def without_thinking(text: str) -> str:
    return _THINKING.sub("", text).strip()


def read_object(text: str, key: str) -> dict[str, Any]:
    """The JSON object that has `key`, with its keys in lower case, whatever prose or fence surrounds it.

    Objects that differ on `key` are refused: one of them may be quoted from the material under review.
    """
    said = without_thinking(text)
    for attempt in (said, _TRAILING_COMMA.sub("", said)):
        if found := [each for each in _objects(attempt) if key in each]:
            if len({word(each[key]) for each in found}) > 1:
                raise unreadable(f"gives more than one “{key}”", text)
            return found[-1]
    raise unreadable(f"holds no JSON with a “{key}”", text)


def word(value: object) -> str:
    """Normalise a choice to lower_case, however it is capitalised, spaced or decorated."""
    return "_".join(re.findall(r"[^\W_]+", str(value).casefold()))


def text_of(value: object, most: int = 5000) -> str:
    if isinstance(value, list):
        value = "\n".join(map(str, value))
    text = "" if value is None else str(value)
    return encodable(text).replace("\0", "").strip()[:most]


def _objects(text: str) -> Iterator[dict[str, Any]]:
    decoder = json.JSONDecoder(
        strict=False, object_hook=lambda found: {key.casefold(): value for key, value in found.items()}
    )
    end = 0
    for start in islice(_OBJECT_START.finditer(text), _MOST_OBJECTS):
        if start.start() >= end:
            try:
                found, end = decoder.raw_decode(text, start.start())
            except (ValueError, RecursionError):
                continue
            yield found
