from django.urls import include, path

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
]

urlpatterns = [path("studies/<str:slug>/", include(study_patterns))]
