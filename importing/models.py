"""The record of each import."""

from __future__ import annotations

from django.db import models

from studies.models import Study


class Import(models.Model):
    class Status(models.TextChoices):
        READING = "reading"
        PREVIEW = "preview"
        IMPORTING = "importing"
        DONE = "done"
        FAILED = "failed"
        UNDONE = "undone"

    FINISHED = (Status.DONE, Status.UNDONE)

    study = models.ForeignKey(Study, models.CASCADE, related_name="imports")
    status = models.CharField(max_length=10, choices=Status)
    names = models.JSONField(default=list)  # the files or folders, as the researcher gave them
    upload_key = models.CharField(max_length=32, blank=True)  # the folder of an upload that is still kept
    options = models.JSONField(default=dict)
    report = models.JSONField(default=dict)
    journal = models.JSONField(null=True)  # see importing.journal. None if it cannot be undone.
    error = models.TextField(blank=True)
    actor = models.TextField(blank=True)  # who uploaded it
    created_at = models.DateTimeField(auto_now_add=True)

    @property
    def is_working(self) -> bool:
        return self.status in (self.Status.READING, self.Status.IMPORTING)
