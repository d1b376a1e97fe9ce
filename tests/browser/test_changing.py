import re

import pytest
from playwright.sync_api import expect

from annotate.recruiting.channels import join_path
from studies.models import Study
from tests.browser.steps import assert_usable, sign_in
from tests.support.studies import import_rows, open_study, plan_rows
from tests.support.visitor import Visitor


@pytest.mark.parametrize("width", [1366, 375])
def test_second_thoughts_from_an_undo_to_deleting_the_study(page, width):
    study = open_study(plan_rows(1), name="Trial")
    Visitor(join_path(study)).start().judge_all()
    import_rows(study, plan_rows(2, ["Wombatron"]))
    page.set_viewport_size({"width": width, "height": 768})
    sign_in(page, study)

    def press(name, then, position=0):
        page.locator("main").locator("a, button").filter(has_text=re.compile(f"{name}$")).nth(
            position
        ).click()
        expect(page.locator("main")).to_contain_text(then)
        assert_usable(page)

    page.goto("/studies/trial/imports/")
    press("Undo…", "It takes back")
    press("Undo the import", "taking back 2 plans, 1 scenario, 1 system")
    press("candidates.json", "This import was undone")
    page.goto("/studies/trial/imports/")
    press("candidates.json", "Imported", position=1)
    press("Undo…", "cannot be undone")
    press("Withdraw its 3 plans", "still count")
    page.goto("/studies/trial/")
    expect(page.locator(".next-step")).to_contain_text("Nothing to hand out")
    assert_usable(page)
    page.goto("/studies/trial/imports/")
    press("Undo…", "cannot be undone")
    press("Reinstate its 3 plans", "Reinstated")

    page.goto("/studies/trial/scenarios/")
    press("scenario-0", "Situation number 0")
    press("Edit", "The prompt stays")
    expect(page.get_by_label("Prompt")).not_to_be_editable()
    page.get_by_label("Tags").fill("urgent; technical")
    press("Save", "its tags from none to “urgent, technical”")
    press("Withdraw the scenario", "This scenario is withdrawn")
    press("Reinstate", "Reinstated scenario")
    press("Zephyrine", "Shown as annotators see it")
    press("Edit", "makes a new version")
    page.get_by_label("Plan").fill("First, stop.\n\nThen tell the user.")
    press("Save as a new version", "Then tell the user.")
    press("Withdraw", "This plan is withdrawn")
    press("scenario-0", "Withdrawn")

    page.goto("/studies/trial/settings/")
    press("Rename…", "Its short name")
    page.get_by_label("Name").fill("Pilot")
    press("Rename", "Renamed the study")
    press("Delete…", "3 answers from 1 annotator")
    page.get_by_label("I accept").check()
    page.get_by_label("Type the study’s name").fill("Pilot")
    press("Delete the study", "Deleted “Pilot”")
    assert not Study.objects.exists()
