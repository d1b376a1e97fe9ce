from django.urls import include, path

from ratings.publishing import views as publishing
from ratings.views import agreement, annotators, evidence, pairs, planner, runs, why

study_patterns = [
    path("exclude/", annotators.exclude_many, name="exclude-many"),
    path("judgments/", evidence.evidence, name="evidence"),
    path("compare/", runs.compare, name="compare"),
    path("grid/", runs.grid, name="grid"),
    path("beside/<int:candidate_id>/", runs.run_beside, name="run-beside"),
    path("why/", why.why, name="why"),
    path("agreement/", agreement.agreement, name="agreement"),
    path("agreement/pair/", agreement.disputed, name="disputed"),
    path("pairs/<int:pair_id>/settle/", pairs.settle, name="settle-pair"),
    path("confirm-distinct/", annotators.confirm_distinct, name="confirm-distinct"),
    path("annotators/", annotators.annotators, name="annotators"),
    path("annotators/<slug:pseudonym>/", annotators.annotator, name="annotator"),
    path("planner/", planner.planner, name="planner"),
    path("export", publishing.export, name="export"),
    path("publishing/", publishing.publishing, name="publishing"),
    path("publishing/<int:version_id>/decide", publishing.decide, name="decide-version"),
    path("publishing/<int:version_id>/site.zip", publishing.static_site, name="static-site"),
    path("publishing/<int:version_id>/preview/<path:name>", publishing.preview, name="preview-version"),
]

urlpatterns = [
    path("studies/<str:slug>/", include(study_patterns)),
    path("p/<slug:address>/", publishing.latest, name="published"),
    path(
        "p/<slug:address>/results.json", publishing.latest, {"name": "results.json"}, name="published-results"
    ),
    path("p/<slug:address>/v<int:number>/", publishing.published, name="published-version"),
    path("p/<slug:address>/v<int:number>/<path:name>", publishing.published, name="published-file"),
]
