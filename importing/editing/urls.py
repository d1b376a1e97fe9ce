from django.urls import include, path

from importing.editing.views import editing, studies, systems, undoing

study_patterns = [
    path("imports/<int:import_id>/undo/", undoing.undo_import, name="undo-import"),
    path("imports/<int:import_id>/withdraw/", editing.withdraw_import, name="withdraw-import"),
    path("scenarios/<int:scenario_id>/edit/", editing.edit_scenario, name="edit-scenario"),
    path("scenarios/<int:scenario_id>/withdraw/", editing.withdraw_scenario, name="withdraw-scenario"),
    path("candidates/<int:candidate_id>/edit/", editing.edit_candidate, name="edit-candidate"),
    path("candidates/<int:candidate_id>/withdraw/", editing.withdraw_candidate, name="withdraw-candidate"),
    path("systems/", systems.systems, name="systems"),
    path("scenarios/tags/", systems.tag_many, name="tag-scenarios"),
    path("rubric/preset/", studies.apply_preset, name="apply-preset"),
    path("rubric/<int:version>/restore/", studies.restore_rubric, name="restore-rubric"),
    path("rename/", studies.rename, name="rename-study"),
    path("delete/", studies.delete, name="delete-study"),
]

urlpatterns = [path("studies/<str:slug>/", include(study_patterns))]
