from django.urls import include, path

from annotate.views import screening

study_patterns = [
    path("screening/", screening.screening, name="screening"),
    path("preview/way-in/", screening.way_in, name="preview-way-in"),
    path("preview/", screening.preview, name="preview"),
]

urlpatterns = [path("studies/<str:slug>/", include(study_patterns))]
