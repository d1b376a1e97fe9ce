"""What a model is given of a study: the same blinded words and pictures as people."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

from sidewise.judges.displays import Fitted, display_parts, display_text, fitted_parts, is_video_only
from sidewise.judges.messages import Image, ModelError
from studies.blinding import blind_of, blind_prompt, blind_reference, displays
from studies.media import read_media
from studies.models import Candidate, Content, Media, Scenario, Study


def criteria_of(study: Study) -> dict[str, Any]:
    """The options of a `RubricVerifier`, as a judge stores them."""
    return {
        "dimensions": study.rubric.asked,
        "mode": study.rubric.mode,
        "instructions": blind_of(study).masker.mask(study.instructions),
        "allow_ties": study.allow_ties,
    }


def situation_of(study: Study, scenario: Scenario) -> str:
    return blind_prompt(study, scenario.prompt)["text"]


def briefing_of(study: Study, scenario: Scenario) -> str:
    """What a judge is told of a scenario: its prompt, and the reference that annotators have."""
    situation, reference = situation_of(study, scenario), blind_reference(study, scenario)
    return f"{situation}\n\nReference material:\n\n{reference['text']}" if reference else situation


def parts_of(
    study: Study, scenario: Scenario, candidate: Candidate, screenshots: int, room: int | None
) -> Fitted:
    """A candidate as a model's input, within `room` bytes if that is given."""
    (display,) = displays(study, scenario.prompt, [candidate.content_id])
    if is_video_only(display):
        raise ModelError("One of the runs is a video with no steps, which a model is not shown.")
    readers = screens_of(candidate) if screenshots and "steps" in display else {}
    screens = {index: Image(read) for index, read in readers.items()}
    if room is None:
        return Fitted(display_parts(display, screens, screenshots))
    return fitted_parts(display, screens, screenshots, room)


def texts_of(study: Study, scenario: Scenario, candidates: Sequence[Candidate]) -> list[str | None]:
    """Each candidate's blinded text, or None for a run that is only a video."""
    shown = displays(study, scenario.prompt, [candidate.content_id for candidate in candidates])
    return [None if is_video_only(display) else display_text(display) for display in shown]


def screens_of(candidate: Candidate) -> dict[int, Callable[[], bytes]]:
    """For each of a run's screenshots that is ready, by its position, a function that reads it."""
    media_ids = Content.objects.values_list("media_ids", flat=True).get(pk=candidate.content_id)
    ready = Media.objects.filter(status=Media.Status.READY, kind=Media.Kind.SCREENSHOT).in_bulk(media_ids)
    # The guard puts one screen in several requests in a row, and each read may be a download.
    read = lru_cache(maxsize=8)(read_media)
    return {index: partial(read, ready[pk], "full") for index, pk in enumerate(media_ids) if pk in ready}
