from django.urls import include, path

from ratings.publishing import views

study_patterns = [
    path("export", views.export, name="export"),
    path("publishing/", views.publishing, name="publishing"),
    path("publishing/<int:version_id>/decide", views.decide, name="decide-version"),
    path("publishing/<int:version_id>/site.zip", views.static_site, name="static-site"),
    path("publishing/<int:version_id>/preview/<path:name>", views.preview, name="preview-version"),
]

urlpatterns = [
    path("studies/<str:slug>/", include(study_patterns)),
    path("p/<slug:address>/", views.latest, name="published"),
    path("p/<slug:address>/results.json", views.latest, {"name": "results.json"}, name="published-results"),
    path("p/<slug:address>/v<int:number>/", views.published, name="published-version"),
    path("p/<slug:address>/v<int:number>/<path:name>", views.published, name="published-file"),
]
