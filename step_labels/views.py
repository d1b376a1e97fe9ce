"""A step-label study's dashboard, labels and runs, and the page on which one is adjudicated."""

from __future__ import annotations

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from annotate import checks
from annotate.models import Purpose
from annotate.questions.base import clean_text
from ratings import results
from ratings.publishing.versions import is_published
from ratings.views.dashboard import dashboard_page, live_page
from sidewise.display.prepare import prepare_text
from sidewise.errors import InputError
from sidewise.stats.step_labels import SPLIT
from step_labels import rulings
from step_labels.actions import action_words, actions_of_all_versions, run_side
from step_labels.labels import LabelFormSet, label_names, meanings, revise
from step_labels.results import rate_tables
from studies.access import member_view, study_page
from studies.forms import MAX_TEXT, dimensions_formset
from studies.models import Member, Pair, Study
from studies.views.browsing import member_media_url

PAGE_SIZE = 100


def dashboard(request: HttpRequest, member: Member) -> HttpResponse:
    result, published = results.ask(member.study, results.BOARDS), is_published(member.study)
    template = "step_labels/dashboard.html"
    return dashboard_page(request, member, template, result, published, lambda: rate_tables(result.value))


def rubric(request: HttpRequest, member: Member) -> HttpResponse:
    study, current = member.study, member.study.rubric
    formset = dimensions_formset(LabelFormSet, request.POST or None, current)
    if formset.is_valid():
        kept = [each for each in formset.cleaned_data if each and not each.get("DELETE")]
        if len(kept) >= 2:
            saved = revise(study, kept, member.name)
            messages.success(request, f"The labels are saved, as version {saved.version}.")
            return redirect("rubric", study.slug)
        messages.error(request, "Keep at least two labels.")
    return study_page(request, member, "step_labels/labels.html", formset=formset, rubric=current)


def item(request: HttpRequest, member: Member, pair_id: int) -> HttpResponse:
    """Redirect from a run's quota row to the run's page."""
    return redirect("run", member.study.slug, get_object_or_404(member.study.pairs, pk=pair_id).first_id)


@member_view()
def runs(request: HttpRequest, member: Member) -> HttpResponse:
    if member.study.kind != Study.Kind.STEPS:
        raise Http404
    result = results.ask(member.study, results.BOARDS)

    def context() -> dict[str, Any]:
        names = result.value.get("labels", {})
        listed = sorted(result.value.get("runs", []), key=lambda run: not run["splits"])
        listed = [run | {"first_label": names.get(run["first_label"], run["first_label"])} for run in listed]
        page = Paginator(listed, PAGE_SIZE).get_page(request.GET.get("page"))
        return {"page": page, "splits": sum(run["splits"] for run in listed)}

    return live_page(request, member, "step_labels/runs.html", result, context)


@member_view()
def run(request: HttpRequest, member: Member, candidate_id: int) -> HttpResponse:
    study = member.study
    pair = get_object_or_404(
        study.pairs.select_related("first__system", "first__scenario"),
        first=candidate_id,
        second=candidate_id,
    )
    found = pair.first
    if request.method == "POST":
        try:
            _save(request, member, pair)
            messages.success(request, "Saved.")
        except InputError as error:
            messages.error(request, str(error))
        return redirect("run", study.slug, found.pk)
    side, names = run_side(study, found.scenario, found, member_media_url(study, found)), label_names(study)
    meaning = meanings(study)
    by_action = {each.action: each for each in actions_of_all_versions(study, found)}
    ruled = {each.action: meaning.get(each.label, each.label) for each in found.rulings.all()}
    asked = set(found.asked_actions)
    actions = [
        {
            "number": number,
            "words": action_words(side["steps"][position - 1]),
            "labelled": (labelled := by_action.get(number)),
            "label": labelled and names.get(labelled.label, labelled.label),
            "votes": [(name, names[label]) for name, label in labelled.votes] if labelled else [],
            "is_split": labelled and labelled.standing == SPLIT,
            "ruled": ruled.get(number, ""),
            "asked": number in asked,
        }
        for number, position in enumerate(side["action_positions"], start=1)
    ]
    return study_page(
        request,
        member,
        "step_labels/run.html",
        run=found,
        side=side,
        prompt=prepare_text(found.scenario.prompt),
        actions=actions,
        labels=list(names.items()),
        can_pick=member.can_edit and not pair.claims.exists(),
        known=study.known_pairs.filter(pair=pair).first(),
        notes=study.labellings.filter(claim__pair=pair).exclude(reason="").select_related("claim__annotator"),
    )


def _save(request: HttpRequest, member: Member, pair: Pair) -> None:
    found, sent = pair.first, request.POST
    numbers = range(1, found.actions + 1)
    if "purpose" in sent:
        purpose = sent["purpose"] if sent["purpose"] in (Purpose.GOLD, Purpose.PRACTICE) else ""
        if purpose and not found.rulings.filter(action__in=found.asked_actions).exists():
            raise InputError("First give the right labels as rulings, since answers are marked against them.")
        checks.make_known(
            pair, str(purpose), "", clean_text(sent.get("feedback", ""))[:MAX_TEXT], member.name
        )
        return
    if "picking" in sent:
        rulings.pick(member.study, {found: [number for number in numbers if f"ask_{number}" in sent]})
    # Only what was changed on this page, so that a colleague's ruling from meanwhile stands.
    changed = [
        number for number in numbers if sent.get(f"rule_{number}", "") != sent.get(f"was_{number}", "")
    ]
    rulings.rule(found, {number: sent.get(f"rule_{number}", "") for number in changed}, member.name)
