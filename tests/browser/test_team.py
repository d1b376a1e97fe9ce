"""From an empty installation to a settled pair, with no link copied by hand."""

import json
import re

from django.core import mail
from playwright.sync_api import expect

from studies import accounts
from studies.models import Study
from tests.browser.steps import PHONE, answer, assert_usable, submit
from tests.support.studies import SYSTEMS, run_jobs


def link_for(address):
    body = [each.body for each in mail.outbox if each.to == [address]][-1]
    return re.search(r"/j/\S+", body)[0]


def test_five_colleagues_judge_and_settle_a_disputed_pair(page, browser, live_server, settings, tmp_path):
    settings.EMAIL_HOST = "mail.example"
    page.goto(f"/invitation/{accounts.invite_first_account()}/")
    page.fill("[type=email]", "owner@example.org")
    for field in page.locator("[type=password]").all():
        field.fill("-".join(["several", "plain", "words"]))
    page.click("main button.primary")
    page.fill("[name=name]", "Ours")
    page.dblclick("main button.primary")
    steps = [{"action": f"ls {number}", "observation": "done"} for number in range(4)]
    rows = [
        {
            "scenario": "tidy",
            "prompt": "Tidy up.",
            "system": name,
            "steps": [*steps, {"action": f"rm {rank}"}],
        }
        for rank, name in enumerate(SYSTEMS[:2])
    ]
    (tmp_path / "runs.json").write_text(json.dumps(rows))
    page.locator("input[type=file]:not([webkitdirectory])").first.set_input_files(tmp_path / "runs.json")
    for button, leads_to in (("Upload and preview", "Reading"), ("Import", "Importing")):
        page.get_by_role("button", name=button, exact=True).click()
        expect(page.locator("h1")).to_contain_text(leads_to)
        run_jobs()
    study = Study.objects.get()
    page.goto(f"/studies/{study.slug}/settings/")
    page.fill("[name=judgments_per_pair]", "5")
    page.locator("main button.primary").first.click()
    page.goto(f"/studies/{study.slug}/")
    page.locator("[name=status][value=open]").first.click()

    addresses = [f"colleague{number}@example.org" for number in range(5)]
    page.goto(f"/studies/{study.slug}/members/")
    page.fill("[name=email]", "\n".join(addresses))
    page.click("text=Send invitations")
    expect(page.locator("#progress tbody tr")).to_have_count(5)

    def judge(address, winner):
        with browser.new_context(base_url=live_server.url, viewport=page.viewport_size) as context:
            tab = context.new_page()
            tab.goto(link_for(address))
            tab.click("#consent button")
            answer(tab, winner)
            tab.fill("[name=reason]", "Look at [A step 3].")
            submit(tab)

    for address, winner in zip(addresses[:4], "abtb", strict=True):
        judge(address, winner)
    page.reload()
    page.click("text=Remind the 1 with work left")
    expect(page.locator("main")).to_contain_text(f"Reminded {addresses[4]}")
    assert_usable(page)
    judge(addresses[4], "a")

    page.goto(f"/studies/{study.slug}/judgments/")
    page.locator("[aria-label=Judgments] a").first.click()
    expect(page.locator("#votes")).to_contain_text(addresses[0])
    page.wait_for_load_state()  # or the click may come before the script that follows it
    page.locator("#votes [data-cites=b]").first.click()
    expect(page.locator("[data-side=b] .steps [aria-current]")).to_contain_text("ls 2")
    page.fill("#comments textarea", "B removes the right file.")
    page.click("#comments button")
    expect(page.locator("main")).to_contain_text("Your comment is saved.")
    page.click("#agreed [value=b]")
    page.click("text=Use as a gold pair")
    expect(page.locator("#agreed h2")).to_contain_text("Gold pair")
    assert list(study.known_pairs.values_list("purpose", "winner")) == [("gold", "b")]
    assert_usable(page)
    page.set_viewport_size(PHONE)
    assert_usable(page)
