"""The one page on which people are added to a study, with their roles and their progress."""

from __future__ import annotations

from email.utils import getaddresses

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.validators import validate_email
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotate import cookies
from annotate.recruiting import team
from sidewise.errors import InputError
from sidewise.wording import count_of, list_of
from studies import accounts, audit, mail
from studies.access import member_view, study_page
from studies.addresses import site_address
from studies.forms import RoleForm
from studies.models import Member, Role, Study

ANNOTATOR = 0  # in the form, beside the roles of members
MOST_AT_ONCE = 50


class InvitationForm(forms.Form):
    email = forms.CharField(
        label="Email addresses",
        required=False,
        max_length=10_000,
        widget=forms.Textarea({"rows": 3}),
        help_text="One to a line, or between commas.",
    )
    role = forms.TypedChoiceField(
        label="Invite as", choices=[(ANNOTATOR, "Annotator"), *Role.choices], coerce=int, initial=ANNOTATOR
    )

    def clean_email(self) -> list[str]:
        parts = self.cleaned_data["email"].replace(";", "\n").splitlines()
        lines = [line for part in parts if (line := part.strip(", \t"))]
        addresses = []
        for line in lines:
            for _, address in getaddresses([line]):
                try:
                    validate_email(address if len(address) <= 120 else "")
                except forms.ValidationError as error:
                    raise forms.ValidationError(f"“{(address or line)[:200]}” is not an address.") from error
                addresses.append(address.lower())
        if len(addresses) > MOST_AT_ONCE:
            raise forms.ValidationError(f"Invite at most {MOST_AT_ONCE} people at once.")
        return list(dict.fromkeys(addresses))

    def clean(self) -> None:
        if self.cleaned_data.get("role") == ANNOTATOR and self.cleaned_data.get("email") == []:
            self.add_error("email", "Give an address for each annotator.")


@member_view()
def members(request: HttpRequest, member: Member) -> HttpResponse:
    study, site, form = member.study, site_address(request), InvitationForm(request.POST or None)
    if not member.is_owner:
        if request.POST.get("role", str(ANNOTATOR)) != str(ANNOTATOR):
            raise PermissionDenied("Only an owner invites members.")
        form.fields["role"].widget = forms.HiddenInput()
    if form.is_valid():
        _invite(request, member, form.cleaned_data["email"], form.cleaned_data["role"])
        return redirect("members", study.slug)
    colleagues = team.progress(study) if member.can_edit else []
    return study_page(
        request,
        member,
        "recruiting/members.html",
        members=study.members.select_related("user").order_by("-role", "pk"),
        colleagues=[(*each, team.link_of(each.annotator, site)) for each in colleagues],
        behind=sum(bool(each.left) and each.annotator.label != member.name for each in colleagues),
        can_mail=mail.is_set_up(),
        form=form,
        links=request.session.pop(f"links {study.pk}", ()),
        invitations=accounts.open_invitations(study),
        roles=Role.choices,
    )


def _invite(request: HttpRequest, inviter: Member, addresses: list[str], role: int) -> None:
    study, site, mailed, unsent = inviter.study, site_address(request), [], []
    for address in addresses or [""]:
        if role == ANNOTATOR:
            annotator = team.add(study, address)
            link, is_sent = team.link_of(annotator, site), team.mail_link(annotator, inviter, site)
        else:
            link = site + reverse("invitation", args=[accounts.invite(study, role, inviter.name, address)])
            is_sent = (
                bool(address) and team.may_mail(inviter) and mail.send_invitation(address, inviter, link)
            )
        if is_sent:
            mailed.append(address)
        else:
            unsent.append((address, link))
    people = count_of(len(mailed + unsent), "colleague")
    audit.record(
        study, inviter.name, f"Invited {people} as {Role(role).label.lower() if role else 'annotator'}"
    )
    if mailed:
        messages.success(request, f"The link was mailed to {list_of(mailed, 10)}.")
    if unsent and addresses and mail.is_set_up():
        messages.warning(request, "The mail could not be sent. Pass the links below on yourself.")
    request.session[f"links {study.pk}"] = unsent  # the next page shows them, once


@require_POST
@member_view()
def remind(request: HttpRequest, member: Member) -> HttpResponse:
    if member.study.status != Study.Status.OPEN:
        messages.error(request, "Nobody was reminded, because the study is not open.")
        return redirect("members", member.study.slug)
    mailed, failed = team.remind(member, site_address(request))
    if mailed or not failed:
        messages.success(request, f"Reminded {list_of(mailed, 10)}." if mailed else "Nobody has work left.")
    if failed:
        messages.warning(request, f"The reminder could not be sent to {list_of(failed, 10)}.")
    return redirect("members", member.study.slug)


@member_view()
def judge(request: HttpRequest, member: Member) -> HttpResponse:
    """Take a member to their own judging page."""
    annotator = team.add(member.study, member.name)
    assert annotator.channel
    response = redirect("join", annotator.channel.token)  # the cookie says who they are
    cookies.remember(request, response, member.study, annotator)
    return response


@require_POST
@member_view(write=Role.OWNER)
def change_member(request: HttpRequest, member: Member, member_id: int) -> HttpResponse:
    other = get_object_or_404(member.study.members, pk=member_id)
    form, removing = RoleForm(request.POST), "remove" in request.POST
    if form.is_valid():
        try:
            revoked = accounts.change_role(
                other, None if removing else form.cleaned_data["role"], member.name
            )
        except InputError as error:
            messages.error(request, str(error))
        else:
            if removing:
                team.remove(member.study, other.name, member.name)
            messages.success(request, "Removed." if removing else "The role is changed.")
            if revoked:
                messages.info(
                    request, f"Revoked {count_of(revoked, 'open invitation')} that could undo this."
                )
            if removing and other.user_id == member.user_id:
                return redirect("studies")
    return redirect("members", member.study.slug)


@require_POST
@member_view(write=Role.OWNER)
def revoke_invitation(request: HttpRequest, member: Member, invitation_id: int) -> HttpResponse:
    try:
        accounts.revoke(member.study, invitation_id, member.name)
        messages.success(request, "The invitation is revoked.")
    except InputError as error:
        messages.error(request, str(error))
    return redirect("members", member.study.slug)
