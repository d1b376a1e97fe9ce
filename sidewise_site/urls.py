from django.urls import include, path

from sidewise_site import views
from sidewise_site.demo import guest

handler400 = "sidewise_site.body_limits.bad_request"

urlpatterns = [
    path("", views.home, name="home"),
    path("healthz", views.health, name="health"),
    path("demo/<str:slug>/", guest.enter, name="demo-dashboard"),
    path("", include("studies.urls")),
    path("", include("annotate.urls")),
    path("", include("importing.urls")),
    path("", include("annotate.recruiting.urls")),
    path("", include("ratings.urls")),
    path("", include("step_labels.urls")),
    path("", include("model_judges.urls")),
    path("", include("ratings.publishing.urls")),
    path("", include("sidewise_site.archives.urls")),
    path("", include("sidewise_site.api.urls")),
    path("", include("importing.editing.urls")),
]
