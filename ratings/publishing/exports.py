"""A study's data in the shapes that other tools take. Each is written as it is read."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from ratings.frames import model_verdicts
from sidewise.errors import InputError
from sidewise.formats.cells import quote
from studies.kinds import all_kinds, kind_of
from studies.models import Study


class Format(NamedTuple):
    file_name: str
    summary: str
    write: Callable[..., Iterable[str | bytes]]  # given the study
    takes_verdicts: bool = False  # and then perhaps a model's verdicts, in place of people's judgments


def json_lines(rows: Iterable[dict[str, Any]]) -> Iterator[str]:
    return (json.dumps(row, default=datetime.isoformat) + "\n" for row in rows)


def format_names() -> list[str]:
    return list(dict.fromkeys(name for kind in all_kinds() for name in kind.part("exports").FORMATS))


def formats_of(study: Study) -> dict[str, Format]:
    return dict(kind_of(study).part("exports").FORMATS)


def export(study: Study, name: str, model_judge: str | None = None) -> Iterator[bytes]:
    formats = formats_of(study)
    if name not in formats:
        raise InputError(f"This study can be exported as {', '.join(formats)}.")
    if model_judge is None:
        parts = formats[name].write(study)
    else:
        judges = model_verdicts(study)
        if model_judge not in judges:
            known = (
                f"There are those of {', '.join(map(quote, judges))}." if judges else "No model has judged."
            )
            raise InputError(f"This study has no verdicts of {quote(model_judge)}. {known}")
        if not formats[name].takes_verdicts:
            able = ", ".join(key for key, each in formats.items() if each.takes_verdicts)
            raise InputError(f"A model’s verdicts can be exported as {able}.")
        parts = formats[name].write(study, judges[model_judge])
    return (part.encode() if isinstance(part, str) else part for part in parts)
