from __future__ import annotations

import secrets

from django.core.validators import RegexValidator
from django.db import models
from django.urls import reverse

from annotate.models import Annotator
from studies.models import Content, Study


def new_address() -> str:
    return secrets.token_hex(6)


class Publication(models.Model):
    """A study's stable public address."""

    study = models.OneToOneField(Study, models.CASCADE, related_name="publication")
    address = models.CharField(max_length=12, unique=True, default=new_address)
    # The owner's choice. It never looks like an address, which goes on working beside it.
    name = models.SlugField(  # noqa: DJ001, since only nulls may repeat
        max_length=60,
        unique=True,
        null=True,
        validators=[
            RegexValidator(
                r"\A(?![0-9a-f]{12}\Z)[a-z0-9][a-z0-9-]{2,59}\Z",
                "An address has 3 to 60 small letters, digits and hyphens, and is not 12 hexadecimal digits.",
            )
        ],
    )

    @property
    def public_name(self) -> str:
        return self.name or self.address


class Version(models.Model):
    """Frozen once it is built, so what an owner previews is exactly what goes out."""

    class Status(models.TextChoices):
        BUILDING = "building"
        FAILED = "failed"
        DRAFT = "draft"
        PUBLISHED = "published"
        WITHDRAWN = "withdrawn"

    publication = models.ForeignKey(Publication, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField(null=True)  # given when it is published
    status = models.CharField(max_length=10, choices=Status, default=Status.BUILDING)
    error = models.TextField(blank=True)
    title = models.CharField(max_length=200)
    authors = models.CharField(max_length=500, blank=True)
    description = models.TextField(blank=True)
    with_reasons = models.BooleanField(default=False)
    with_examples = models.BooleanField(default=False)  # only in versions of earlier releases
    with_runs = models.BooleanField(default=False, db_default=False)
    masking = models.JSONField(default=dict)  # what its runs hide, as the study had it then
    with_prompts = models.BooleanField(default=False, db_default=False)  # and the scenarios' own names
    findings = models.JSONField(default=dict)
    data = models.BinaryField(default=bytes)  # the rows behind the findings, as gzipped CSV, without reasons
    created_at = models.DateTimeField(auto_now_add=True)
    published_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["publication", "number"], name="one_version_per_number")
        ]

    @property
    def kind(self) -> str:
        """The kind of its study when it was frozen. An emptied study can change its own."""
        return Study.Kind.STEPS if "steps" in self.findings else ""

    @property
    def path(self) -> str:
        return (
            reverse("published-version", args=[self.publication.public_name, self.number])
            if self.number
            else ""
        )


class PublishedReason(models.Model):
    """Kept apart from the frozen rows, so that erasing an annotator takes their words with them."""

    version = models.ForeignKey(Version, models.CASCADE, related_name="reasons")
    annotator = models.ForeignKey(Annotator, models.CASCADE, null=True)
    row = models.PositiveIntegerField()
    text = models.TextField()


class PublishedRun(models.Model):
    """The content of one run in a version. Undoing its import takes it down."""

    version = models.ForeignKey(Version, models.CASCADE, related_name="runs")
    number = models.PositiveIntegerField()  # its place in the version's index, from 1
    content = models.ForeignKey(Content, models.CASCADE, related_name="+")


class Attachment(models.Model):
    """A further file of a version: verdicts, prompts, the index of runs, or a large board's comparisons."""

    version = models.ForeignKey(Version, models.CASCADE, related_name="attachments")
    name = models.CharField(
        max_length=40,
        validators=[
            RegexValidator(r"\A(verdicts-\d+\.csv|scenarios\.csv|runs\.json|comparisons-\d+\.json)\Z")
        ],
    )
    data = models.BinaryField()  # gzipped


class Figure(models.Model):
    """Drawn once, so that visitors cannot keep the server drawing."""

    version = models.ForeignKey(Version, models.CASCADE, related_name="figures")
    name = models.CharField(max_length=40)
    content = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["version", "name"], name="one_figure_per_name")]
