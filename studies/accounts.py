"""Accounts and memberships. Every account starts from a one-time link, so there is no default password."""

from __future__ import annotations

import hashlib
from datetime import timedelta

from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode

from sidewise.errors import InputError
from studies import audit
from studies.addresses import site_address
from studies.locking import study_lock
from studies.models import Invitation, Member, Role, Study, new_token

INVITATION_LIFE = timedelta(days=7)


def first_account() -> User | None:
    """The person who set the site up. Studies made on the command line are theirs."""
    return User.objects.filter(is_superuser=True).order_by("pk").first()


def find_account(email: str) -> User | None:
    user = User.objects.filter(username=email.strip().lower(), is_active=True).first()
    return user if user and user.has_usable_password() else None


def reset_link(user: User) -> str:
    """A link that resets a password.

    At the site's own address and never a request's, whose Host header a stranger chooses.
    """
    arguments = [urlsafe_base64_encode(str(user.pk).encode()), default_token_generator.make_token(user)]
    return site_address() + reverse("reset-password", args=arguments)


def invite_first_account() -> str | None:
    return None if first_account() else invite(None, Role.OWNER)


def invite(study: Study | None, role: int, inviter: str = "", recipient: str = "") -> str:
    """Make a one-time invitation to a study, and return its token."""
    token = new_token()
    if recipient:  # inviting someone again replaces their link
        Invitation.objects.filter(study=study, recipient=recipient).delete()
    Invitation.objects.create(
        token_hash=hash_token(token),
        study=study,
        role=role,
        inviter=inviter,
        recipient=recipient,
        expires_at=timezone.now() + INVITATION_LIFE,
    )
    return token


def find_invitation(token: str) -> Invitation | None:
    return Invitation.objects.filter(token_hash=hash_token(token), expires_at__gt=timezone.now()).first()


def open_invitations(study: Study) -> QuerySet[Invitation]:
    return Invitation.objects.filter(study=study, expires_at__gt=timezone.now()).order_by("pk")


def revoke(study: Study, invitation_id: int, actor: str) -> None:
    with study_lock(study.pk):
        if not (invitation := open_invitations(study).filter(pk=invitation_id).first()):
            raise InputError("That invitation has been used, or has ended. Check the list of members.")
        audit.record(study, actor, f"Revoked an invitation as {invitation.get_role_display().lower()}")
        invitation.delete()


def adds_nothing(invitation: Invitation, user: User) -> bool:
    """Whether the user already has the role that an invitation gives.

    Then it stays unspent, for whoever it was meant for.
    """
    return Member.objects.filter(study=invitation.study_id, user=user, role__gte=invitation.role).exists()


@transaction.atomic
def accept(invitation: Invitation, user: User) -> None:
    """Spend an invitation on `user`, who may not be saved yet."""
    spent, _ = Invitation.objects.filter(pk=invitation.pk).delete()
    if not spent:
        raise InputError("This link has already been used.")
    if invitation.study is None:
        user.is_superuser = True
        Invitation.objects.filter(study=None).delete()
        studies = list(Study.objects.exclude(members__role=Role.OWNER))
    else:
        studies = [invitation.study]
    user.save()
    for study in studies:
        member, _ = Member.objects.get_or_create(study=study, user=user, defaults={"role": invitation.role})
        Member.objects.filter(pk=member.pk, role__lt=invitation.role).update(role=invitation.role)
        audit.record(study, user.username, f"Joined as {Role(invitation.role).label.lower()}")


def change_role(member: Member, role: int | None, actor: str) -> int:
    """Give a member another role or, with None, remove them. Returns how many invitations that revoked."""
    with study_lock(member.study_id):
        other_owners = Member.objects.filter(study=member.study_id, role=Role.OWNER).exclude(pk=member.pk)
        if role != Role.OWNER and not other_owners.exists():
            raise InputError("A study needs an owner. Make someone else an owner first.")
        name = member.user.username
        audit.record(
            member.study, actor, f"Made {name} {Role(role).label.lower()}" if role else f"Removed {name}"
        )
        revoked = 0
        if (role or 0) < member.role:  # they may hold any open link, and could undo this with it
            revoked, _ = open_invitations(member.study).filter(role__gt=role or 0).delete()
        if role is None:
            member.delete()
        else:
            Member.objects.filter(pk=member.pk).update(role=role)
    return revoked


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
