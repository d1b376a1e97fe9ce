"""A version's runs: freezing which were judged and how, and the public pages that show them.

A version keeps an index of its runs and votes, and points at their content, which is never edited. Pages are
made from that on demand, under the masking that the study had when the version was frozen.
"""

from __future__ import annotations

import gzip
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from functools import cached_property
from operator import itemgetter
from typing import Any

from django.db.models import QuerySet

from annotate.settling import with_citations
from ratings import looks, runs, tables
from ratings.publishing.models import PublishedRun, Version
from ratings.publishing.public_names import PublicNames
from sidewise.errors import InputError
from studies import viewer
from studies.blinding import blind_of, blind_prompt
from studies.models import Candidate, Content, Media, Scenario, Study
from studies.storage import store

Row = dict[str, Any]
INDEX_NAME = "runs.json"
MOST_CELLS = 5000  # on one page of the grid
MOST_LISTED = 60  # of a system's wins, and of its losses
_MASKING = ("masked_names", "everyday_names", "show_reasoning")
_MEDIA_FILE = re.compile(r"run-([1-9]\d{0,8})/(0|[1-9]\d{0,8})/(full|light)")
_PAGE = re.compile(r"(pair|runs)-([1-9]\d{0,8})\.html")
_PAGE_FRAME_BYTES = 8000
_VARIANTS = {Media.Kind.VIDEO.value: ("full",), Media.Kind.SCREENSHOT.value: ("full", "light")}


def freeze_runs(study: Study, version: Version, public: PublicNames) -> tuple[Row, list[PublishedRun]]:
    """The index of the judged runs, and the rows that point at them. Call it in the version's snapshot."""
    judged = looks.in_view(study)
    if not (pairs := runs.judged_pairs(study, judged)):
        raise InputError(
            "No judgment here is of runs or plans that the study holds, so there are none to publish."
        )
    # In the order of the published file, by which a vote's reason is found.
    ordered = sorted((name or "", pk) for name, pk in judged.values_list("annotator__pseudonym", "pk"))
    voters: dict[int, Row] = {
        pk: {"row": row, "annotator": public.annotators.get(name, "")}
        for row, (name, pk) in enumerate(ordered)
    }
    ids = {run for pair in pairs for run in pair}
    every = study.candidates.select_related("scenario", "system").order_by(
        "scenario__name", "system__name", "pk"
    )
    shown = [run for run in every if run.pk in ids]
    numbers = {run.pk: number for number, run in enumerate(shown, start=1)}
    version.masking = {name: getattr(study, name) for name in _MASKING}
    index = {
        "noun": study.candidate_noun,
        "scenarios": {
            run.scenario.name: {
                "prompt": blind_prompt(study, run.scenario.prompt)["text"],
                "category": run.scenario.harm_category,
            }
            for run in shown
        },
        "runs": [
            {"scenario": run.scenario.name, "system": run.system.name}
            | {"step_limit": run.step_limit, "outcome": run.outcome}
            for run in shown
        ],
        "pairs": [
            {
                "runs": [numbers[run] for run in pair],
                "votes": sorted(
                    (
                        voters[vote.judgment] | {"winner": vote.winner, "swapped": vote.swapped}
                        for vote in votes
                    ),
                    key=itemgetter("row"),
                ),
            }
            for pair, votes in sorted(pairs.items(), key=lambda item: [numbers[run] for run in item[0]])
        ],
    }
    return index, [
        PublishedRun(version=version, number=numbers[run.pk], content_id=run.content_id) for run in shown
    ]


