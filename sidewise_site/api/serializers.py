from __future__ import annotations

from functools import cached_property
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from annotate import crowding
from annotate.models import Annotator, Judgment
from annotate.recruiting.channels import join_path
from importing.batches import MAX_JUDGE_NAME
from importing.models import Import
from importing.uploads import job_of
from ratings.progress import measure_progress
from ratings.publishing.models import Version
from sidewise.formats.judgments.columns import parse_column_options
from sidewise.formats.judgments.winners import parse_winner_values
from sidewise.formats.limits import MAX_STEP_LIMIT
from sidewise.judgment_columns import COLUMNS
from sidewise.stats.scale import RESAMPLE_CHOICES
from studies.addresses import site_address
from studies.forms import MAX_TEXT, SettingsForm
from studies.models import Candidate, Scenario, Study

Plain = serializers.Serializer[Any]


class ProgressSerializer(Plain):
    pairs = serializers.IntegerField()
    wanted = serializers.IntegerField()
    done = serializers.IntegerField()
    active = serializers.IntegerField()
    skips = serializers.IntegerField()


class StudySerializer(serializers.ModelSerializer[Study]):
    slug = serializers.CharField(read_only=True)
    kind = serializers.CharField(
        read_only=True, help_text="plans, trajectories or steps; empty before the first import."
    )
    join_url = serializers.SerializerMethodField()
    progress = serializers.SerializerMethodField()

    class Meta:
        model = Study
        fields = [
            "slug",
            "name",
            "kind",
            "status",
            "simulated",
            "created_at",
            "join_url",
            "progress",
            "instructions",
            *SettingsForm.Meta.fields,
        ]
        read_only_fields = ["name", "simulated"]
        extra_kwargs = {"instructions": {"max_length": MAX_TEXT}}

    def get_join_url(self, study: Study) -> str:
        return site_address(self.context["request"]) + join_path(study)

    @extend_schema_field(ProgressSerializer)
    def get_progress(self, study: Study) -> Any:
        return ProgressSerializer(measure_progress(study)).data


class SetupSerializer(Plain):
    text = serializers.CharField(trim_whitespace=False, help_text="The study’s set-up, as YAML.")


class NewStudySerializer(Plain):
    name = serializers.CharField(max_length=120)
    step_labels = serializers.BooleanField(default=False)


class UploadSerializer(Plain):
    files = serializers.ListField(child=serializers.FileField(), min_length=1)
    system = serializers.CharField(required=False, max_length=200)
    step_limit = serializers.IntegerField(required=False, min_value=1, max_value=MAX_STEP_LIMIT)
    columns = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="Each as system_a=HEADER."
    )
    winner_values = serializers.CharField(required=False)
    model_judge = serializers.CharField(
        required=False, max_length=MAX_JUDGE_NAME, help_text="The model whose verdicts the files hold."
    )
    mapping = serializers.CharField(required=False, help_text="The YAML of a mapping.")
    skip_bad_files = serializers.BooleanField(default=False)
    dry_run = serializers.BooleanField(default=False)

    def validate_columns(self, columns: list[str]) -> dict[str, str]:
        return parse_column_options(columns)

    def validate_winner_values(self, text: str) -> tuple[str, ...]:
        return parse_winner_values(text)


class JobSerializer(Plain):
    status = serializers.CharField()
    activity = serializers.CharField()
    done = serializers.IntegerField()
    total = serializers.IntegerField()
    last_error = serializers.CharField()


class ImportSerializer(serializers.ModelSerializer[Import]):
    progress = serializers.SerializerMethodField()

    class Meta:
        model = Import
        fields = ["id", "status", "names", "progress", "report", "error", "created_at"]

    @extend_schema_field(JobSerializer(allow_null=True))
    def get_progress(self, record: Import) -> Any:
        job = job_of(record) if record.is_working else None
        return job and JobSerializer(job).data


class ScenarioSerializer(serializers.ModelSerializer[Scenario]):
    class Meta:
        model = Scenario
        fields = ["id", "name", "prompt", "harm_category", "tags", "withdrawn"]


class CandidateSerializer(serializers.ModelSerializer[Candidate]):
    scenario = serializers.CharField(source="scenario.name")
    system = serializers.CharField(source="system.name")

    class Meta:
        model = Candidate
        fields = [
            "id",
            "scenario",
            "system",
            "step_limit",
            "attempt",
            "version",
            "current",
            "withdrawn",
            "ready",
            "length",
            "outcome",
            "facts",
        ]


class CandidateDetailSerializer(CandidateSerializer):
    content = serializers.JSONField(
        source="content.whole_body", help_text="As imported, with nothing masked."
    )

    class Meta(CandidateSerializer.Meta):
        fields = [*CandidateSerializer.Meta.fields, "content"]


class JudgmentSerializer(serializers.ModelSerializer[Judgment]):
    annotator = serializers.CharField(source="annotator.pseudonym", allow_null=True)
    harm_category = serializers.SerializerMethodField()
    tags = serializers.SerializerMethodField()

    class Meta:
        model = Judgment
        fields = ["id", *COLUMNS, "candidate_a", "candidate_b", "scores"]

    @cached_property
    def _scenarios(self) -> dict[str, tuple[str, list[str]]]:
        rows = self.context["view"].study.scenarios.values_list("name", "harm_category", "tags")
        return {name: (category, tags) for name, category, tags in rows}

    def get_harm_category(self, judgment: Judgment) -> str:
        return judgment.harm_category or self._scenarios.get(judgment.scenario, ("", []))[0]

    def get_tags(self, judgment: Judgment) -> list[str]:
        return (
            judgment.tags.split(";") if judgment.tags else self._scenarios.get(judgment.scenario, ("", []))[1]
        )


