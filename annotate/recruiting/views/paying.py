"""What an owner does on Prolific, and about pay. Whatever spends money is confirmed with its amount."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory

from django.contrib import messages
from django.core import signing
from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from annotate import services
from annotate.models import Annotator, Channel, Payment
from annotate.recruiting import bonuses, payments, prolific_export, prolific_study, prolific_submissions
from annotate.recruiting.forms import DraftForm, in_cents, money_field
from annotate.recruiting.pay import whole_units
from annotate.recruiting.prolific_client import ProlificError
from annotate.recruiting.views.channels import channel_page
from sidewise.errors import InputError
from sidewise.wording import count_of
from studies import prose
from studies.access import View, member_view, study_page
from studies.addresses import is_local, site_address
from studies.models import Member, Role, new_token

Action = Callable[[HttpRequest, Member, Channel], HttpResponse | str]


def owner_action(action: Action) -> View:
    """Make a view of an owner's action on a channel, which returns a message or a page of its own."""

    @require_POST
    @member_view(write=Role.OWNER)
    @wraps(action)
    def view(request: HttpRequest, member: Member, channel_id: int) -> HttpResponse:
        channel = get_object_or_404(member.study.channels, pk=channel_id)
        try:
            result = action(request, member, channel)
        except (InputError, ProlificError) as error:
            messages.error(request, str(error))
        else:
            if not isinstance(result, str):
                return result
            messages.success(request, result)
        return redirect("channel", member.study.slug, channel.pk)

    return view


def _require_api(channel: Channel) -> None:
    if not channel.has_api:
        raise Http404


@owner_action
def draft(request: HttpRequest, member: Member, channel: Channel) -> HttpResponse | str:
    _require_api(channel)
    form = DraftForm(request.POST, channel)
    if not form.is_valid():
        return channel_page(request, member, channel, draft_form=form)
    listing = form.listing()
    try:
        prolific_study.draft(channel, site_address(request), actor=member.name, **listing)
    except (InputError, ProlificError) as error:
        if channel.remote_id:
            raise
        form.add_error(None, str(error))
        return channel_page(request, member, channel, draft_form=form)
    if warning := prose.naming_warning(member.study, listing["title"], listing["description"]):
        messages.warning(request, warning)
    news = "The draft is on Prolific. Nothing has been spent."
    if listing["screen_out"] and not channel.exit_cents:
        news += " Prolific refused the screen-out payment, so those who fail the quiz are paid by bonus."
    if is_local(site_address(request)):
        news += " Its link points at this computer, where participants cannot reach it."
    return news


@owner_action
def transition(request: HttpRequest, member: Member, channel: Channel) -> str:
    _require_api(channel)
    action, cents = request.POST.get("action", ""), request.POST.get("confirmed_cents", "")
    if not channel.remote_id:
        raise InputError("This channel has no study on Prolific yet.")
    if action not in prolific_study.ACTIONS:
        prolific_submissions.follow(channel)
        prolific_submissions.look_for_bonuses(channel)
        bonuses.look_up_unconfirmed(channel)
        return "This is up to date with Prolific."
    prolific_study.transition(
        channel, action, member.name, confirmed_cents=int(cents[:15]) if cents.isdecimal() else None
    )
    return f"{prolific_study.ACTIONS[action]} on Prolific."


@owner_action
def review(request: HttpRequest, member: Member, channel: Channel) -> HttpResponse | str:
    """Approve submissions, ask for returns, or pay bonuses."""
    _require_api(channel)
    people = list(channel.annotators.order_by("pk"))
    if "bonus" in request.POST:
        return _bonuses(request, member, channel, people)
    ticked = set(request.POST.getlist("annotator"))
    chosen = [each for each in people if each.pseudonym in ticked and each.submission_id]
    if not chosen:
        raise InputError("Tick at least one annotator.")
    if "return" in request.POST:
        prolific_submissions.request_returns(
            channel, chosen, request.POST.get("reason", "")[:1000], member.name
        )
        return f"Asked {count_of(len(chosen), 'annotator')} to return their submission."
    approved = prolific_submissions.approve(channel, chosen, member.name)
    return f"Prolific is approving {count_of(approved, 'submission')}."


def _bonuses(
    request: HttpRequest, member: Member, channel: Channel, people: list[Annotator]
) -> HttpResponse | str:
    amounts = {}
    for each in people:
        try:
            amount = money_field().clean(request.POST.get(f"bonus_{each.pseudonym}", ""))
        except ValidationError as error:
            raise InputError(f"The bonus for {each.platform_id}: {error.messages[0]}") from error
        if cents := in_cents(amount):
            amounts[each] = cents
    seen = request.POST.get("seen", "")
    if (key := request.POST.get("order", "")).isalnum() and len(key) == len(new_token()):
        bonuses.order(channel, amounts, key, member.name, seen=seen.split())
        return "The bonuses are on their way."
    accounts = bonuses.check(amounts, seen.split())
    return study_page(
        request,
        member,
        "recruiting/confirm_bonuses.html",
        channel=channel,
        order=new_token(),
        seen=seen,
        lines=[(each, amounts[each.annotator], whole_units(amounts[each.annotator])) for each in accounts],
        total=sum(amounts.values()),
    )


@owner_action
def settle_payment(request: HttpRequest, member: Member, channel: Channel) -> str:
    """Record what an owner saw on Prolific of a payment that is not confirmed."""
    number = request.POST.get("bonus", "")
    payment = get_object_or_404(channel.payments, pk=int(number[:15]) if number.isdecimal() else 0)
    if payment.status not in Payment.UNSETTLED:
        raise InputError(f"Nothing was changed: that payment is {payment.get_status_display().lower()}.")
    is_sent_bonus = (payment.kind, payment.status) == (Payment.Kind.BONUS, Payment.Status.SENDING)
    settle = bonuses.settle_by_hand if channel.is_linked or is_sent_bonus else payments.settle_unfollowed
    settle(payment, paid="paid" in request.POST, actor=member.name)
    return "Noted. Nothing was sent to Prolific."


@owner_action
def check_export(request: HttpRequest, member: Member, channel: Channel) -> str:
    """Check the channel's annotators against an uploaded export from Prolific."""
    if channel.kind != services.PROLIFIC:
        raise Http404
    if (upload := request.FILES.get("export")) is None:
        raise InputError("Choose the file that you downloaded from Prolific.")
    with TemporaryDirectory() as folder:
        name = upload.name or "export.csv"
        (path := Path(folder, "export" + Path(name).suffix[:10])).write_bytes(upload.read())
        return prolific_export.check_against(channel, path, name, member.name)


@owner_action
def note_paid(request: HttpRequest, member: Member, channel: Channel) -> str:
    """Record that the owner has paid the lists that the channel's page showed."""
    try:
        lines = signing.loads(request.POST.get("lists", ""), salt=channel.token)
        lines = list(map(payments.Line._make, lines))
    except (signing.BadSignature, TypeError) as error:
        raise InputError("Nothing was recorded: those are not this channel’s current lists.") from error
    added = payments.note_paid_by_hand(channel, lines, member.name)
    return f"Recorded {count_of(added, 'payment')}." if added else "Those payments were recorded already."