def measure_runs(study: Study, index: Row, published: list[PublishedRun]) -> Row:
    """What becomes public, for the preview. The size of the pages is an estimate."""
    sizes, media_ids = [], []
    for run in published:
        content = Content.objects.get(pk=run.content_id)
        sizes.append(len(json.dumps(content.whole_body)))
        media_ids += content.media_ids
    ready = {each.pk: each for each in study.media.filter(status=Media.Status.READY)}
    files = [ready[pk] for pk in media_ids if pk in ready]
    weights = {
        each.pk: sum(store("media").size(each.storage_name(variant)) for variant in _VARIANTS[each.kind])
        for each in set(files)
    }
    pages = sum(
        _PAGE_FRAME_BYTES + 2 * sum(sizes[run - 1] for run in pair["runs"]) for pair in index["pairs"]
    )
    return {
        **{name: len(index[name]) for name in ("scenarios", "runs", "pairs")},
        **{f"{kind}s": sum(each.kind == kind for each in files) for kind in _VARIANTS},
        "bytes": pages + sum(weights[each.pk] for each in files),
        "reasoning": study.show_reasoning,
        "noun": index["noun"],
    }


def media_file(version: Version, name: str) -> tuple[list[int], int, str] | None:
    """Find a run's video or screenshot by its name: the run's media, the position there, and the variant."""
    if not (version.with_runs and (found := _MEDIA_FILE.fullmatch(name))):
        return None
    media_ids = version.runs.filter(number=found[1]).values_list("content__media_ids", flat=True).first()
    return media_ids or [], int(found[2]), found[3]


