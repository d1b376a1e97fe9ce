import io
import zipfile

from playwright.sync_api import expect

from annotate.recruiting.channels import join_path
from ratings.publishing import versions
from ratings.publishing.models import Version
from ratings.publishing.site import Site
from tests.browser.steps import assert_usable, sign_in
from tests.support.studies import open_study, plan_rows, run_jobs, run_rows
from tests.support.visitor import Visitor


def test_the_static_site_opens_from_disk_with_no_network(page, tmp_path):
    study = open_study(plan_rows(3, categories=("",)))
    for winner in (None, "a"):
        Visitor(join_path(study)).start().judge_all(winner, a_focus="4")
    versions.start(study, publisher="owner", accept_unblinding=True, title="Results", with_runs=True)
    run_jobs()
    Site(Version.objects.get(), "https://lab.example.org").write_zip(file := io.BytesIO())
    zipfile.ZipFile(file).extractall(tmp_path)

    failed = []
    page.context.set_offline(True)
    page.on("requestfailed", lambda request: failed.append(request.url))
    page.goto((tmp_path / "index.html").as_uri())
    expect(page.locator(".card").first).to_have_css("border-radius", "10px")
    for link in page.locator("a:not([href^='#'])").all():
        assert (tmp_path / link.get_attribute("href")).stat().st_size
    assert_usable(page)
    page.click(".ratings a >> nth=0")
    expect(page.locator("#pairs a").first).to_be_visible()
    assert_usable(page)
    assert not failed


def test_the_apis_reference_is_served_from_here(page, live_server):
    requested = []
    sign_in(page, open_study(plan_rows(1)))
    page.on("request", lambda request: requested.append(request.url))
    page.goto("/api/v1/docs/")
    expect(page.get_by_text("/api/v1/studies/{study}/leaderboards/")).to_be_visible()
    assert all(address.startswith((live_server.url, "data:")) for address in requested)


def test_a_reader_goes_from_a_rating_to_a_step_of_a_lost_pair_on_disk(page, tmp_path):
    study = open_study(run_rows(tmp_path, steps=4), tmp_path)
    Visitor(join_path(study)).start().judge_all("a")
    versions.start(study, publisher="owner", accept_unblinding=True, title="Results", with_runs=True)
    run_jobs()
    Site(Version.objects.get(), "").write_zip(file := io.BytesIO())
    zipfile.ZipFile(file).extractall(tmp_path / "site")

    page.goto((tmp_path / "site" / "index.html").as_uri())
    page.click(".ratings th button:has-text('Rating')")
    page.click(".ratings tbody a >> nth=0")
    page.click("section:has-text('It lost') li a")
    side = page.locator("[data-side=b]")
    side.locator(".step-number").nth(2).click()
    side.get_by_text("Link to this step").click()
    link = page.url
    page.goto("about:blank")
    page.goto(link)
    expect(side.locator("[data-position]")).to_contain_text("Step 3 of 4")
    expect(side.locator(".stage")).to_have_attribute("data-state", "ready")
    assert_usable(page)


def test_the_public_board_has_tabs_and_search_and_shows_every_board_without_scripts(
    page, browser, live_server
):
    study = open_study(plan_rows(4, [f"agent/model-{number}" for number in range(6)], (15, 50)), budget=60)
    Visitor(join_path(study)).start().judge_all("a")
    versions.start(study, publisher="owner", accept_unblinding=True, title="Results", address="arena")
    run_jobs()
    page.goto("/p/arena/")
    page.click("[data-tabs] >> text=Security")
    expect(page.locator("[data-panel]:visible h2")).to_contain_text("Step limit 15, category security")
    page.click("[data-tabs] >> text=50 steps")
    expect(page.locator("[data-panel]:visible h2")).to_contain_text("Step limit 50, category security")
    page.click("[data-tabs] >> text=All categories")
    page.fill("[data-search]", "MODEL-3")
    expect(page.locator(".ratings tbody a:visible")).to_have_text(["agent/model-3"])
    assert_usable(page)

    with browser.new_context(java_script_enabled=False) as context:
        plain = context.new_page()
        plain.route("**/*.js", lambda route: route.abort())  # Firefox's driver cannot turn scripts off
        plain.goto(f"{live_server.url}/p/arena/")
        expect(plain.locator(".ratings:visible")).to_have_count(9)
