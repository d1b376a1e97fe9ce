"""What people do on the pages."""

from axe_playwright_python.sync_playwright import Axe
from django.conf import settings
from playwright.sync_api import expect

from annotate.recruiting.channels import join_path
from tests.support.studies import run_jobs, signed_in

PHONE = {"width": 375, "height": 740}


def start(page, study):
    page.goto(join_path(study))
    page.click("#consent button >> nth=0")
    expect(page.locator("[data-side=a] [data-seen]")).to_contain_text("seen")


def answer(page, winner="a"):
    expect(page.locator("[data-side=a] [data-seen]")).to_contain_text("seen")
    page.keyboard.type("42" * 8 + winner)


def submit(page):
    address = page.get_attribute("#judgment", "action")
    page.keyboard.press("Control+Enter")
    expect(page.locator(f"#judgment[action='{address}']")).to_have_count(0)


def sign_in(page, study):
    name = settings.SESSION_COOKIE_NAME
    page.context.add_cookies(
        [{"name": name, "value": signed_in(study).cookies[name].value, "domain": "localhost", "path": "/"}]
    )


def see_it_on_the_dashboard(page, study, count):
    sign_in(page, study)
    page.goto(f"/studies/{study.slug}/")
    run_jobs()
    expect(page.locator("#judgment-count")).to_have_text(str(count))  # with no reload
    expect(page.locator(".ratings tbody tr").first).to_be_visible()


def assert_usable(page):
    """No accessibility fault on an annotator's page, no serious one on any, and nothing too wide."""
    found = Axe().run(page, options={"resultTypes": ["violations"], "preload": False}).response["violations"]
    is_annotators = "/j/" in page.url
    faults = [
        (each["id"], each["nodes"][0]["html"][:200], each["nodes"][0]["failureSummary"])
        for each in found
        if is_annotators or each["impact"] in ("serious", "critical")
    ]
    assert not faults, page.url
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
