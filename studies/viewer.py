"""What templates/viewer/side.html needs to show a candidate."""

from __future__ import annotations

import base64
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sidewise.display.outline import first_difference
from studies import outlines
from studies.blinding import blind_of
from studies.media import open_media
from studies.models import Candidate, Content, Media, Scenario, Study
from studies.text_responses import edition_of

LARGEST_INLINE_BYTES = 150_000


def viewer_sides(
    study: Study,
    scenario: Scenario,
    candidates: Sequence[Candidate],
    media_urls: Sequence[str],
    result_first: bool,
) -> list[dict[str, Any]]:
    """One or two sides. The addresses of a side's files and long texts start with its `media_url`."""
    content_ids = [candidate.content_id for candidate in candidates]
    bodies = outlines.pages(study, scenario.prompt, content_ids)
    sides: list[dict[str, Any]] = [
        {"letter": letter, "media_url": url, **body}
        for letter, url, body in zip("ab", media_urls, bodies, strict=False)
    ]
    runs = [side for side in sides if side["is_run"]]
    edition = edition_of(blind_of(study, scenario.prompt).fingerprint)
    for side in runs:
        side["text_url"] = f"{side['media_url']}text/{edition}/"
        side["result_first"] = result_first
    if any(side["video"] is not None or side["last_screen"] is not None for side in runs):
        _add_media(sides, content_ids)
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
    rows = {row[0]: row for row in ready.values_list("pk", "width", "height", "key")}
    sizes = {pk: (width, height) for pk, width, height, _ in rows.values()}
    for side, content_id in zip(sides, content_ids, strict=True):
        files = {index: sizes[pk] for index, pk in enumerate(media_ids[content_id]) if pk in sizes}
        video = side["video"] if side["video"] in files else None
        screens = {index: size for index, size in files.items() if index != video}
        side["video_url"] = "" if video is None else f"{side['media_url']}{video}/full"
        side["poster_url"] = ""
        opens_on_last = side["result_first"] and side["last_screen"] in screens
        poster = side["last_screen"] if opens_on_last else min(screens, default=None)
        if poster is not None and side["is_staged"]:
            inline = _inline(Media(key=rows[media_ids[content_id][poster]][3]))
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
    """The opening screen travels with the page, so it shows at once and nothing is leased ahead of time."""
    with suppress(OSError), open_media(screenshot, "light") as file:
        if len(content := file.read(LARGEST_INLINE_BYTES + 1)) <= LARGEST_INLINE_BYTES:
            return f"data:image/webp;base64,{base64.b64encode(content).decode()}"
    return ""
