from django.contrib.auth.views import LogoutView
from django.urls import include, path

from studies.views import accounts, browsing, setup

_TEXTS = "candidates/<int:candidate_id>/media/text/<slug:edition>/"

study_patterns = [
    path("settings/", setup.settings, name="settings"),
    path("instructions/", setup.instructions, name="instructions"),
    path("jobs/retry/", setup.retry_jobs, name="retry-jobs"),
    path("media/drop-broken/", setup.drop_broken_media, name="drop-broken-media"),
    path("activity/", setup.activity, name="activity"),
    path("scenarios/", browsing.scenarios, name="scenarios"),
    path("scenarios/<int:scenario_id>/", browsing.scenario, name="scenario"),
    path("candidates/<int:candidate_id>/", browsing.candidate, name="candidate"),
    path(
        "candidates/<int:candidate_id>/media/<int:index>/<slug:variant>",
        browsing.candidate_media,
        name="candidate-media",
    ),
    path(_TEXTS, browsing.candidate_text, name="candidate-search"),
    path(f"{_TEXTS}<int:index>", browsing.candidate_text, name="candidate-text"),
]

urlpatterns = [
    path("sign-in/", accounts.sign_in, name="sign-in"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("password/", accounts.forgotten, name="forgotten-password"),
    path("password/<slug:uidb64>/<slug:token>/", accounts.reset, name="reset-password"),
    path("invitation/<slug:token>/", accounts.invitation, name="invitation"),
    path("studies/", setup.studies, name="studies"),
    path("studies/<str:slug>/", include(study_patterns)),
]
