"""The installation's own records: jobs, and the counts behind rate limits."""

from __future__ import annotations

from django.conf import settings
from django.db import models
from django.utils import timezone

from studies.models.study import Study


class Job(models.Model):
    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    study = models.ForeignKey(Study, models.CASCADE, null=True, related_name="jobs")  # None: it clears up
    kind = models.CharField(max_length=40)
    queue = models.CharField(max_length=20)
    arguments = models.JSONField(default=dict)
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    # When a queued job may start, or when a running one is taken for dead.
    due_at = models.DateTimeField(default=timezone.now)
    announced_at = models.DateTimeField(null=True)  # when a Celery worker was last woken for it
    attempts = models.PositiveIntegerField(default=0)
    activity = models.TextField(blank=True)
    done = models.PositiveBigIntegerField(default=0)
    total = models.PositiveBigIntegerField(default=0)
    last_error = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["status", "due_at"], name="job_queue")]


class Tally(models.Model):
    """How often something was tried in one window of time. See studies.throttling."""

    key = models.CharField(max_length=64, primary_key=True)  # a keyed hash, so no address is stored
    count = models.IntegerField(default=0)
    expires_at = models.DateTimeField(db_index=True)


class LastForm(models.Model):
    """The form that a user sent last, and where it led. See sidewise_site.middleware."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True)
    digest = models.CharField(max_length=64, blank=True)
    location = models.TextField(blank=True)  # empty while it is being handled
