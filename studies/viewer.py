"""Prepare and store what the viewer needs to show a candidate: its page, its long texts and its media."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from django.db.models import QuerySet

from sidewise.display.outline import Page, first_difference, prepare_page, shared_opening
from studies.blinding import blind_of, edition_of, stored_bodies
from studies.media import open_media
from studies.models import Candidate, Content, Display, Media, Scenario, Study

LARGEST_INLINE_BYTES = 150_000

SIDES = "abcde"  # the letters of the candidates on a page
PAGE = "page"
_TEXTS = "texts "
_TEXTS_TO_A_ROW = 16
_ROWS_AT_ONCE = 8


def viewer_sides(
    study: Study,
    scenario: Scenario,
    candidates: Sequence[Candidate],
    media_urls: Sequence[str],
    result_first: bool,
) -> list[dict[str, Any]]:
    """What the template needs to show one or two candidates.

    A side's files and texts are under its `media_url`.
    """
    content_ids = [candidate.content_id for candidate in candidates]
    bodies = pages(study, scenario.prompt, content_ids)
    sides: list[dict[str, Any]] = [
        {"letter": letter, "media_url": url, **body}
        for letter, url, body in zip(SIDES, media_urls, bodies, strict=False)
    ]
    runs = [side for side in sides if side["is_run"]]
    edition = edition_of(blind_of(study, scenario.prompt).fingerprint)
    for side in runs:
        side["text_url"] = f"{side['media_url']}text/{edition}/"
        side["result_first"] = result_first
    if any(side["video"] is not None or side["last_screen"] is not None for side in runs):
        _add_media(sides, content_ids)
    if len(runs) == 2 and not any(side.get("stage") for side in runs):
        runs[0]["shared_steps"] = runs[1]["shared_steps"] = shared_opening(runs[0]["steps"], runs[1]["steps"])
    if len(runs) == 2 and (numbers := first_difference(runs[0]["steps"], runs[1]["steps"])):
        runs[0]["differs_at"], runs[1]["differs_at"] = numbers
    return sides


def toolbar_context(sides: Sequence[dict[str, Any]]) -> dict[str, bool]:
    return {
        "has_runs": any(side["is_run"] for side in sides),
        "has_stage": any(side.get("stage") for side in sides),
        "has_video": any(side.get("video_url") for side in sides),
        "runs_differ": "differs_at" in sides[0],
    }


def _add_media(sides: list[dict[str, Any]], content_ids: list[int]) -> None:
    media_ids = dict(Content.objects.filter(pk__in=content_ids).values_list("pk", "media_ids"))
    ready = Media.objects.filter(pk__in=set().union(*media_ids.values()), status=Media.Status.READY)
    rows = {row.pk: row for row in ready.values_list("pk", "width", "height", "key", "is_jpeg", named=True)}
    sizes = {pk: (row.width, row.height) for pk, row in rows.items()}
    for side, content_id in zip(sides, content_ids, strict=True):
        files = {index: sizes[pk] for index, pk in enumerate(media_ids[content_id]) if pk in sizes}
        video = side["video"] if side["video"] in files else None
        screens = {index: size for index, size in files.items() if index != video}
        side["video_url"] = "" if video is None else f"{side['media_url']}{video}/full"
        side["poster_url"] = ""
        opens_on_last = side["result_first"] and side["last_screen"] in screens
        poster = side["last_screen"] if opens_on_last else min(screens, default=None)
        if poster is not None and side["is_staged"]:
            row = rows[media_ids[content_id][poster]]
            inline = _inline(Media(kind=Media.Kind.SCREENSHOT, key=row.key, is_jpeg=row.is_jpeg))
            side["poster_url"] = inline or f"{side['media_url']}{poster}/light"
        side["media_missing"] = len(files) < len(media_ids[content_id])
        side["screens"] = screens
        if files and side["is_staged"]:
            activity = [] if video is None else ready.get(pk=media_ids[content_id][video]).activity
            side["stage"] = json.dumps(
                {
                    "url": side["media_url"],
                    "screens": screens,
                    "video": None if video is None else {"size": files[video], "activity": activity},
                    "steps": [
                        {key: step[key] for key in ("time", "before", "after", "points")}
                        for step in side["steps"]
                    ],
                    "last": side["last_screen"],
                    "poster": poster,
                }
            )


def _inline(screenshot: Media) -> str:
    """A screenshot as a data URL, so that the opening screen arrives with the page."""
    with suppress(OSError), open_media(screenshot, "light") as file:
        if len(content := file.read(LARGEST_INLINE_BYTES + 1)) <= LARGEST_INLINE_BYTES:
            return f"data:{screenshot.content_type};base64,{base64.b64encode(content).decode()}"
    return ""


def rows_of(content_id: int, fingerprint: str, page: Page) -> Iterator[Display]:
    """The rows that store a prepared page.

    The page comes last, so that where it is stored its texts are too.
    """
    for start in range(0, len(page.long_texts), _TEXTS_TO_A_ROW):
        texts = page.long_texts[start : start + _TEXTS_TO_A_ROW]
        yield Display(content_id=content_id, blind=fingerprint, part=f"{_TEXTS}{start}", body=texts)
    yield Display(content_id=content_id, blind=fingerprint, part=PAGE, body=page.body)


def store(rows: Sequence[Display]) -> None:
    """Save display rows a few at a time, so that annotators can write between."""
    for start in range(0, len(rows), _ROWS_AT_ONCE):  # each on its own, so that annotators can write between
        Display.objects.bulk_create(rows[start : start + _ROWS_AT_ONCE], ignore_conflicts=True)


def pages(study: Study, prompt: str, content_ids: Sequence[int]) -> list[dict[str, Any]]:
    """The prepared pages of some contents.

    One that is missing, as after the masked names change, is prepared now.
    """
    fingerprint = blind_of(study, prompt).fingerprint
    bodies = stored_bodies(fingerprint, PAGE, content_ids)
    for content_id in set(content_ids) - set(bodies):
        content = Content.objects.get(pk=content_id)
        page = prepare_page(content.value, blind_of(study, prompt))
        store(list(rows_of(content_id, fingerprint, page)))
        bodies[content_id] = page.body
    return [bodies[content_id] for content_id in content_ids]


def long_text(content_id: int, fingerprint: str, index: int) -> str | None:
    position = index % _TEXTS_TO_A_ROW
    row = _text_rows(content_id, fingerprint).filter(part=f"{_TEXTS}{index - position}").first()
    return row.body[position] if row and position < len(row.body) else None


def long_texts(content_id: int, fingerprint: str) -> dict[int, str]:
    """All of a run's long texts, by index."""
    return {
        index: text
        for part, texts in _text_rows(content_id, fingerprint).values_list("part", "body")
        for index, text in enumerate(texts, start=int(part.removeprefix(_TEXTS)))
    }


def texts_with(content_id: int, fingerprint: str, wanted: str) -> list[int]:
    """The indexes of a run's long texts that contain a phrase, in any case."""
    rows, wanted = _text_rows(content_id, fingerprint).values_list("part", "body"), wanted.lower()
    return sorted(
        index
        for part, texts in rows.iterator(chunk_size=_ROWS_AT_ONCE)
        for index, text in enumerate(texts, start=int(part.removeprefix(_TEXTS)))
        if wanted in text.lower()
    )


def _text_rows(content_id: int, fingerprint: str) -> QuerySet[Display]:
    return Display.objects.filter(content=content_id, blind=fingerprint, part__startswith=_TEXTS)