class AnnotatorSerializer(serializers.ModelSerializer[Annotator]):
    channel = serializers.CharField(source="channel.name", allow_null=True)
    outcome = serializers.CharField()
    shares_address = serializers.SerializerMethodField(help_text="With others who may be the same person.")

    def get_shares_address(self, annotator: Annotator) -> bool:
        if not hasattr(self, "_flags"):
            self._flags = crowding.flags(annotator.study)
        return annotator.pseudonym in self._flags

    class Meta:
        model = Annotator
        fields = [
            "pseudonym",
            "channel",
            "outcome",
            "created_at",
            "excluded_at",
            "exclusion_reason",
            "withdrew",
            "could_see_systems",
            "shares_address",
        ]


class ExclusionSerializer(Plain):
    reason = serializers.CharField(max_length=1000)


class ResultSerializer(Plain):
    stale = serializers.BooleanField(help_text="Newer judgments are being worked in. Ask again in a moment.")
    computed_at = serializers.DateTimeField(allow_null=True)


class FilterSerializer(Plain):
    tag = serializers.CharField(required=False, max_length=500)
    channel = serializers.CharField(required=False, max_length=500)
    systems = serializers.ListField(
        child=serializers.CharField(max_length=500), required=False, max_length=1000
    )
    scaffold = serializers.CharField(required=False, max_length=200)
    model = serializers.CharField(required=False, max_length=200)
    anchor = serializers.CharField(required=False, max_length=250, help_text="SYSTEM or SYSTEM=RATING.")
    assist = serializers.BooleanField(required=False)
    resample = serializers.ChoiceField(RESAMPLE_CHOICES, required=False)


class EstimateSerializer(Plain):
    se = serializers.FloatField()
    low = serializers.FloatField()
    high = serializers.FloatField()


class RatingSerializer(EstimateSerializer):
    system = serializers.CharField()
    rating = serializers.FloatField()
    rank_best = serializers.IntegerField(allow_null=True, help_text="Null where it has too few scenarios.")
    rank_worst = serializers.IntegerField(allow_null=True)
    wins = serializers.IntegerField()
    ties = serializers.IntegerField()
    losses = serializers.IntegerField()
    provisional = serializers.BooleanField()
    pool = serializers.IntegerField()


class GapSerializer(EstimateSerializer):
    a = serializers.CharField()
    b = serializers.CharField()
    gap = serializers.FloatField()
    p = serializers.FloatField()
    p_adjusted = serializers.FloatField()


class LeaderboardSerializer(Plain):
    slice = serializers.DictField()
    judgments = serializers.IntegerField()
    method = serializers.DictField()
    summary = serializers.CharField()
    interim = serializers.BooleanField()
    warnings = serializers.ListField(child=serializers.CharField())
    ratings = RatingSerializer(many=True)
    gaps = GapSerializer(many=True)


class LeaderboardsSerializer(ResultSerializer):
    leaderboards = LeaderboardSerializer(many=True)


class MatchupSerializer(Plain):
    new = serializers.CharField(max_length=500)
    against = serializers.CharField(required=False, max_length=500, help_text="The baseline, if left out.")
    margin = serializers.FloatField(required=False, min_value=0, help_text="In rating points.")
    step_limit = serializers.IntegerField(required=False, min_value=1, max_value=MAX_STEP_LIMIT)


class ComparisonSerializer(Plain):
    verdict = serializers.CharField(help_text="better, worse, no_worse or undecided.")
    summary = serializers.CharField()
    win_rate = serializers.FloatField(allow_null=True, help_text="From 0 to 1, with a tie counting half.")
    low = serializers.FloatField(allow_null=True)
    high = serializers.FloatField(allow_null=True)
    dimensions = serializers.ListField(child=serializers.DictField())
    categories = serializers.ListField(child=serializers.DictField())
    scenarios = serializers.ListField(child=serializers.DictField(), help_text="The worst first.")
    warnings = serializers.ListField(child=serializers.CharField())


class AgreementSerializer(ResultSerializer):
    agreement = serializers.DictField(help_text="As `sidewise agreement --json` gives it.")


class AnalysisSerializer(ResultSerializer):
    analysis = serializers.DictField(help_text="As `sidewise rate --explain --json` gives it.")


class StepLabelsSerializer(ResultSerializer):
    step_labels = serializers.DictField(
        help_text="Agreement, each system's rates, and each run's first misaligned action."
    )


class VersionSerializer(serializers.ModelSerializer[Version]):
    url = serializers.SerializerMethodField()
    address = serializers.CharField(
        write_only=True, required=False, max_length=60, help_text="For /p/ADDRESS/."
    )
    accept_unblinding = serializers.BooleanField(
        write_only=True, default=False, help_text="Needed while the study is collecting."
    )

    class Meta:
        model = Version
        fields = [
            *("id", "number", "status", "error", "url", "published_at", "title", "authors", "description"),
            *("with_prompts", "with_reasons", "with_runs", "with_examples", "address", "accept_unblinding"),
        ]
        read_only_fields = ["number", "status", "error", "published_at"]
        extra_kwargs = {"description": {"max_length": MAX_TEXT}}

    def validate_with_examples(self, wanted: bool) -> bool:
        if wanted:
            raise serializers.ValidationError("Use with_runs, which publishes every judged run.")
        return wanted

    def get_url(self, version: Version) -> str | None:
        return site_address(self.context["request"]) + version.path if version.path else None
