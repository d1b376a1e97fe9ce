"""Many annotators from one address: a lab, or one person with fresh cookies. Only a researcher can tell."""

from __future__ import annotations

from collections import Counter
from typing import Any

from django.db.models import Count, Max, Min, Q, Sum
from django.http import HttpRequest
from django.utils.crypto import salted_hmac

from annotate import checks, leasing, services
from annotate.models import Annotator, Assignment, Channel, Purpose
from sidewise.wording import count_of
from studies import audit
from studies.locking import mark_boards_stale, study_lock
from studies.models import Study
from studies.throttling import client_address

FLAGGED_FROM = 5  # annotators from one address
LOOPBACK = ("127.0.0.1", "::/64")  # as client_address gives them. Behind a tunnel, everyone has one.
HOLDS_KEPT = 3  # by one address, however many others are waiting


def source_of(request: HttpRequest, study: Study) -> str:
    """A keyed hash of the caller's address. It differs between studies, so that nobody can be followed."""
    return _hashed(study, client_address(request))


def _hashed(study: Study, address: str) -> str:
    address = LOOPBACK[0] if address.startswith("127.") else address
    return salted_hmac(__name__, f"{study.key} {address}", algorithm="sha256").hexdigest()[:16]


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
    """Each address that many annotators share, or several who gave most of the answers. The largest is first.

    It is listed until they are excluded or confirmed as distinct.
    """
    counted = study.annotators.filter(excluded_at=None)
    half = (counted.aggregate(all=Sum("answers"))["all"] or 0) // 2
    located = counted.exclude(source__in=["", *(_hashed(study, each) for each in LOOPBACK)])
    totals = located.values("source").annotate(
        people=Count("pk"),
        at_work=Count("pk", filter=Q(answers__gt=0)),
        unconfirmed=Count("pk", filter=Q(is_confirmed_distinct=False)),
        answered=Sum("answers"),
        first=Min("created_at"),
        last=Max("created_at"),
    )
    shared = Q(people__gte=FLAGGED_FROM) | Q(at_work__gte=2, answered__gt=half)
    return list(totals.filter(shared, unconfirmed__gt=0).order_by("-people", "first"))


def flags(study: Study) -> dict[str, dict[str, str]]:
    """The flag of each annotator in a burst, by pseudonym."""
    sizes = {each["source"]: each["people"] for each in bursts(study)}
    flagged = study.annotators.filter(source__in=sizes, excluded_at=None).values_list("pseudonym", "source")
    return {
        name: {
            "kind": "shared_address",
            "text": f"One of {sizes[source]:,} annotators from one network address.",
        }
        for name, source in flagged
    }


def warning(study: Study) -> str:
    """Why the study cannot be published yet, or nothing."""
    doubtful = [each for each in bursts(study) if each["at_work"] > 1]
    if not doubtful:
        return ""
    people, answers = (sum(each[key] for each in doubtful) for key in ("people", "answered"))
    return (
        f"{count_of(people, 'annotator')}, who gave {count_of(answers, 'answer')}, share a network address "
        "and may not be distinct people. Before you publish, exclude them or confirm that they are, under "
        f"Annotators or with `sidewise confirm-distinct {study.slug}`."
    )


def confirm_distinct(study: Study, actor: str, source: str = "") -> int:
    """Record that the annotators of one burst, or of all, are distinct people. Returns how many they are."""
    with study_lock(study.pk):
        sources = [each["source"] for each in bursts(study) if source in ("", each["source"])]
        confirmed = study.annotators.filter(source__in=sources).update(is_confirmed_distinct=True)
        if confirmed:
            audit.record(
                study, actor, f"Confirmed that {confirmed:,} annotators who share an address are distinct"
            )
            mark_boards_stale(study.pk)
        return confirmed
