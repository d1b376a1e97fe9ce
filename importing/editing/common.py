"""What all edits share: cleaning typed text, keeping pairs in step, and reporting the result."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import click
from django.contrib import messages
from django.db.models import Model, QuerySet
from django.http import HttpRequest

from sidewise.command_line import echo_json
from sidewise.errors import InputError
from sidewise.formats.cells import quote, trim
from sidewise.formats.decoding import storable
from sidewise.formats.limits import MAX_CELL_CHARACTERS, MAX_NAME_CHARACTERS
from sidewise.formats.redaction import redact
from studies import dealing
from studies.locking import mark_boards_stale
from studies.models import Study

CHUNK = 5000

M = TypeVar("M", bound=Model)

SEEN = "shown to an annotator or a model judge, ruled on, or used as a check"

row_id = click.IntRange(1, 2**63 - 1)
yes_option = click.option("--yes", is_flag=True, help="Do not ask first.")


@dataclass
class Notice:
    news: str
    changed: bool = True
    notes: list[str] = field(default_factory=list)


def clean_name(name: str, what: str) -> str:
    name = trim(name)
    if not 1 <= len(name) <= MAX_NAME_CHARACTERS or storable(name) != name:
        raise InputError(f"{what} has 1 to {MAX_NAME_CHARACTERS} characters of text, unlike {quote(name)}.")
    return name


def clean_long_text(text: str, what: str) -> str:
    if len(text) > MAX_CELL_CHARACTERS:
        raise InputError(f"{what} has at most {MAX_CELL_CHARACTERS:,} characters.")
    return redact(storable(text))


def same_text(one: str, other: str) -> bool:
    """Whether two texts are the same but for their line ends, which a browser changes."""
    return with_plain_line_ends(one) == with_plain_line_ends(other)


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def in_chunks(rows: QuerySet[M], ids: Iterable[int]) -> Iterator[QuerySet[M]]:
    ordered = sorted(ids)
    for start in range(0, len(ordered), CHUNK):
        yield rows.filter(pk__in=ordered[start : start + CHUNK])


def seen_candidates(study: Study) -> set[int]:
    return {each for pair in study.pairs.filter(served=True).values_list("first", "second") for each in pair}


def pair_again(study: Study) -> None:
    """Bring the pairs into step with an edit, and mark the results as stale."""
    pairs = dealing.count_pairs(study)
    if pairs > dealing.MAX_PAIRS:
        raise InputError(f"That would make {pairs:,} pairs, over a study's limit of {dealing.MAX_PAIRS:,}.")
    dealing.sync_pairs(study)
    mark_boards_stale(study.pk)


def ask(question: str) -> str:
    try:
        return str(click.prompt(question, default="", show_default=False, err=True)).strip()
    except click.Abort:
        raise InputError("Nothing was changed. To go on without being asked, add --yes.") from None


def print_notice(study: Study, notice: Notice, as_json: bool, **more: Any) -> None:
    if as_json:
        told = {"changed": notice.changed, "message": notice.news, "notes": notice.notes}
        echo_json({"study": study.slug, **told, **more})
    else:
        click.echo("\n".join([notice.news, *notice.notes]))


def show_notice(request: HttpRequest, notice: Notice) -> None:
    level = messages.SUCCESS if notice.changed else messages.INFO
    messages.add_message(request, level, " ".join([notice.news, *notice.notes]))
