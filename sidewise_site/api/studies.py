"""Routes for studies and what they hold."""

from __future__ import annotations

from typing import Any, cast

from django.contrib.auth.models import User
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from annotate import crowding, exclusions
from annotate.models import Annotator, Judgment
from annotate.recruiting import prolific_study
from importing import uploads
from importing.editing import setup_file
from importing.models import Import
from sidewise.errors import InputError
from sidewise.formats.records import ReadOptions
from sidewise_site.api import serializers
from sidewise_site.api.conventions import InStudy
from studies import lifecycle
from studies.models import Candidate, Role, Scenario, Study


def validated(serializer: type[serializers.Plain], data: Any, **options: Any) -> dict[str, Any]:
    read = serializer(data=data, **options)
    read.is_valid(raise_exception=True)
    return dict(read.validated_data)


class Studies(generics.ListAPIView[Study]):
    """The studies that you belong to."""

    serializer_class = serializers.StudySerializer
    queryset = Study.objects.none()

    def get_queryset(self) -> QuerySet[Study]:
        return Study.objects.filter(members__user=self.request.user.pk)

    @extend_schema(request=serializers.NewStudySerializer, responses={201: serializers.StudySerializer})
    def post(self, request: Request) -> Response:
        """Make a study, which you own."""
        given = validated(serializers.NewStudySerializer, request.data)
        kind = Study.Kind.STEPS if given["step_labels"] else ""
        study = lifecycle.create_study(given["name"], cast(User, request.user), kind=kind)
        return Response(self.get_serializer(study).data, status=201)


class OneStudy(InStudy):
    serializer_class = serializers.StudySerializer

    def get(self, request: Request, study: str) -> Response:
        """A study's settings, progress and join link."""
        return Response(self.get_serializer(self.study).data)

    def patch(self, request: Request, study: str) -> Response:
        """Change settings, or set `status` to open, paused or closed."""
        given = validated(serializers.StudySerializer, request.data, partial=True)
        if (status := given.pop("status", None)) is None:
            lifecycle.configure(self.study, actor=self.member.name, **given)
        elif status == Study.Status.DRAFT:
            raise InputError("A study can be set to open, paused or closed.")
        else:
            prolific_study.set_status(self.study, status, actor=self.member.name, **given)
        return self.get(request, study)


class Setup(InStudy):
    serializer_class = serializers.SetupSerializer

    def get(self, request: Request, study: str) -> Response:
        """A study's rubric, instructions, consent and settings, as one text."""
        return Response({"text": setup_file.write(self.study)})

    def put(self, request: Request, study: str) -> Response:
        """Apply such a text. What it leaves out stays as it is."""
        text = validated(serializers.SetupSerializer, request.data)["text"]
        setup_file.apply(self.study, text, "text", self.member.name)
        return self.get(request, study)


class Rows(InStudy):
    """A view of one study's rows.

    `queryset` has every study's rows, of which only this study's are served.
    """

    def get_queryset(self) -> QuerySet[Any]:
        rows = super().get_queryset()
        return rows.none() if getattr(self, "swagger_fake_view", False) else rows.filter(study=self.study)


class Imports(Rows, generics.ListAPIView[Import]):
    """A study's imports."""

    queryset = Import.objects.all()
    serializer_class = serializers.ImportSerializer
    parser_classes = [MultiPartParser]

    @extend_schema(request=serializers.UploadSerializer, responses={202: serializers.ImportSerializer})
    def post(self, request: Request, study: str) -> Response:
        """Upload files to start an import. Follow it until it is done or has failed."""
        given = validated(serializers.UploadSerializer, request.data)
        files, confirmed = given.pop("files"), not given.pop("dry_run")
        options = ReadOptions(**given)
        record = uploads.receive(self.study, files, options, self.member.name, confirmed=confirmed)
        return Response(self.get_serializer(record).data, status=202)


class OneImport(Rows, generics.RetrieveAPIView[Import]):
    """One import, with its progress or its report."""

    queryset = Import.objects.all()
    serializer_class = serializers.ImportSerializer


class Scenarios(Rows, generics.ListAPIView[Scenario]):
    """A study's scenarios."""

    queryset = Scenario.objects.all()
    serializer_class = serializers.ScenarioSerializer


class Candidates(Rows, generics.ListAPIView[Candidate]):
    """A study's plans or runs."""

    queryset = Candidate.objects.select_related("scenario", "system")
    serializer_class = serializers.CandidateSerializer


class OneCandidate(Rows, generics.RetrieveAPIView[Candidate]):
    """One plan or run, with its content."""

    queryset = Candidates.queryset
    serializer_class = serializers.CandidateDetailSerializer


class Judgments(Rows, generics.ListAPIView[Judgment]):
    """The judgments that count: people's, without checks or excluded annotators."""

    queryset = Judgment.objects.counted().select_related("annotator")
    serializer_class = serializers.JudgmentSerializer


class Annotators(Rows, generics.ListAPIView[Annotator]):
    """A study's annotators, by pseudonym. Their flags are in the agreement's `quality`."""

    queryset = Annotator.objects.filter(is_model=False).select_related("channel")
    serializer_class = serializers.AnnotatorSerializer


class Exclusion(Rows):
    queryset = Annotators.queryset
    serializer_class = serializers.AnnotatorSerializer
    lookup_field = "pseudonym"

    @extend_schema(request=serializers.ExclusionSerializer)
    def put(self, request: Request, **_: str) -> Response:
        """Leave an annotator's judgments out, and put their pairs back in the pool."""
        annotator = self.get_object()
        exclusions.exclude(
            annotator, validated(serializers.ExclusionSerializer, request.data)["reason"], self.member.name
        )
        return Response(self.get_serializer(annotator).data)

    def delete(self, request: Request, **_: str) -> Response:
        """Count their judgments again."""
        exclusions.include(self.get_object(), self.member.name)
        return Response(status=204)


class ConfirmDistinct(InStudy):
    write_role = Role.OWNER

    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, study: str) -> Response:
        """Confirm that the annotators who share a network address are distinct people."""
        crowding.confirm_distinct(self.study, self.member.name)
        return Response(status=204)
