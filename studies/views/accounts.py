"""Signing in, forgotten passwords, invitations and a study's members."""

from __future__ import annotations

from django import forms
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.views import LoginView, PasswordResetConfirmView
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse, reverse_lazy
from django.views.decorators.http import require_POST

from sidewise.errors import InputError
from sidewise.wording import count_of
from studies import accounts, audit, mail, throttling
from studies.access import member_view, study_page
from studies.addresses import site_address
from studies.forms import AccountForm, RoleForm, SignInForm
from studies.models import Member, Role

_sign_in = LoginView.as_view(
    template_name="studies/sign_in.html",
    authentication_form=SignInForm,
    extra_context={"first_account": accounts.first_account},
)


class InvitationForm(RoleForm):
    email = forms.EmailField(
        required=False, help_text="To have the link mailed. You are shown it either way."
    )


def sign_in(request: HttpRequest) -> HttpResponseBase:
    if request.method in ("GET", "HEAD"):
        return _sign_in(request)
    # As the form will spell it, or each spelling of a name would have tries of its own.
    account = str(SignInForm().fields["username"].to_python(request.POST.get("username"))).lower()
    limits = throttling.sign_in_limits(request, account)
    # Counted first and forgiven after, so that guesses sent all at once are counted too.
    if not throttling.count_try(*limits):
        return throttling.refusal(request)
    response = _sign_in(request)
    if response.status_code == 302:
        throttling.give_back(*limits)
    return response


def invitation(request: HttpRequest, token: str) -> HttpResponse:
    """The page of an invitation's link, which joins a study and may make an account."""
    found = accounts.find_invitation(token)
    if found is None:
        return render(request, "studies/invitation.html", status=404)
    # The demo's guest has no password, and must not become anyone's account.
    user = request.user if request.user.is_authenticated else None
    user = user if user and user.has_usable_password() else None
    form = AccountForm(request.POST if request.method == "POST" else None)
    if user and accounts.adds_nothing(found, user):
        return render(request, "studies/invitation.html", {"invitation": found, "is_member": True})
    if request.method == "POST" and (user or form.is_valid()):
        user = user or form.unsaved_user()
        try:
            accounts.accept(found, user)
        except InputError:
            return render(request, "studies/invitation.html", status=404)
        login(request, user, backend="django.contrib.auth.backends.ModelBackend")
        return redirect("studies")
    return render(request, "studies/invitation.html", {"invitation": found, "form": form, "account": user})


@member_view(write=Role.OWNER)
def members(request: HttpRequest, member: Member) -> HttpResponse:
    form, link = (InvitationForm if mail.is_set_up() else RoleForm)(request.POST or None), ""
    if form.is_valid():
        recipient = form.cleaned_data.get("email", "")
        token = accounts.invite(member.study, form.cleaned_data["role"], member.name, recipient)
        audit.record(
            member.study, member.name, f"Invited someone as {Role(form.cleaned_data['role']).label.lower()}"
        )
        link = site_address(request) + reverse("invitation", args=[token])
        if recipient:
            may_send = throttling.count_try(
                throttling.Limit(("invite", member.user_id), throttling.MAX_INVITATION_MAILS)
            )
            if may_send and mail.send_invitation(recipient, member, link):
                messages.success(request, f"The link was mailed to {recipient}.")
            else:
                messages.error(request, "The mail could not be sent. Pass the link on yourself.")
    everyone = member.study.members.select_related("user").order_by("-role", "pk")
    return study_page(
        request,
        member,
        "studies/members.html",
        members=everyone,
        form=form,
        link=link,
        invitations=accounts.open_invitations(member.study),
        roles=Role.choices,
    )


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


class ForgottenForm(forms.Form):
    email = forms.EmailField(max_length=150, widget=forms.EmailInput({"autocomplete": "username"}))


def forgotten(request: HttpRequest) -> HttpResponse:
    """The page on which someone asks for a link to reset their password."""
    form = ForgottenForm(request.POST or None)
    if asked := mail.is_set_up() and form.is_valid():
        email = form.cleaned_data["email"].lower()
        if not throttling.count_try(
            throttling.Limit(("reset", email), throttling.MAX_RESETS),
            throttling.Limit(("reset from", throttling.client_address(request)), throttling.MAX_RESETS_FROM),
        ):
            return throttling.refusal(request)
        if user := accounts.find_account(email):
            mail.send_reset_link(email, accounts.reset_link(user))
    return render(
        request, "studies/forgotten.html", {"form": form, "asked": asked, "can_mail": mail.is_set_up()}
    )


reset = PasswordResetConfirmView.as_view(
    template_name="studies/reset_password.html",
    success_url=reverse_lazy("studies"),
    post_reset_login=True,
    post_reset_login_backend="django.contrib.auth.backends.ModelBackend",
)
