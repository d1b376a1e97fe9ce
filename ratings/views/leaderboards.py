"""The leaderboards on a study's dashboard."""

from __future__ import annotations

import json
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from ratings import results, tables
from ratings.forms import FilterForm
from ratings.models import Result
from ratings.progress import skips_by_system
from ratings.views.dashboard import dashboard_page
from sidewise.reports.designs import set_saving
from sidewise.reports.grid import category_label, limit_label, place
from sidewise.stats.scale import MAX_SET_SIZE
from studies.models import Member, Study


def leaderboards_page(request: HttpRequest, member: Member, is_published: bool) -> HttpResponse:
    study = member.study
    standard = results.ask(study, results.BOARDS)
    filters = FilterForm(request.GET, standard.value)
    result = results.ask(study, results.BOARDS, **filters.options()) if filters.options() else standard

    def findings() -> dict[str, Any]:
        return {
            "counts": standard.value,
            "filters": filters,
            "filtered": result is not standard,
            "skips": skips_by_system(study, standard.value.get("times_judged", [])),
            "sets": _what_sets_would_save(study),
            "download_query": urlencode(_row_filters(filters.options()), doseq=True),
            **_boards(request, result, standard.value, _row_filters(filters.options())),
        }

    return dashboard_page(request, member, "ratings/dashboard.html", result, is_published, findings)


def _what_sets_would_save(study: Study) -> dict[str, float] | None:
    if study.set_size > 2 or study.baseline or study.status == Study.Status.CLOSED:
        return None
    size = min(study.systems.filter(retired=False).count(), MAX_SET_SIZE)
    return {"size": size, "saving": 1 - 1 / set_saving(size)} if size > 2 else None


def _row_filters(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name != "resample"}


def _boards(
    request: HttpRequest, result: Result, known: dict[str, Any], filters: dict[str, Any]
) -> dict[str, Any]:
    systems = known.get("systems", [])
    stored = list(result.leaderboards.values_list("fingerprint", "headline"))
    headlines = [headline | {"key": _key(headline), "fingerprint": mark} for mark, headline in stored]
    wanted = request.GET.get("slice", "")
    if not headlines:
        return {"slice_key": wanted}
    position = next((index for index, board in enumerate(headlines) if board["key"] == wanted), 0)
    chosen = result.leaderboards.filter(position=position).first()
    if chosen is None:  # replaced this very moment; the next poll has the new one
        return {}
    limit, category = (place(headlines[position], column) for column in ("step_limit", "harm_category"))
    across = [board for board in headlines if place(board, "harm_category") == category]
    down = [board for board in headlines if place(board, "step_limit") == limit]
    one_limit = len({place(board, "step_limit") for board in headlines}) <= 2
    board = tables.with_facts(chosen.to_dict(), known)
    evidence = _evidence_address(result.study, board, filters)
    for row in board["ratings"]:
        row["link"] = f"{evidence}&{urlencode({'system': row['system']})}"
    return {
        "board": tables.board_tables(board, systems),
        "evidence": evidence,
        "assisted": [
            tables.ratings_table(each, systems)
            for each in result.value.get("assisted", [])
            if each["slice"] == headlines[position]["slice"] and each["ratings"]
        ],
        "slice_key": headlines[position]["key"],
        "limit_links": []
        if one_limit
        else [(board["key"], limit_label(place(board, "step_limit"))) for board in across],
        "category_links": [(board["key"], category_label(place(board, "harm_category"))) for board in down],
        "overview": tables.overview(headlines, systems),
    }


def _evidence_address(study: Study, board: dict[str, Any], filters: dict[str, Any]) -> str:
    sliced = {
        name: board["slice"][name] for name in ("step_limit", "harm_category") if name in board["slice"]
    }
    query = {name: value for name, value in sliced.items() if value}
    query |= {"without": [name for name in sliced if name not in query], "rated": "on"}
    return f"{reverse('evidence', args=[study.slug])}?{urlencode(filters | query, doseq=True)}"


def _key(board: dict[str, Any]) -> str:
    """Names a slice in an address, so that a link still holds when new slices appear."""
    return json.dumps(
        [[name, board["slice"][name]] for name in ("step_limit", "harm_category") if name in board["slice"]]
    )
