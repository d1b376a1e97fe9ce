from __future__ import annotations

from typing import Any

from django.http import HttpResponseBase
from django.urls import include, path, re_path
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from sidewise_site.api import conventions, findings, studies, tokens


class Docs(SpectacularSwaggerSplitView):
    """The schema's page, with Swagger UI served from here."""

    url_name = "api-schema"

    def dispatch(self, *args: Any, **kwargs: Any) -> HttpResponseBase:
        response = super().dispatch(*args, **kwargs)
        response["Content-Security-Policy"] = (
            "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:"
        )
        return response


study_patterns = [
    path("", studies.OneStudy.as_view(), name="api-study"),
    path("setup/", studies.Setup.as_view(), name="api-setup"),
    path("imports/", studies.Imports.as_view(), name="api-imports"),
    path("imports/<int:pk>/", studies.OneImport.as_view(), name="api-import"),
    path("scenarios/", studies.Scenarios.as_view(), name="api-scenarios"),
    path("candidates/", studies.Candidates.as_view(), name="api-candidates"),
    path("candidates/<int:pk>/", studies.OneCandidate.as_view(), name="api-candidate"),
    path("judgments/", studies.Judgments.as_view(), name="api-judgments"),
    path("annotators/", studies.Annotators.as_view(), name="api-annotators"),
    path("annotators/<slug:pseudonym>/exclusion/", studies.Exclusion.as_view(), name="api-exclusion"),
    path("confirm-distinct/", studies.ConfirmDistinct.as_view(), name="api-confirm-distinct"),
    path("leaderboards/", findings.Leaderboards.as_view(), name="api-leaderboards"),
    path("compare/", findings.Comparison.as_view(), name="api-compare"),
    path("agreement/", findings.Agreement.as_view(), name="api-agreement"),
    path("analysis/", findings.Analysis.as_view(), name="api-analysis"),
    path("step-labels/", findings.StepLabels.as_view(), name="api-step-labels"),
    path("publications/", findings.Publications.as_view(), name="api-publications"),
    path("publications/<int:pk>/", findings.OnePublication.as_view(), name="api-publication"),
]

urlpatterns = [
    path("account/tokens/", tokens.tokens, name="tokens"),
    path("api/v1/schema/", SpectacularJSONAPIView.as_view(), name="api-schema"),
    path("api/v1/docs/", Docs.as_view(), name="api-docs"),
    path("api/v1/studies/", studies.Studies.as_view(), name="api-studies"),
    path("api/v1/studies/<str:study>/", include(study_patterns)),
    re_path(r"^api/", conventions.no_such_route, name="api-unknown"),
]
