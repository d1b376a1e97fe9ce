"""A study's channels, and who has come through each."""

from __future__ import annotations

from typing import Any

from django.contrib import messages
from django.core import signing
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Count
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from annotate import crowding, services
from annotate.models import Channel, Completion
from annotate.recruiting import channels, endings, payments, prolific_study
from annotate.recruiting.forms import ChannelForm, DraftForm, InviteForm, NewChannelForm
from annotate.recruiting.pay import payroll
from annotate.recruiting.prolific_client import ProlificError
from sidewise.errors import InputError
from studies import audit
from studies.access import member_view, study_page
from studies.addresses import is_local, site_address
from studies.models import Member, Role, Study

MOST_INVITED_AT_ONCE = 500
PAGE_SIZE = 300
STATUS_NEWS = {
    Study.Status.OPEN.value: "The study is open. Send annotators the join link.",
    Study.Status.PAUSED.value: "The study is paused. What is already on screen can still be submitted.",
    Study.Status.CLOSED.value: "The study is closed.",
}


@require_POST
@member_view()
def status(request: HttpRequest, member: Member) -> HttpResponse:
    """Open, pause or close a study."""
    wanted = request.POST.get("status", "")
    if wanted in STATUS_NEWS:
        try:
            warnings = prolific_study.set_status(member.study, wanted, actor=member.name)
            messages.success(request, STATUS_NEWS[wanted])
            for warning in warnings:
                messages.warning(request, warning)
        except InputError as error:
            messages.error(request, str(error))
    return redirect("dashboard", member.study.slug)


@member_view()
def recruiting(request: HttpRequest, member: Member) -> HttpResponse:
    """The page that lists a study's channels, and adds one."""
    study = member.study
    channels.open_link(study)
    form = NewChannelForm(request.POST or None)
    if form.is_valid():
        kind = form.cleaned_data["kind"]
        try:
            made = channels.create_channel(
                study, kind, form.cleaned_data["name"] or services.SERVICES[kind].label
            )
            audit.record(study, member.name, f"Added the channel {made.name}")
            return redirect("channel", study.slug, made.pk)
        except InputError as error:
            form.add_error("name", str(error))
    listed = study.channels.annotate(people=Count("annotators")).order_by("pk")
    return study_page(
        request,
        member,
        "recruiting/recruiting.html",
        channels=listed,
        form=form,
        bursts=crowding.bursts(study),
    )


@sensitive_post_parameters("secret")
@member_view(read=Role.EDITOR)
def one_channel(request: HttpRequest, member: Member, channel_id: int) -> HttpResponse:
    study = member.study
    channel = get_object_or_404(study.channels, pk=channel_id)
    if channel.kind == services.TEAM:
        return redirect("members", study.slug)
    if request.method == "POST" and not _may_change(member, channel):
        raise PermissionDenied("Only an owner changes how annotators are paid.")
    form = ChannelForm(request.POST or None, channel)
    if form.is_valid():
        try:
            changed = form.save()
        except ProlificError as error:
            form.add_error(None, str(error))
        else:
            if changed:
                audit.record(study, member.name, f"Changed the channel {channel.name}: {'; '.join(changed)}")
            for annotator in channel.annotators.select_related("channel"):
                endings.request(annotator)
            messages.success(request, "The channel is saved.")
            channel.refresh_from_db()
            if "admitting" in form.changes() and (
                warning := prolific_study.match_status(channel, member.name)
            ):
                messages.warning(request, warning)
            return redirect("channel", study.slug, channel.pk)
    return channel_page(request, member, channel, form=form)


def _may_change(member: Member, channel: Channel) -> bool:
    return member.is_owner or not channel.is_paid


def channel_page(request: HttpRequest, member: Member, channel: Channel, **sent: Any) -> HttpResponse:
    """Render a channel's page. `sent` has a form that was not accepted."""
    site, owed = site_address(request), payroll(channel)
    page = Paginator(owed.accounts, PAGE_SIZE).get_page(request.GET.get("page"))
    by_hand = [] if channel.has_api or not channel.service.pays_money else payments.lines_of(channel, owed)
    context = {
        "channel": channel,
        "form": ChannelForm(None, channel),
        "may_change": _may_change(member, channel),
        "link": site + channels.link_path(channel),
        "is_local": is_local(site),
        "cannot_report_finishing": not endings.can_report(channel, Completion.COMPLETE),
        "cannot_report_leaving": not endings.can_report(channel, Completion.PARTIAL),
        "turns_away": member.study.status != Study.Status.OPEN or not channel.admitting,
        "payroll": owed,
        "page": page,
        "seen": " ".join(each.fingerprint for each in page),
        "should_return": [
            each.annotator.platform_id for each in owed.accounts if each.should_return(channel)
        ],
        "unchecked": sum(not each.annotator.submission_status for each in owed.accounts),
        "to_the_erased": channel.payments.counted().filter(annotator=None).order_by("pk"),
        "lists": by_hand and signing.dumps(by_hand, salt=channel.token, compress=True),
        "open_payments": payments.needing_attention(channel, owed)[:100],
        "invitations": [
            (each.annotator, site + channels.invitation_path(channel, each.annotator))
            for each in page
            if channel.kind == services.INVITATION
        ],
        "invite_form": InviteForm(),
        "draft_form": channel.has_api and not channel.remote_id and DraftForm(None, channel),
    }
    return study_page(request, member, "recruiting/channel.html", **context | sent)


@require_POST
@member_view()
def invite(request: HttpRequest, member: Member, channel_id: int) -> HttpResponse:
    channel = get_object_or_404(member.study.channels, pk=channel_id, kind=services.INVITATION)
    form = InviteForm(request.POST)
    names = (
        [line.strip()[:120] for line in form.cleaned_data["names"].splitlines() if line.strip()]
        if form.is_valid()
        else []
    )
    if not 0 < len(names) <= MOST_INVITED_AT_ONCE:
        messages.error(request, f"Give from 1 to {MOST_INVITED_AT_ONCE} names.")
    else:
        for name in dict.fromkeys(names):
            channels.invite(channel, name)
    return redirect("channel", member.study.slug, channel.pk)


@require_POST
@member_view()
def revoke_link(request: HttpRequest, member: Member, pseudonym: str) -> HttpResponse:
    person = get_object_or_404(member.study.annotators.exclude(channel=None), pseudonym=pseudonym)
    assert person.channel
    if not person.channel.service.is_personal:
        raise Http404
    channels.revoke(person, member.name)
    messages.success(request, f"The link of {person.label} no longer works. Their answers still count.")
    if person.channel.kind == services.TEAM:
        return redirect("members", member.study.slug)
    return redirect("channel", member.study.slug, person.channel.pk)
