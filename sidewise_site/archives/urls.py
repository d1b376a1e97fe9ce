from django.urls import path

from sidewise_site.archives import views

urlpatterns = [path("studies/<str:slug>/archive.zip", views.study_archive, name="archive")]
