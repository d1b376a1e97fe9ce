from django.urls import path

from model_judges.views import judges, runs

urlpatterns = [
    path("studies/<str:slug>/judges/", judges.judges, name="judges"),
    path("studies/<str:slug>/judges/<int:judge_id>/", judges.judge, name="model-judge"),
    path("studies/<str:slug>/judges/<int:judge_id>/stop/", judges.stop, name="stop-judge"),
    path("studies/<str:slug>/judges/<int:judge_id>/change/", judges.change, name="change-judge"),
    path("studies/<str:slug>/judges/<int:judge_id>/verdicts.csv", judges.export, name="export-verdicts"),
    path("studies/<str:slug>/judges/outcome/", judges.judge_by_outcome, name="judge-by-outcome"),
    path("studies/<str:slug>/judges/<int:judge_id>/resume/", judges.resume, name="resume-judge"),
    path("studies/<str:slug>/judges/<int:judge_id>/differences/", judges.differing, name="judge-differences"),
    path("studies/<str:slug>/generate/", runs.generate, name="generate"),
    path("studies/<str:slug>/guard/", runs.guard, name="guard"),
    path("studies/<str:slug>/model-runs/<int:run_id>/", runs.run, name="model-run"),
    path(
        "studies/<str:slug>/model-runs/<int:run_id>/predictions.csv",
        runs.predictions,
        name="guard-predictions",
    ),
]
