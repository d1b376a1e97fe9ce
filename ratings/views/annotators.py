"""The table of annotators, one annotator's page, and excluding annotators."""

from __future__ import annotations

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Case, Q, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from annotate import crowding, exclusions, settling
from annotate.models import Annotator
from annotate.recruiting.pay import Account
from ratings import results
from ratings.kinds import results_of
from ratings.models import Result
from ratings.views.dashboard import live_page
from sidewise.errors import InputError
from sidewise.wording import count_of
from studies.access import member_view, study_page
from studies.kinds import kind_of
from studies.models import Member, Role, Study

PAGE_SIZE = 100


def _records(result: Result) -> dict[str, dict[str, Any]]:
    return {row["annotator"]: row for row in result.value.get("quality", [])}


@member_view()
def annotators(request: HttpRequest, member: Member) -> HttpResponse:
    result = results.ask(member.study, results.KIND)
    people = member.study.annotators.filter(is_model=False).select_related("channel")
    if search := request.GET.get("q", "").replace("\x00", "").strip():
        named = Q(identity__iendswith=f":{search}") | Q(label__icontains=search)
        people = people.filter(Q(pseudonym__icontains=search) | (named if member.can_edit else Q()))

    def context() -> dict[str, Any]:
        records = _records(result)
        flagged = [name for name, record in records.items() if record["flags"]]
        ordered = people.order_by(Case(When(pseudonym__in=flagged[:5000], then=0), default=1), "-pk")
        page = Paginator(ordered, PAGE_SIZE).get_page(request.GET.get("page"))
        rows = [(each, records.get(each.pseudonym)) for each in page]
        bursts = crowding.bursts(member.study)
        return {"page": page, "rows": rows, "search": search, "flagged": len(flagged), "bursts": bursts}

    return live_page(request, member, "ratings/annotators.html", result, context, people.count())


@member_view()
def annotator(request: HttpRequest, member: Member, pseudonym: str) -> HttpResponse:
    study = member.study
    person = get_object_or_404(study.annotators, pseudonym=pseudonym, is_model=False)
    if request.method == "POST":
        try:
            messages.success(request, _decide(request, member, person))
        except InputError as error:
            messages.error(request, str(error))
        return (
            redirect("annotator", study.slug, pseudonym) if person.pk else redirect("annotators", study.slug)
        )
    answers = results_of(study).answers_of(person).order_by("-pk")
    if (hidden := settling.yet_to_judge(member)) is not None:
        answers = answers.exclude(claim__pair__in=hidden)
    page = Paginator(answers.select_related("claim"), PAGE_SIZE).get_page(request.GET.get("page"))
    settling.note_read(member, (each.claim.pair_id for each in page if each.claim))
    return study_page(
        request,
        member,
        "ratings/annotator.html",
        person=person,
        hides_votes=hidden is not None and hidden.exists(),
        record=_records(results.ask(study, results.KIND)).get(pseudonym),
        page=page,
    )


def _decide(request: HttpRequest, member: Member, person: Annotator) -> str:
    kind = kind_of(member.study)
    work, items = kind.work, f"{kind.item}s"
    if "erase" in request.POST:
        if not member.is_owner:
            raise PermissionDenied("Only an owner can erase someone.")
        if request.POST.get("confirmation", "").strip() != person.pseudonym:
            raise InputError(f"Nothing was erased. Type {person.pseudonym} to confirm.")
        should_return = person.channel and Account.of(person).should_return(person.channel)
        exclusions.erase(person, member.name)
        if should_return:  # this is the last place that can say who they were
            news = (
                f"Ask {person.platform_id} to return their submission, or Prolific pays them the reward too."
            )
            messages.warning(request, news)
        return f"Their identity, words and {work} are erased."
    if "include" in request.POST:
        exclusions.include(person, member.name)
        return f"Their {work} count again."
    exclusions.exclude(person, request.POST.get("reason", ""), member.name)
    return f"Their {work} are left out, and their {items} are back in the pool. Their pay is not affected."


class ExcludeManyForm(forms.Form):
    names = forms.CharField(
        label="Whom to exclude",
        widget=forms.Textarea({"rows": 10, "class": "source"}),
        help_text="A pseudonym or an ID on each line.",
    )
    reason = forms.CharField(max_length=1000, help_text="For the log.")

    def __init__(self, study: Study, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.study = study

    def clean_names(self) -> list[Annotator]:
        people = list(self.study.annotators.filter(is_model=False))
        named = {each.platform_id: each for each in people} | {each.pseudonym: each for each in people}
        names = [name for line in self.cleaned_data["names"].splitlines() if (name := line.strip())]
        if unknown := [name for name in names if name not in named]:
            raise forms.ValidationError(f"Nobody here is called {', '.join(unknown[:5])}.")
        return [each for each in dict.fromkeys(named[name] for name in names) if not each.excluded_at]


@member_view(read=Role.EDITOR)
def exclude_many(request: HttpRequest, member: Member) -> HttpResponse:
    study, initial = member.study, {}
    bursts = crowding.bursts(study)
    if (source := request.GET.get("source")) in [each["source"] for each in bursts]:
        together = study.annotators.filter(source=source, excluded_at=None).order_by("pk")
        names = "\n".join(together.values_list("pseudonym", flat=True))
        initial = {"names": names, "reason": "One of many from one network address"}
    form = ExcludeManyForm(study, request.POST or None, initial=initial)
    if form.is_valid():
        for annotator in form.cleaned_data["names"]:  # one at a time, so the lock is never held for long
            exclusions.exclude(annotator, form.cleaned_data["reason"], member.name)
        excluded = count_of(len(form.cleaned_data["names"]), "annotator")
        messages.success(request, f"Excluded {excluded}. Their pay is not affected.")
        return redirect("annotators", study.slug)
    return study_page(request, member, "annotate/exclude_many.html", form=form)


@require_POST
@member_view(write=Role.OWNER)
def confirm_distinct(request: HttpRequest, member: Member) -> HttpResponse:
    confirmed = crowding.confirm_distinct(member.study, member.name, request.POST.get("source", ""))
    news = f"Confirmed {count_of(confirmed, 'annotator')} as distinct people."
    messages.success(request, news if confirmed else "Nobody was left to confirm.")
    return redirect("annotators", member.study.slug)
