"""Many annotators from one address: a lab, or one person with fresh cookies. Only a researcher can tell."""

from __future__ import annotations

from collections import Counter
from typing import Any

from django.db.models import Count, Max, Min, Q, Sum
from django.http import HttpRequest
from django.utils.crypto import salted_hmac

from annotate import checks, leasing, services
from annotate.models import Annotator, Assignment, Channel, Purpose
from studies.locking import study_lock
from studies.models import Study
from studies.throttling import client_address

FLAGGED_FROM = 5  # annotators from one address
HOLDS_KEPT = 3  # by one address, however many others are waiting


def source_of(request: HttpRequest, study: Study) -> str:
    """A keyed hash of the caller's address.

    Different in each study, so that nobody can be followed from one to the next.
    """
    return salted_hmac(__name__, f"{study.key} {client_address(request)}", algorithm="sha256").hexdigest()[
        :16
    ]


def is_full(channel: Channel, source: str) -> bool:
    """Whether a channel has admitted as many annotators from this address as it allows."""
    most = channel.most_per_address
    return most is not None and channel.annotators.filter(source=source).count() >= most


def take_over(study: Study, annotator: Annotator) -> Assignment | leasing.NoWork:
    """Free a pair for someone who is waiting, from the address that holds most of an open link's pairs.

    So a lab may hold the whole study, but only while nobody else wants any of it.
    """
    with study_lock(study.pk):
        held = study.assignments.filter(
            status=Assignment.Status.LEASED, annotator__channel__kind=services.OPEN
        )
        held = held.exclude(annotator__source="").exclude(
            claims__purpose__in=[Purpose.PRACTICE, *checks.HIDDEN]
        )
        holds = Counter(held.values_list("annotator__source", flat=True))
        for source, count in holds.most_common(1):
            if count > max(HOLDS_KEPT, holds[annotator.source] + 1):
                # Someone who is in the middle of a set is surely at work.
                theirs = held.filter(annotator__source=source, answers=[])
                new = theirs.exclude(claims__pair__in=annotator.claims.values("pair"))
                if taken := new.order_by("annotator__answers", "expires_at").first():
                    leasing.end(taken, Assignment.Status.EXPIRED)
                    return leasing.next_assignment(study, annotator)
    return leasing.NoWork.WAITING


def bursts(study: Study) -> list[Any]:
    """Each address with many annotators who still count, the largest first.

    Without a quota it takes only a few to fill a study, so those who gave most of its answers are listed too.
    """
    counted = study.annotators.filter(excluded_at=None).exclude(source="")
    half = (counted.aggregate(all=Sum("answers"))["all"] or 0) // 2
    could_fill = Q(people__gte=max(2, study.judgments_per_pair), answered__gt=half)
    totals = counted.values("source").annotate(
        people=Count("pk"), answered=Sum("answers"), first=Min("created_at"), last=Max("created_at")
    )
    return list(totals.filter(Q(people__gte=FLAGGED_FROM) | could_fill).order_by("-people", "first"))
