from django.urls import path

from model_judges import views

urlpatterns = [
    path("studies/<str:slug>/judges/", views.judges, name="judges"),
    path("studies/<str:slug>/judges/<int:judge_id>/", views.judge, name="model-judge"),
    path("studies/<str:slug>/judges/<int:judge_id>/stop/", views.stop, name="stop-judge"),
    path("studies/<str:slug>/judges/<int:judge_id>/change/", views.change, name="change-judge"),
    path("studies/<str:slug>/judges/<int:judge_id>/verdicts.csv", views.export, name="export-verdicts"),
    path("studies/<str:slug>/judges/outcome/", views.judge_by_outcome, name="judge-by-outcome"),
    path("studies/<str:slug>/judges/<int:judge_id>/resume/", views.resume, name="resume-judge"),
    path("studies/<str:slug>/judges/<int:judge_id>/differences/", views.differing, name="judge-differences"),
    path("studies/<str:slug>/generate/", views.generate, name="generate"),
    path("studies/<str:slug>/guard/", views.guard, name="guard"),
    path("studies/<str:slug>/model-runs/<int:run_id>/", views.model_run, name="model-run"),
    path(
        "studies/<str:slug>/model-runs/<int:run_id>/predictions.csv",
        views.predictions,
        name="guard-predictions",
    ),
]
