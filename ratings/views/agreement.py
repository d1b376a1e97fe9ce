"""The agreement monitor."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from annotate import settling
from ratings import results
from ratings.tables import Axis, plot
from ratings.views.dashboard import live_page
from sidewise.wording import slice_title
from studies.access import member_view, study_page
from studies.models import Member
from studies.rubrics import dimension_names

Row = dict[str, Any]
MOST_KAPPAS = 10
MOST_VOTES = 200


@member_view()
def agreement(request: HttpRequest, member: Member) -> HttpResponse:
    result = results.ask(member.study, results.KIND)

    def context() -> Row:
        found = result.value
        if found.get("raw_agreement") is None:
            return {"found": found}
        names = dimension_names(member.study)
        tables = {
            "By slice": [{**row, "name": slice_title(row["slice"])} for row in found["slices"]],
            "Over time": [{**row, "name": _period(row)} for row in found["over_time"]],
            "By dimension": [
                {**row, "name": names.get(row["dimension"], row["dimension"]), "low": None}
                for row in found["dimensions"]
                if row["pairs"]
            ],
        }
        axis = Axis.around([row for rows in tables.values() for row in rows], "alpha", 0)
        invited = member.study.annotators.exclude(label="") if member.can_edit else []
        labels = {each.pseudonym: each.label for each in invited}
        kappas = [
            row | {f"{side}_name": labels.get(row[side], row[side]) for side in "ab"}
            for row in sorted(found["cohen_kappas"], key=lambda row: -row["kappa"])
        ]
        disputed = _disputed(member, found["disputed"])
        halves = (
            [kappas]
            if len(kappas) <= 2 * MOST_KAPPAS
            else [kappas[:MOST_KAPPAS], kappas[-MOST_KAPPAS:][::-1]]
        )
        return {
            "found": found,
            "disputed": disputed,
            "hides_votes": len(disputed) < len(found["disputed"]),
            "tables": [(title, plot(rows, "alpha", axis=axis)) for title, rows in tables.items() if rows],
            "kappas": list(
                zip(["All"] if len(halves) == 1 else ["Most alike", "Least alike"], halves, strict=True)
            )
            if kappas
            else [],
        }

    return live_page(request, member, "ratings/agreement.html", result, context)


def _disputed(member: Member, rows: list[Row]) -> list[Row]:
    """Mark the disputed pairs that are settled, and leave out those that this member has yet to judge."""
    judged = member.study.judgments.filter(pair__in=[row["pair"] for row in rows], claim__isnull=False)
    settled = set(judged.filter(claim__pair__agreed__isnull=False).values_list("pair", flat=True))
    if (hidden := settling.yet_to_judge(member)) is not None:
        names = set(judged.filter(claim__pair__in=hidden).values_list("pair", flat=True))
        rows = [row for row in rows if row["pair"] not in names]
    return [row | {"is_settled": row["pair"] in settled} for row in rows]


def _period(row: Row) -> str:
    start, end = (datetime.fromisoformat(row[key]) for key in ("start", "end"))
    return f"{start:%d %b %H:%M} to {end:{'%H:%M' if start.date() == end.date() else '%d %b %H:%M'}}"


@member_view()
def disputed(request: HttpRequest, member: Member) -> HttpResponse:
    """A pair as the statistics name it. One that was judged here opens with its candidates."""
    asked = {
        name: request.GET.get(name, "").replace("\x00", "")
        for name in ("pair", "scenario", "a", "b", "step_limit")
    }
    systems = (asked["a"], asked["b"])
    votes = member.study.judgments.counted().filter(
        scenario=asked["scenario"],
        pair=asked["pair"],
        system_a__in=systems,
        system_b__in=systems,
        step_limit=int(asked["step_limit"][:9]) if asked["step_limit"].isdecimal() else None,
    )
    if pair_id := votes.exclude(claim=None).values_list("claim__pair", flat=True).first():
        return redirect("pair", member.study.slug, pair_id)
    listed = votes.select_related("annotator").order_by("pk")[:MOST_VOTES]
    return study_page(request, member, "ratings/disputed.html", asked=asked, judgments=listed)
