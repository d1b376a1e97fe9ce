"""Why one system wins."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from django.http import HttpRequest, HttpResponse

from ratings import explanations, results, tables
from ratings.boards import INTERIM
from ratings.explanations import MOST_CHANGES
from ratings.looks import is_interim, waits_for_looks
from ratings.tables import Axis, contrast_rows, importance_tables, marked, plot
from ratings.views.dashboard import live_page
from sidewise.reports.analysis import sentences_of
from sidewise.reports.grid import limit_label
from sidewise.reports.leaderboard import Leaderboard
from studies.access import member_view
from studies.models import Member
from studies.rubrics import dimension_names

Row = dict[str, Any]
MOST_SYSTEMS = 20  # in each dimension, unless the page is of one
_DRAWN = ("importance", "side_bias", "length_bias")  # any other statistic is shown as its sentence


@member_view()
def why(request: HttpRequest, member: Member) -> HttpResponse:
    wanted = request.GET.get("limit")
    result = results.ask(member.study, explanations.KIND, pooled=wanted == "pooled")

    def context() -> Row:
        slices = result.value.get("slices")
        if not slices:
            return {"note": result.value.get("note") if waits_for_looks(member.study) else ""}
        names = dimension_names(member.study)
        chosen = next((each for each in slices if str(_step_limit(each)) == wanted), slices[0])
        changes = result.value["step_limit_gaps"]
        by_limit = (
            results.ask(member.study, explanations.KIND).value.get("slices", []) if result.key else slices
        )
        limits = [_step_limit(each) for each in by_limit]
        links = [(str(limit), limit_label(limit)) for limit in limits]
        return {
            "limit_links": [*links, ("pooled", limit_label(...))] if len(links) > 1 else [],
            "limit_key": "pooled" if wanted == "pooled" else str(_step_limit(chosen)),
            "note": result.value.get("note"),
            "interim": INTERIM if is_interim(member.study) else "",
            "changes": plot(marked(changes[:MOST_CHANGES]), "difference", 0),
            "contrasts": contrast_rows(result.value.get("contrasts", []), lambda key: names.get(key, key)),
            "changes_abridged": len(changes) > MOST_CHANGES,
            **_slice_context(chosen, lambda key: names.get(key, key), request.GET.get("dimension")),
        }

    return live_page(request, member, "ratings/why.html", result, context)


def _step_limit(part: Row) -> Any:
    return part["slice"].get("step_limit", ...)


def _slice_context(found: Row, name_of: Callable[[str], str], only: str | None) -> Row:
    length = found["length_bias"]
    controlled = length.get("board")
    systems = sorted(
        {profile["system"] for profile in found["profiles"]}
        | {row["system"] for row in (controlled["ratings"] if controlled else [])}
    )
    scores = [{**score, "system": each["system"]} for each in found["profiles"] for score in each["scores"]]
    axis = Axis.around(scores, "mean")
    boards = {
        board.slice["dimension"]: board for board in map(Leaderboard.from_dict, found["dimension_boards"])
    }
    keys = list(dict.fromkeys(score["dimension"] for score in scores))
    most = None if only in keys else MOST_SYSTEMS

    def dimension(key: str) -> Row:
        means, board = [each for each in scores if each["dimension"] == key], boards.get(key)
        highest = sorted(means, key=lambda each: -each["mean"])[:most]
        drawn = highest if len(means) > MOST_SYSTEMS else means
        return {
            "key": key,
            "name": name_of(key),
            "of_systems": len(means) if len(highest) < len(means) else None,
            "profile": plot(drawn, "mean", systems=systems, axis=axis),
            "board": board and tables.ratings_table(replace(board, ratings=board.ratings[:most]), systems),
        }

    return {
        "found": found,
        "dimensions": [dimension(key) for key in keys if most or key == only],
        "is_of_one_dimension": not most,
        "importance": importance_tables(found["importance"], name_of) if found["importance"] else None,
        "biases": [
            {"name": name, **bias, "plot": plot([bias], "points", 0) if "points" in bias else None}
            for name, bias in (("Side", found["side_bias"]), ("Length", length))
        ],
        "others": [
            (name.replace("_", " "), text) for name, text in sentences_of(found).items() if name not in _DRAWN
        ],
        "controlled": [
            tables.ratings_table(Leaderboard.from_dict(board), systems)
            for board in (controlled, found.get("style_board"))
            if board
        ],
    }
