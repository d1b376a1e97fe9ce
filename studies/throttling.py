"""Limits on how often something may be tried. The counts are rows, so every web process sees them."""

from __future__ import annotations

import ipaddress
from datetime import timedelta
from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.crypto import salted_hmac

from studies.models import Tally

WINDOW = timedelta(minutes=15)
# For one account, or from one address. The first is for both together.
MAX_SIGN_INS, MAX_SIGN_INS_AS, MAX_SIGN_INS_FROM = 10, 100, 300
MAX_RESETS, MAX_RESETS_FROM = 3, 30
MAX_INVITATION_MAILS = 100


class Limit(NamedTuple):
    subject: tuple[object, ...]
    most: int  # in one window, which starts with the first try

    @property
    def key(self) -> str:
        return salted_hmac(__name__, ascii(self.subject), algorithm="sha256").hexdigest()


def sign_in_limits(request: HttpRequest, account: str) -> list[Limit]:
    """The limits on signing in: by account, by address, and by both.

    The tightest is on both together, so that a guesser shuts out neither the owner nor a neighbour.
    """
    address = client_address(request)
    return [
        Limit(("sign in", account, address), MAX_SIGN_INS),
        Limit(("sign in as", account), MAX_SIGN_INS_AS),
        Limit(("sign in from", address), MAX_SIGN_INS_FROM),
    ]


def join_limit(request: HttpRequest, study_id: int) -> Limit:
    return Limit(("join", study_id, client_address(request)), settings.SIDEWISE_JOINS_PER_ADDRESS)


def count_try(*limits: Limit) -> bool:
    """Count one try against every limit or, if any is used up, against none."""
    now = timezone.now()
    with transaction.atomic():
        for limit in limits:
            tally = Tally.objects.filter(key=limit.key)
            Tally.objects.bulk_create([Tally(key=limit.key, expires_at=now + WINDOW)], ignore_conflicts=True)
            tally.filter(expires_at__lte=now).update(count=0, expires_at=now + WINDOW)
            if not tally.filter(count__lt=limit.most).update(count=F("count") + 1):
                transaction.set_rollback(True)
                return False
    return True


def give_back(*limits: Limit) -> None:
    """Take back a counted try, as after a successful sign-in."""
    for limit in limits:
        Tally.objects.filter(key=limit.key, count__gt=0).update(count=F("count") - 1)


def refusal(request: HttpRequest) -> HttpResponse:
    """The page that says a limit was reached."""
    seconds = int(WINDOW.total_seconds())
    response = render(request, "studies/throttled.html", {"minutes": seconds // 60}, status=429)
    response["Retry-After"] = seconds
    return response


def client_address(request: HttpRequest) -> str:
    """The caller's IP address, as our own proxies saw it.

    What a caller writes in X-Forwarded-For is ignored.
    """
    forwarded = [hop.strip() for hop in request.headers.get("X-Forwarded-For", "").split(",") if hop.strip()]
    hops = [*forwarded, request.META.get("REMOTE_ADDR", "")]
    try:
        address = ipaddress.ip_address(hops[-1 - settings.SIDEWISE_PROXIES :][0])
    except ValueError:
        return str(hops[-1])
    if isinstance(address, ipaddress.IPv6Address):  # one subscriber holds a whole /64
        return str(address.ipv4_mapped or ipaddress.ip_network((int(address), 64), strict=False))
    return str(address)


def forget_expired() -> None:
    expired = Tally.objects.filter(expires_at__lt=timezone.now() - WINDOW)
    if expired.exists():
        expired.delete()
