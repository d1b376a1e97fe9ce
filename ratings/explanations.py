"""Why one system wins, for a study."""

from __future__ import annotations

import heapq
from typing import Any

import pandas as pd
from django.db.models import Q

import sidewise
from annotate.models import JudgmentQuerySet
from ratings.frames import load_frame
from ratings.looks import status_line, view_of
from ratings.models import Result, StoredBoard, compress, decompress
from ratings.results import Computed, register
from sidewise.display.style import FEATURES, style_of
from sidewise.reports.explanations import analyse, split_parts
from studies.locking import snapshot
from studies.models import Study

KIND = "why"
_EXPLAINED = ("a_length", "b_length", "newer", "candidate_a", "candidate_b")
MOST_CHANGES = 30

Row = dict[str, Any]


def explain(result: Result) -> Computed:
    """Work out why one system wins. The value is what the page draws, and the rest is stored beside it."""
    study, is_pooled = result.study, bool(result.options.get("pooled"))
    view = view_of(study)
    judgments, note = view.judgments, {"note": status_line(view)}
    frame = load_frame(study, _EXPLAINED, scores=True, judgments=judgments)
    if frame.empty:
        nothing: Row = {"dimensions": [], "slices": [], "contrasts": [], "step_limit_gaps": []}
        return Computed(nothing | note, rows=compress([]))
    boards: list[StoredBoard] = []

    def keep(board: sidewise.Leaderboard) -> Row:
        boards.append(stored := StoredBoard.of(board, result, len(boards)))
        return {**stored.overview, "position": stored.position}

    terms = view.terms(frame)
    analysis = analyse(frame, terms, pool_step_limits=is_pooled, keep=keep)
    if (styled := _with_styles(study, judgments, frame)) is not None:
        parts = split_parts(styled, terms, pool_step_limits=is_pooled, keep=keep)
        for part, found in zip(parts, analysis["slices"], strict=True):
            found["style_board"] = part.controlled_board(part.frame, ["length", *FEATURES.values()])
    changes = analysis["step_limit_gaps"]
    clearest = heapq.nsmallest(MOST_CHANGES + 1, changes, key=lambda row: row["p"])
    return Computed(analysis | note | {"step_limit_gaps": clearest}, boards, compress(changes))


def analysis_json(result: Result, *, for_text: bool = False) -> Row:
    """The analysis as `rate --explain --json` gives it, built only when it is read.

    `for_text` gives plain values, and only as many as `format_analysis` prints.
    """
    with snapshot():
        result.refresh_from_db()
        stored = list(result.leaderboards.all())
    if not (analysis := dict(result.value)):
        return {}

    def whole(board: Row) -> Row:
        own = stored[board["position"]]
        return own.load().to_dict() if for_text else own.overview | own.comparisons()

    def whole_slice(part: Row) -> Row:
        if board := part["length_bias"].get("board"):
            part = part | {"length_bias": part["length_bias"] | {"board": whole(board)}}
        if for_text:
            return part
        part = part | {"dimension_boards": map(whole, part["dimension_boards"])}
        return part | {"style_board": whole(part["style_board"])} if part.get("style_board") else part

    changes = {} if for_text else {"step_limit_gaps": decompress(result.rows)}
    return analysis | changes | {"slices": map(whole_slice, analysis["slices"])}


def _with_styles(study: Study, judgments: JudgmentQuerySet, frame: pd.DataFrame) -> pd.DataFrame | None:
    """Add the Markdown features of each side's plan or final answer. None if nothing judged has any."""
    judged = study.candidates.filter(
        Q(pk__in=judgments.values("candidate_a")) | Q(pk__in=judgments.values("candidate_b"))
    )
    texts = judged.values_list("pk", "content__body__plan", "content__body__answer").iterator()
    styles = pd.DataFrame.from_dict(
        {pk: style_of(str(plan or answer or "")) for pk, plan, answer in texts}, orient="index"
    )
    if not styles.to_numpy().any():
        return None
    return frame.assign(
        **{f"{side}_{name}": frame[f"candidate_{side}"].map(styles[name]) for side in "ab" for name in styles}
    )


register(KIND, explain)
