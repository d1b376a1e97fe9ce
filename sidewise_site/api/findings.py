"""Routes for a study's results and publications."""

from __future__ import annotations

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.request import Request
from rest_framework.response import Response

from annotate import settling
from ratings import comparing, explanations, results
from ratings.boards import boards_json, checked_options
from ratings.models import Result
from ratings.publishing import versions
from ratings.publishing.models import Version
from sidewise_site.api import serializers
from sidewise_site.api.conventions import InStudy
from sidewise_site.api.studies import validated
from step_labels.actions import check_kind
from studies.addresses import site_address
from studies.models import Role


def _answer(result: Result, **content: Any) -> Response:
    return Response({"stale": results.is_stale(result), "computed_at": result.computed_at, **content})


class Leaderboards(InStudy):
    @extend_schema(parameters=[serializers.FilterSerializer], responses=serializers.LeaderboardsSerializer)
    def get(self, request: Request, study: str) -> Response:
        """Every slice's leaderboard, as last fitted."""
        options = checked_options(self.study, **validated(serializers.FilterSerializer, request.query_params))
        result = results.ask(self.study, results.BOARDS, **options)
        return _answer(result, leaderboards=boards_json(self.study, result))


class Comparison(InStudy):
    @extend_schema(parameters=[serializers.MatchupSerializer], responses=serializers.ComparisonSerializer)
    def get(self, request: Request, study: str) -> Response:
        """Whether one system is better or worse than another, and in which scenarios. It is never stale."""
        asked = validated(serializers.MatchupSerializer, request.query_params)
        hidden = settling.yet_to_judge(self.member)
        return Response(comparing.compare(self.study, **asked, address=site_address(request), hidden=hidden))


class Agreement(InStudy):
    @extend_schema(responses=serializers.AgreementSerializer)
    def get(self, request: Request, study: str) -> Response:
        """Agreement, and each annotator's record and flags."""
        result = results.ask(self.study, results.KIND)
        return _answer(result, agreement=result.value)


class Analysis(InStudy):
    @extend_schema(responses=serializers.AnalysisSerializer)
    def get(self, request: Request, study: str) -> Response:
        """Why one system wins: profiles, attribute importance, and side and length bias."""
        result = results.ask(self.study, explanations.KIND)
        return _answer(result, analysis=explanations.analysis_json(result))


class StepLabels(InStudy):
    @extend_schema(responses=serializers.StepLabelsSerializer)
    def get(self, request: Request, study: str) -> Response:
        """The results of a step-label study."""
        result = results.ask(check_kind(self.study), results.BOARDS)
        return _answer(result, step_labels=result.value)


class OfPublication(InStudy):
    serializer_class = serializers.VersionSerializer
    write_role = Role.OWNER

    def get_queryset(self) -> QuerySet[Version]:
        return (
            Version.objects.none()
            if getattr(self, "swagger_fake_view", False)
            else versions.versions_of(self.study)
        )


class Publications(OfPublication, generics.ListAPIView[Version]):
    """The versions of a study's publication."""

    @extend_schema(responses={202: serializers.VersionSerializer})
    def post(self, request: Request, study: str) -> Response:
        """Publish a new version. Follow it until it is published or has failed."""
        version = versions.start(
            self.study, publisher=self.member.name, **validated(serializers.VersionSerializer, request.data)
        )
        return Response(self.get_serializer(version).data, status=202)


class OnePublication(OfPublication, generics.RetrieveAPIView[Version]):
    """One version, with its public address."""

    def delete(self, request: Request, **_: Any) -> Response:
        """Withdraw a version."""
        versions.withdraw(self.get_object(), self.member.name)
        return Response(status=204)
