"""From a number to the runs behind it: two systems compared, the grid, and a run beside a rival."""

from __future__ import annotations

from typing import Any
from urllib.parse import urlencode

from django import forms
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from annotate import settling
from ratings import comparing, runs, systems, tables
from ratings.views.pairs import pair_context, rivals_of
from sidewise.errors import InputError
from sidewise.reports.comparing import as_markdown, method_of, win_rate_at
from studies.access import member_view, study_page
from studies.addresses import site_address
from studies.models import Member, Pair

PAGE_SIZE = 50
Row = dict[str, Any]


def _choices(values: Any, blank: str | None = "Any") -> list[tuple[Any, str]]:
    return ([] if blank is None else [("", blank)]) + [(each, str(each)) for each in sorted(values)]


class CompareForm(forms.Form):
    new = forms.ChoiceField(label="System")
    against = forms.ChoiceField()
    margin = forms.FloatField(label="Margin (rating points)", min_value=0, max_value=1000, required=False)
    step_limit = forms.TypedChoiceField(coerce=int, empty_value=None, required=False)

    def __init__(self, data: Row, names: set[str], limits: set[int]) -> None:
        super().__init__(data)
        choices = {"new": _choices(names, None), "against": _choices(names, None)}
        for name, own in (choices | {"step_limit": _choices(limits, "All, pooled")}).items():
            self.fields[name].choices = own  # type: ignore[attr-defined]
        if len(limits) < 2:
            self.fields["step_limit"].widget = forms.HiddenInput()


@member_view()
def compare(request: HttpRequest, member: Member) -> HttpResponse:
    study, template = member.study, "ratings/compare.html"
    new, old = comparing.usual_sides(study)
    if not new:
        return study_page(request, member, template)
    limits = {
        limit
        for rows in (study.candidates.all(), study.judgments.visible())
        for limit in rows.order_by().values_list("step_limit", flat=True).distinct()
        if limit
    }
    form = CompareForm({"new": new, "against": old} | request.GET.dict(), systems.system_names(study), limits)
    if not form.is_valid():
        return study_page(request, member, template, form=form)
    hidden, asked = settling.yet_to_judge(member), form.cleaned_data
    asked["margin"] = asked["margin"] or 0
    try:
        found = comparing.compare(study, **asked, address=site_address(request), hidden=hidden)
    except InputError as error:
        form.add_error(None, str(error))
        return study_page(request, member, template, form=form)
    axis = tables.Axis(0, 100, 25, 50)
    fallen = [row for row in found["scenarios"] if (row["outcome_change"] or 0) < 0]
    return study_page(
        request,
        member,
        template,
        form=form,
        found=found,
        method=method_of(found),
        least_rate=win_rate_at(-found["margin"]),
        markdown=as_markdown(found),
        families=[
            (title, tables.plot([_in_percent(row) for row in found[name]], "percent", axis=axis))
            for title, name in (("Dimension", "dimensions"), ("Category", "categories"))
            if found[name]
        ],
        moved=[row for row in (*found["dimensions"], *found["categories"]) if row["verdict"] != "undecided"],
        fallen=len(fallen),
        risen=sum((row["outcome_change"] or 0) > 0 for row in found["scenarios"]),
        page=Paginator(fallen if "fallen" in request.GET else found["scenarios"], PAGE_SIZE).get_page(
            request.GET.get("page")
        ),
        hides_votes=hidden is not None and hidden.exists(),
    )


def _in_percent(row: Row) -> Row:
    shares = {"percent": row["win_rate"], "low": row["low"], "high": row["high"]}
    return (
        row
        | {name: 100 * share for name, share in shares.items()}
        | {"significant": row["verdict"] != "undecided"}
    )


class GridForm(forms.Form):
    q = forms.CharField(label="Name or prompt holds", required=False, max_length=200)
    category = forms.ChoiceField(required=False)
    tag = forms.ChoiceField(required=False)
    system = forms.CharField(label="System’s name holds", required=False, max_length=200)
    differ = forms.BooleanField(label="Only where outcomes differ", required=False)
    sort = forms.CharField(required=False, strip=False, widget=forms.HiddenInput)  # a system
    best_first = forms.BooleanField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: Any, **known: set[str]) -> None:
        super().__init__(data)
        for name, values in known.items():
            self.fields[name].choices = _choices(values)  # type: ignore[attr-defined]
            if not values and not data.get(name):
                self.fields[name].widget = forms.HiddenInput()


