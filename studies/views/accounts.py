"""Signing in, forgotten passwords, and invitations."""

from __future__ import annotations

from django import forms
from django.contrib.auth import login
from django.contrib.auth.views import LoginView, PasswordResetConfirmView
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse_lazy

from sidewise.errors import InputError
from studies import accounts, mail, throttling
from studies.forms import AccountForm, SignInForm

_sign_in = LoginView.as_view(
    template_name="studies/sign_in.html",
    authentication_form=SignInForm,
    extra_context={"first_account": accounts.first_account},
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
