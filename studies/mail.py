"""The mails that Sidewise sends. What each holds can also be had without a mail server."""

from __future__ import annotations

import logging
from threading import Thread

from django.conf import settings
from django.core.mail import send_mail

from studies.models import Member, Role, Study

logger = logging.getLogger(__name__)


def is_set_up() -> bool:
    return bool(settings.EMAIL_HOST)


def send_invitation(recipient: str, inviter: Member, link: str) -> bool:
    text = (
        f"{inviter.name} invites you to the study “{inviter.study.name}” on Sidewise.\n\n"
        f"{link}\n\nThe link works once, for a week."
    )
    return send(recipient, "An invitation to a study on Sidewise", text)


def send_reset_link(recipient: str, link: str) -> None:
    """Mail a link that resets a password.

    In the background, or the wait would tell a stranger that the account exists.
    """
    text = (
        f"Choose a new password for Sidewise here:\n\n{link}\n\n"
        "The link works once, for a day. If you did not ask for it, ignore this mail."
    )
    Thread(target=send, args=(recipient, "Your Sidewise password", text), daemon=True).start()


def tell_owners(study: Study, subject: str, news: str) -> None:
    """Mail a study's owners. In the background, since an annotator is waiting for their page."""
    if is_set_up():
        text = f"In the study “{study.name}” on Sidewise:\n\n{news}"
        for recipient in study.members.filter(role=Role.OWNER).values_list("user__username", flat=True):
            Thread(target=send, args=(recipient, subject, text), daemon=True).start()


def send(recipient: str, subject: str, text: str) -> bool:
    """Send a mail, and return whether the mail server took it."""
    try:
        send_mail(subject, text, None, [recipient])
    except (OSError, ValueError) as error:
        logger.error("A mail could not be sent: %s", error)
        return False
    return True
