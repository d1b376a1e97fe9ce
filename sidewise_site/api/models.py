from __future__ import annotations

from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import models
from django.db.models.signals import pre_save
from django.dispatch import receiver

from studies.models import Invitation


class Token(models.Model):
    """An API token. Only its hash is kept. Revoking one deletes it."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    name = models.CharField(max_length=80)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    used_at = models.DateTimeField(null=True)


@receiver(pre_save, sender=User)
def revoke_on_new_password(instance: User, **_: Any) -> None:
    """Revoke an account's tokens and invitations: whoever knew its old password could have made them."""
    # Django sets `_password` when a password is changed, by any means, but not for a new hash.
    if instance.pk and vars(instance).get("_password") is not None:
        Token.objects.filter(user=instance).delete()
        Invitation.objects.filter(inviter=instance.username).delete()
