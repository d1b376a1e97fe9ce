from django.urls import include, path

from ratings.views import agreement, annotators, evidence, planner, why

study_patterns = [
    path("exclude/", annotators.exclude_many, name="exclude-many"),
    path("judgments/", evidence.evidence, name="evidence"),
    path("why/", why.why, name="why"),
    path("agreement/", agreement.agreement, name="agreement"),
    path("agreement/pair/", agreement.disputed, name="disputed"),
    path("annotators/", annotators.annotators, name="annotators"),
    path("annotators/<slug:pseudonym>/", annotators.annotator, name="annotator"),
    path("planner/", planner.planner, name="planner"),
]

urlpatterns = [path("studies/<str:slug>/", include(study_patterns))]