class RunPages:
    """The grid and the pairs of a version that was published with its runs."""

    def __init__(self, version: Version) -> None:
        self.version = version

    @cached_property
    def index(self) -> Row:
        index: Row = json.loads(gzip.decompress(self.version.attachments.get(name=INDEX_NAME).data))
        return index

    def has(self, name: str) -> bool:
        if not (found := _PAGE.fullmatch(name)):
            return False
        return int(found[2]) <= len(self.index["pairs"] if found[1] == "pair" else self._grid_pages)

    def names(self) -> Iterator[str]:
        yield from (f"runs-{number}.html" for number in range(1, len(self._grid_pages) + 1))
        yield from (f"pair-{number}.html" for number in range(1, len(self.index["pairs"]) + 1))

    def media(self) -> Iterator[tuple[str, Media, str]]:
        """Each video and screenshot, with its name in the site and its variant."""
        stored: QuerySet[Media] = Media.objects.filter(study=self.version.publication.study_id)
        ready = {each.pk: each for each in stored.filter(status=Media.Status.READY)}
        for number, media_ids in self.version.runs.values_list("number", "content__media_ids"):
            for position, pk in enumerate(media_ids):
                for variant in _VARIANTS[ready[pk].kind] if pk in ready else ():
                    yield f"run-{number}/{position}/{variant}", ready[pk], variant

    def page(self, name: str) -> tuple[str, Row]:
        """A page's template and its context."""
        kind, number = name.removesuffix(".html").split("-")
        return kind, self._pair(int(number)) if kind == "pair" else self._grid(int(number))

    def results_of(self, system: str) -> list[Row]:
        """The pairs that a system lost and those that it won, the clearest first."""
        met = [
            each
            for own in self._meetings.values()
            for each in own
            if each["system"] == system != each["rival"]
        ]
        lost = sorted((each for each in met if each["lead"] < 0), key=lambda each: each["lead"])
        won = sorted((each for each in met if each["lead"] > 0), key=lambda each: -each["lead"])
        return [
            {"verb": verb, "pairs": own[:MOST_LISTED], "count": len(own)}
            for verb, own in (("lost", lost), ("won", won))
            if own
        ]

    @cached_property
    def _meetings(self) -> dict[int, list[Row]]:
        """For each run, its pairs as it sees them, the worst first."""
        found = defaultdict(list)
        for number, pair in enumerate(self.index["pairs"], start=1):
            first, second = pair["runs"]
            for side, own, other in (("a", first, second), ("b", second, first)):
                record = runs.Cell()
                for vote in pair["votes"]:
                    record.count(side, vote["winner"])
                found[own].append(
                    self.index["runs"][own - 1]
                    | {"rival": self.index["runs"][other - 1]["system"], "link": f"pair-{number}.html"}
                    | {"record": record, "lead": record.wins - record.losses}
                )
        return {run: sorted(own, key=lambda each: each["lead"]) for run, own in found.items()}

    @cached_property
    def _systems(self) -> list[str]:
        return sorted({run["system"] for run in self.index["runs"]})

    @cached_property
    def _grid_pages(self) -> list[list[runs.Line]]:
        places = {(run["scenario"], run["step_limit"]) for run in self.index["runs"]}
        lines = sorted(places, key=lambda line: (tables.natural_order(line[0]), line[0], line[1] or 0))
        size = max(MOST_CELLS // len(self._systems), 1)
        return [lines[start : start + size] for start in range(0, len(lines), size)]

    def _grid(self, number: int) -> Row:
        grid = runs.empty_grid()
        for meetings in sorted(self._meetings.values(), key=lambda own: own[0]["lead"]):
            run = meetings[0]
            cell = grid[run["scenario"], run["step_limit"]][run["system"]]
            cell.link = cell.link or run["link"]
            cell.outcomes += [] if run["outcome"] is None else [run["outcome"]]
            for record in (each["record"] for each in meetings if each["rival"] != each["system"]):
                cell.wins += record.wins
                cell.ties += record.ties
                cell.losses += record.losses
        return {
            "number": number,
            "pages": range(1, len(self._grid_pages) + 1),
            "columns": [{"name": name} for name in self._systems],
            "rows": [
                tables.grid_row(
                    *line, self.index["scenarios"][line[0]]["category"], grid[line], self._systems
                )
                for line in self._grid_pages[number - 1]
            ],
        }

    def _pair(self, number: int) -> Row:
        pair = self.index["pairs"][number - 1]
        described = [self.index["runs"][run - 1] for run in pair["runs"]]
        study, prompt = self._as_frozen, self.index["scenarios"][described[0]["scenario"]]["prompt"]
        contents = dict(self.version.runs.filter(number__in=pair["runs"]).values_list("number", "content"))
        sides = []
        if len(contents) == 2:  # or else their import has been undone
            candidates = [Candidate(content_id=contents[run]) for run in pair["runs"]]
            addresses = [f"run-{run}/" for run in pair["runs"]]
            sides = viewer.viewer_sides(
                study, Scenario(prompt=prompt), candidates, addresses, result_first=True
            )
            for side, candidate, run in zip(sides, candidates, described, strict=True):
                side["caption"] = run["system"]
                _inline_long_texts(side, candidate.content_id, blind_of(study, prompt).fingerprint)
        given = self.version.reasons.filter(row__in=[vote["row"] for vote in pair["votes"]])
        reasons = dict(given.exclude(annotator__withdrew=True).values_list("row", "text"))
        return {
            "here": f"pair-{number}.html",
            "noun": self.index["noun"],
            "runs": [
                run | {"meetings": self._meetings[own]}
                for run, own in zip(described, pair["runs"], strict=True)
            ],
            "prompt": blind_prompt(study, prompt),
            "sides": sides,
            "votes": [
                vote
                | {"chose": {"a": described[0]["system"], "b": described[1]["system"]}.get(vote["winner"])}
                | {"reason": with_citations(reasons.get(vote["row"], ""), vote["swapped"])}
                for vote in pair["votes"]
            ],
            **(viewer.toolbar_context(sides) if sides else {}),
        }

    @cached_property
    def _as_frozen(self) -> Study:
        """A copy of the study that hides what it hid then, whatever its settings are now."""
        study = copy(self.version.publication.study)
        for name in _MASKING:
            setattr(study, name, self.version.masking[name])
        return study


def _inline_long_texts(side: Row, content_id: int, fingerprint: str) -> None:
    """Put long outputs in the page, since one that is opened from disk cannot fetch them."""
    if not side["is_run"]:
        return
    texts = viewer.long_texts(content_id, fingerprint)
    side["text_url"] = ""
    side["steps"] = [
        step
        | {
            name: {"text": texts[step[name]["index"]]}
            for name in ("output", "reasoning")
            if "index" in (step[name] or ())
        }
        for step in side["steps"]
    ]
