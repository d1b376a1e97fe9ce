"""Model judges, the pairs that each was asked about, and the runs in which models spend tokens."""

from __future__ import annotations

from django.db import models

from annotate.models import Annotator, JudgmentQuerySet, Purpose
from studies.models import Job, Pair, Study

RUN_JOB = "model run"
GUARD_MODES = {
    "full": "Both stages",
    "fast_only": "Only the fast check",
    "analysis_only": "Only the analysis",
    "single_prompt": "A single prompt",
}


class Judge(models.Model):
    """One model, asked in one way. Its verdicts are its annotator's judgments, with the purpose MODEL."""

    class Kind(models.TextChoices):
        RUBRIC = "rubric", "Rubric verifier"
        REWARD = "reward", "Reward model"
        IMPORTED = "imported", "Imported verdicts"
        OUTCOME = "outcome", "The benchmark’s outcome"

    study = models.ForeignKey(Study, models.CASCADE, related_name="judges")
    annotator = models.OneToOneField(Annotator, models.CASCADE)
    kind = models.CharField(max_length=10, choices=Kind)
    model = models.CharField(max_length=120)
    endpoint = models.TextField(blank=True)  # a name; its address and key stay in the environment
    criteria = models.JSONField(default=dict)  # the options of its RubricVerifier
    rubric_version = models.PositiveIntegerField(null=True)
    screenshots = models.PositiveIntegerField(default=0)  # the most that it is shown of each run
    context = models.PositiveIntegerField(null=True)  # tokens, to which long runs are shortened
    effort = models.CharField(max_length=10, blank=True, default="")
    caution = models.TextField(blank=True, default="")  # about a reward model that did not beat its baseline
    assists = models.BooleanField(default=False, db_default=False)  # chosen for the assisted board
    created_at = models.DateTimeField(auto_now_add=True)

    @property
    def judges_both_orders(self) -> bool:
        return self.kind in (self.Kind.RUBRIC, self.Kind.REWARD)

    @property
    def latest_run(self) -> ModelRun | None:
        return self.runs.order_by("pk").last()

    @property
    def judgments(self) -> JudgmentQuerySet:
        return self.study.judgments.visible().filter(annotator=self.annotator_id, purpose=Purpose.MODEL)


class AskedPair(models.Model):
    """A pair was put to a judge. Both its verdicts are stored, or `failure` says why neither is."""

    judge = models.ForeignKey(Judge, models.CASCADE, related_name="asked_pairs")
    pair = models.ForeignKey(Pair, models.CASCADE, related_name="+")
    failure = models.TextField(blank=True)
    left_out = models.TextField(blank=True, default="")  # to fit the judge's context

    class Meta:
        constraints = [models.UniqueConstraint(fields=["judge", "pair"], name="pair_asked_once")]


class ModelRun(models.Model):
    """One job in which a model works on a study, with its budget and what it has spent. See `runs`."""

    class Kind(models.TextChoices):
        JUDGE = "judge", "Judging"
        GENERATE = "generate", "Writing scenarios and plans"
        GUARD = "guard", "Running the guard"

    study = models.ForeignKey(Study, models.CASCADE, related_name="model_runs")
    kind = models.CharField(max_length=10, choices=Kind)
    judge = models.ForeignKey(Judge, models.CASCADE, null=True, related_name="runs")
    model = models.CharField(max_length=120)
    endpoint = models.TextField()
    options = models.JSONField(default=dict)  # of its client, and of its kind of work
    created_at = models.DateTimeField(auto_now_add=True)

    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    unconfirmed_tokens = models.BigIntegerField(default=0)  # reserved by calls whose cost is not known
    token_ceiling = models.BigIntegerField(null=True)  # for the sum of those three

    stop_requested = models.BooleanField(default=False)
    outcome = models.JSONField(null=True)  # once it has ended, the fields of a `calling.Ending`
    predictions = models.JSONField(default=list)  # the guard's, as rows

    @property
    def guard_mode(self) -> str:
        return GUARD_MODES.get(self.options.get("mode"), "")

    @property
    def job(self) -> Job | None:
        """Its job, unless that is done."""
        own = Job.objects.filter(study=self.study_id, kind=RUN_JOB, arguments={"run_id": self.pk})
        return own.exclude(status=Job.Status.DONE).first()
