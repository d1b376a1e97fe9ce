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
from ratings.models import Leaderboard, Result, pack, unpack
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
    """The value is what the page draws. What grows with the square of the systems is packed."""
    study, is_pooled = result.study, bool(result.options.get("pooled"))
    view = view_of(study)
    judgments, note = view.judgments, {"note": status_line(view)}
    frame = load_frame(study, _EXPLAINED, scores=True, judgments=judgments)
    if frame.empty:
        nothing: Row = {"dimensions": [], "slices": [], "contrasts": [], "step_limit_gaps": []}
        return Computed(nothing | note | {"all_step_limit_gaps": []})
    boards: list[Leaderboard] = []

    def keep(board: sidewise.Leaderboard) -> Row:
        boards.append(stored := Leaderboard.of(board.to_dict(), result, len(boards), ""))
        return {**stored.headline, "position": stored.position}

    terms = view.terms(frame)
    analysis = analyse(frame, terms, pool_step_limits=is_pooled, keep=keep)
    if (styled := _with_styles(study, judgments, frame)) is not None:
        parts = split_parts(styled, terms, pool_step_limits=is_pooled, keep=keep)
        for part, found in zip(parts, analysis["slices"], strict=True):
            found["style_board"] = part.controlled_board(part.frame, ["length", *FEATURES.values()])
    changes = analysis["step_limit_gaps"]
    clearest = heapq.nsmallest(MOST_CHANGES + 1, changes, key=lambda row: row["p"])
    packed = {"step_limit_gaps": clearest, "all_step_limit_gaps": pack(changes)}
    return Computed(analysis | note | packed, boards)


def analysis_json(result: Result) -> Row:
    """The analysis as `rate --explain --json` gives it, built only when it is read."""
    with snapshot():
        result.refresh_from_db()
        stored = list(result.leaderboards.all())
    if not (analysis := dict(result.value)):
        return {}

    def whole(board: Row) -> Row:
        found = stored[board["position"]].to_lazy_json()
        return {name: value for name, value in found.items() if name != "fingerprint"}

    def whole_slice(part: Row) -> Row:
        part = part | {"dimension_boards": map(whole, part["dimension_boards"])}
        if board := part["length_bias"].get("board"):
            part["length_bias"] = part["length_bias"] | {"board": whole(board)}
        if board := part.get("style_board"):
            part["style_board"] = whole(board)
        return part

    changes = unpack(analysis.pop("all_step_limit_gaps"))
    return analysis | {"slices": map(whole_slice, analysis["slices"]), "step_limit_gaps": changes}


def _with_styles(study: Study, judgments: JudgmentQuerySet, frame: pd.DataFrame) -> pd.DataFrame | None:
    """With the Markdown features of each side's plan or final answer. None if nothing judged has any."""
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
