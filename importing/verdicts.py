"""Check a file of a model's verdicts against a study, before any of it is stored."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

import pandas as pd

from annotate.models import Judgment
from importing.batches import IDENTITY, NewJudgments
from importing.models import Import
from sidewise.errors import InputError
from sidewise.formats.cells import quote
from sidewise.formats.records import CandidateRecord
from sidewise.wording import list_of
from studies.models import Candidate, Study

_MATCHED_BY = ("scenario", "pair", "system_a", "system_b")
_ASKED = ("scenario", "pair", "step_limit", "system_a", "a_attempt", "system_b", "b_attempt")

Cells = tuple[str, ...]


def check(
    study: Study, additions: Sequence[NewJudgments], arriving: Sequence[CandidateRecord]
) -> tuple[list[NewJudgments], list[str]]:
    """Spell the verdicts' names as the study does, and count those that match its pairs.

    Returns them with the warnings. Raises if none match, or if the model has judged their pairs already.
    """
    known, checked, warnings = _KnownPairs(study, arriving), list[NewJudgments](), list[str]()
    for addition in additions:
        name, total = addition.file.name, len(addition.new)
        frame, respelled = known.respell(addition.new)
        if respelled:
            warnings.append(
                f"{name}: letter case aside, it has the study’s {list_of(respelled)}, and is read so."
            )
        unmatched = [
            (row, cells)
            for row, cells in zip(frame.index, _cells(frame, _MATCHED_BY), strict=True)
            if not known.has(*cells)
        ]
        if unmatched and known.systems:
            row, (scenario, pair, a, b) = unmatched[0]
            example = f"{quote(a)} against {quote(b)} on {quote(scenario or pair)}"
            if len(unmatched) == len(addition.hashes):
                cause = f"none of its {total:,} verdicts is on a pair of this study. This one is {example}"
                raise InputError(cause, file=name, row=row)
            warnings.append(
                f"{name}: {total - len(unmatched):,} of its {total:,} new verdicts match a pair of this "
                f"study. The rest, such as {example} in row {row}, cannot be compared yet."
            )
        checked.append(replace(addition, new=frame, matched=total - len(unmatched)))
    _refuse_repeats(study, checked)
    return checked, warnings


class _KnownPairs:
    """The pairs that a study has candidates or people's judgments for."""

    def __init__(self, study: Study, arriving: Sequence[CandidateRecord]) -> None:
        self._systems_in: dict[str, set[str]] = defaultdict(set)
        held = Candidate.objects.filter(study=study.pk).values_list("scenario__name", "system__name")
        for scenario, system in (*held, *((each.scenario, each.system) for each in arriving)):
            self._systems_in[scenario].add(system)
        judged = set(Judgment.objects.filter(study=study.pk).counted().values_list(*_MATCHED_BY).distinct())
        self._judged = {(name, *sorted(row[2:])) for row in judged for name in row[:2] if name}
        self.scenarios = {*self._systems_in, *(row[0] for row in judged)}
        self.systems = set[str]().union(*self._systems_in.values(), *(row[2:] for row in judged))

    def has(self, scenario: str, pair: str, a: str, b: str) -> bool:
        is_judged = any((name, *sorted((a, b))) in self._judged for name in (scenario, pair))
        return is_judged or {a, b} <= self._systems_in.get(scenario, set())

    def respell(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        """Mend names that differ from the study's only in case. Also returns those names, quoted."""
        mended = set[str]()
        for column, names in {
            "scenario": self.scenarios,
            "system_a": self.systems,
            "system_b": self.systems,
        }.items():
            if column in frame:
                spellings = _spellings(frame[column].unique(), names)
                frame = frame.assign(**{column: frame[column].map(spellings)})
                mended |= {ours for theirs, ours in spellings.items() if theirs != ours}
        return frame, [quote(name) for name in sorted(mended)]


def _spellings(given: Iterable[str], known: set[str]) -> dict[str, str]:
    """Map each given name to the one known name that equals it but for case, or else to itself."""
    alike = defaultdict(list)
    for name in known:
        alike[name.casefold()].append(name)
    return {name: found[0] if len(found := alike[name.casefold()]) == 1 else name for name in given}


def _refuse_repeats(study: Study, additions: Sequence[NewJudgments]) -> None:
    """Refuse a second file of verdicts on the same pairs, since both would count.

    The other order of a pair may come in a file of another name, and a file may grow.
    """
    stored = Judgment.objects.filter(study=study.pk).visible()
    stored = stored.filter(annotator__identity=f"{IDENTITY}{additions[0].model_judge}")
    origins = {_as_text(row[2:]): row[:2] for row in stored.values_list("batch__file_name", "batch", *_ASKED)}
    for addition in additions:
        name, asked = addition.file.name, list(_cells(addition.new, _ASKED))
        for row, cells in () if addition.has_grown else zip(addition.new.index, asked, strict=True):
            swapped = origins.get((*cells[:3], *cells[5:], *cells[3:5]))
            is_same_name = swapped and PurePath(swapped[0]).name == PurePath(name).name
            if origin := origins.get(cells) or (swapped if is_same_name else None):
                raise InputError(
                    f"{quote(str(addition.model_judge))} has a verdict on this pair already, from "
                    f"{origin[0]}, and both would count. {_how_to_replace(study, origin[1])} To keep both, "
                    "import this one under another model judge’s name",
                    file=name,
                    row=row,
                )
        origins |= dict.fromkeys(asked, (name, None))


def _how_to_replace(study: Study, batch: int | None) -> str:
    """Say how to take back a file of verdicts. With no `batch`, it is part of this very import."""
    if batch is None:
        return "Import only the file that is right."
    for pk, batches in study.imports.filter(status=Import.Status.DONE).values_list("pk", "journal__batches"):
        if batch in (batches or ()):
            return (
                "To replace that file, undo its import (on the Imports page, or with "
                f"`sidewise undo {study.slug} {pk}`), and import this one again."
            )
    return "To replace that file, remove the judge on its page, and import this one again."


def _cells(frame: pd.DataFrame, columns: Sequence[str]) -> Iterator[Cells]:
    return map(
        _as_text, frame.reindex(columns=list(columns)).astype(object).itertuples(index=False, name=None)
    )


def _as_text(cells: Iterable[object]) -> Cells:
    return tuple(str(cell) if isinstance(cell, str | int) else "" for cell in cells)