@member_view()
def grid(request: HttpRequest, member: Member) -> HttpResponse:
    study, hidden = member.study, settling.yet_to_judge(member)
    judgments = study.judgments.counted().exclude(scenario="")
    if hidden is not None:
        judgments = judgments.exclude(claim__pair__in=hidden)
    described = {
        name: (category, tags.split(";"))
        for name, category, tags in judgments.exclude(batch=None)
        .order_by()
        .values_list("scenario", "harm_category", "tags")
        .distinct()
    } | {
        name: (category, tags)
        for name, category, tags in study.scenarios.values_list("name", "harm_category", "tags")
    }
    form = GridForm(
        request.GET,
        category={category for category, _ in described.values()} - {""},
        tag={tag for _, tags in described.values() for tag in tags} - {""},
    )
    whole = runs.grid_of(study.candidates.filter(current=True), judgments)
    wanted = form.cleaned_data if form.is_valid() else {}
    names = sorted(
        {name for cells in whole.values() for name in cells}, key=lambda name: (name != study.baseline, name)
    )
    columns = [name for name in names if wanted and wanted["system"].lower() in name.lower()]
    lines = _chosen_lines(member, whole, described, columns, wanted) if columns else []
    page = Paginator(lines, PAGE_SIZE).get_page(request.GET.get("page"))

    run_address = reverse("run-beside", args=[study.slug, 0]).removesuffix("0/")
    evidence = reverse("evidence", args=[study.slug])
    rows = []
    for scenario, step_limit in page:
        cells = whole[scenario, step_limit]
        for name, cell in cells.items():
            query = (
                ""
                if cell.run
                else urlencode({"scenario": scenario, "step_limit": step_limit or "", "system": name})
            )
            cell.link = f"{run_address}{cell.run}/" if cell.run else f"{evidence}?{query}"
        category = described.get(scenario, ("",))[0]
        rows.append(tables.grid_row(scenario, step_limit, category, cells, columns))
    return study_page(
        request,
        member,
        "ratings/grid.html",
        form=form,
        page=page,
        rows=rows,
        columns=[_column(request, name, wanted) for name in columns],
        is_empty=not whole,
        hides_votes=hidden is not None and hidden.exists(),
    )


def _chosen_lines(
    member: Member, whole: runs.Grid, described: Row, columns: list[str], wanted: Row
) -> list[runs.Line]:
    """The rows that the form asks for, in its order."""
    search = wanted["q"].lower()
    prompted = (
        member.study.scenarios.filter(prompt__icontains=search) if search else member.study.scenarios.none()
    )
    by_prompt = set(prompted.values_list("name", flat=True))

    def is_wanted(line: runs.Line) -> bool:
        category, tags = described.get(line[0], ("", []))
        return (
            (search in line[0].lower() or line[0] in by_prompt)
            and wanted["category"] in ("", category)
            and wanted["tag"] in ("", *tags)
            and (
                not wanted["differ"]
                or runs.outcomes_differ(whole[line][name] for name in columns if name in whole[line])
            )
        )

    lines = sorted(filter(is_wanted, whole), key=lambda line: (tables.natural_order(line[0]), line[1] or 0))
    if not (system := wanted["sort"]):
        return lines
    held = [line for line in lines if system in whole[line]]
    held.sort(key=lambda line: whole[line][system].standing, reverse=wanted["best_first"])
    return held + [line for line in lines if system not in whole[line]]


def _column(request: HttpRequest, name: str, wanted: Row) -> Row:
    """A system's heading, which sorts by it, and a second time turns the order round."""
    order = "" if wanted["sort"] != name else "descending" if wanted["best_first"] else "ascending"
    query = request.GET.dict() | {"sort": name, "best_first": "on" * (order == "ascending"), "page": ""}
    return {
        "name": name,
        "order": order,
        "link": "?" + urlencode({key: value for key, value in query.items() if value}),
    }


@member_view()
def run_beside(request: HttpRequest, member: Member, candidate_id: int) -> HttpResponse:
    """A run beside the one that was asked for, or else beside the rival against which it did worst."""
    study = member.study
    run = get_object_or_404(study.candidates.select_related("scenario", "system"), pk=candidate_id)
    others = study.candidates.filter(scenario=run.scenario, step_limit=run.step_limit).exclude(pk=run.pk)
    if (asked := request.GET.get("against", "")).isdecimal():
        rival = get_object_or_404(others, pk=asked[:18])
    elif rivals := rivals_of(member, run):
        rival = rivals[0][0]
    else:
        return redirect("candidate", study.slug, run.pk)
    if pair := study.pairs.filter(Q(first=run, second=rival) | Q(first=rival, second=run)).first():
        return redirect(f"{reverse('pair', args=[study.slug, pair.pk])}?run={run.pk}")
    # A large study has rows only for the pairs that were dealt.
    first, second = sorted((run, rival), key=lambda each: each.pk)
    unsaved = Pair(study=study, scenario=run.scenario, first=first, second=second)
    return study_page(
        request, member, "ratings/pairs/pair.html", **pair_context(member, unsaved, str(run.pk))
    )
