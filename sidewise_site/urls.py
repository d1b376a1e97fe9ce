from django.urls import include, path

from ratings.views import pairs
from sidewise_site import views
from sidewise_site.demo import guest
from step_labels import views as steps
from studies.access import page_by_kind

handler400 = "sidewise_site.body_limits.bad_request"

urlpatterns = [
    path("", views.home, name="home"),
    path("healthz", views.health, name="health"),
    path("demo/<str:slug>/", guest.enter, name="demo-dashboard"),
    path("studies/<str:slug>/", page_by_kind(pairs.dashboard, steps.dashboard), name="dashboard"),
    path("studies/<str:slug>/rubric/", page_by_kind(pairs.rubric, steps.rubric), name="rubric"),
    path("studies/<str:slug>/pairs/<int:pair_id>/", page_by_kind(pairs.item, steps.item), name="pair"),
    path("", include("studies.urls")),
    path("", include("annotate.urls")),
    path("", include("importing.urls")),
    path("", include("annotate.recruiting.urls")),
    path("", include("ratings.urls")),
    path("", include("step_labels.urls")),
    path("", include("model_judges.urls")),
    path("studies/<str:slug>/archive.zip", views.study_archive, name="archive"),
    path("", include("sidewise_site.api.urls")),
]
