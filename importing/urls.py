from django.urls import include, path

from importing import views
from importing.editing import views as editing

study_patterns = [
    path("imports/", views.imports, name="imports"),
    path("imports/<int:import_id>/", views.one_import, name="import"),
    path("imports/<int:import_id>/undo/", editing.undo_import, name="undo-import"),
    path("imports/<int:import_id>/withdraw/", editing.withdraw_import, name="withdraw-import"),
    path("scenarios/<int:scenario_id>/edit/", editing.edit_scenario, name="edit-scenario"),
    path("scenarios/<int:scenario_id>/withdraw/", editing.withdraw_scenario, name="withdraw-scenario"),
    path("candidates/<int:candidate_id>/edit/", editing.edit_candidate, name="edit-candidate"),
    path("candidates/<int:candidate_id>/withdraw/", editing.withdraw_candidate, name="withdraw-candidate"),
    path("systems/", editing.systems, name="systems"),
    path("scenarios/tags/", editing.tag_many, name="tag-scenarios"),
    path("rubric/preset/", editing.apply_preset, name="apply-preset"),
    path("rubric/<int:version>/restore/", editing.restore_rubric, name="restore-rubric"),
    path("rename/", editing.rename, name="rename-study"),
    path("delete/", editing.delete, name="delete-study"),
]

urlpatterns = [path("studies/<str:slug>/", include(study_patterns))]
