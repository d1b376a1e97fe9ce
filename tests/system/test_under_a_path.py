"""A SIDEWISE_URL with a path, in Chromium behind Caddy, on a host that has other sites."""

import json
import re
import secrets
import shutil
import socket
from urllib.parse import urldefrag, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.conftest import QUIET
from tests.browser.steps import answer, submit
from tests.formats.test_media import record
from tests.support.installation import Installation, free_ports, program, wait_for
from tests.support.studies import run_rows

PATH = "/user/ada@example.edu/proxy/8000"
CADDYFILE = """{{
    admin off
    skip_install_trust
    auto_https disable_redirects
    default_bind 127.0.0.1
    servers {{
        protocols h1 h2
    }}
}}
https://localhost:{port} {{
    {directive} {path}* {{
        reverse_proxy 127.0.0.1:{upstream} {{
            header_up Host {host}
        }}
    }}
    respond "Another site" 418
}}
"""
# One passes the path and the host on. The other takes the path off, and names its own host.
PROXIES = {"whole": ("handle", "{hostport}"), "stripped": ("handle_path", "{upstream_hostport}")}


@pytest.fixture(params=PROXIES)
def site(request, tmp_path):
    port, upstream = free_ports(2)
    directive, host = PROXIES[request.param]
    config = CADDYFILE.format(port=port, upstream=upstream, path=PATH, directive=directive, host=host)
    (tmp_path / "Caddyfile").write_text(config)
    with Installation(tmp_path, SIDEWISE_URL=f"https://localhost:{port}{PATH}/") as site:
        folders = dict.fromkeys(("XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(tmp_path))
        site.start("run", "--config", "Caddyfile", command=program("caddy"), **folders)
        site.serve(port=upstream)
        wait_for(lambda: socket.create_connection(("127.0.0.1", port)).close() is None, "Caddy")
        site.root, site.crawls = site.environment["SIDEWISE_URL"], request.param == "stripped"
        yield site
        assert "Traceback" not in site.log.read_text()


@pytest.fixture
def page(site):
    """A script error, a failed request, or any request outside the path fails the test."""
    faults = []

    def watch(response):
        if (
            response.status >= 400 or not response.url.startswith(site.root)
        ) and "favicon" not in response.url:
            faults.append((response.status, response.url))

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        context = browser.new_context(ignore_https_errors=True, base_url=site.root)
        context.on("response", lambda response: response.url.startswith("http") and watch(response))
        context.on("weberror", lambda error: faults.append(str(error.error)))
        yield context.new_page()
    assert not faults


def test_a_study_runs_from_the_first_account_to_its_public_page(site, page):
    page.goto(re.search(r"first account.*: (\S+)", site.log.read_text())[1])
    page.fill("input[type=email]", "ada@example.edu")
    password = secrets.token_hex(8)
    for field in page.locator("input[type=password]").all():
        field.fill(password)
    page.click("main button.primary")
    page.fill("input[name=name]", "Runs")
    page.press("input[name=name]", "Enter")

    (folder := site.folder / "runs").mkdir()
    record(folder / "run.mp4", [(0, 0), (1, 200)])
    rows = [row | {"video": "run.mp4"} for row in run_rows(folder, steps=2, scenarios=2)]
    (folder / "runs.json").write_text(json.dumps(rows))
    (folder / "notes.bin").write_bytes(secrets.token_bytes(3 * 2**20))  # only an editor may send this much
    page.set_input_files("#files", list(folder.iterdir()))
    for button in ("Upload and preview", "Import"):
        page.get_by_role("button", name=button, exact=True).click()
    page.click("text=Go to the dashboard")
    site.run("import", "runs", folder)  # which waits for the conversions

    page.goto(site.json("open", "runs")["join_url"])
    page.click("#consent button >> nth=0")
    for winner in "ab":
        wait_for(lambda: page.evaluate("document.querySelector('video')?.duration > 0"), "the video")
        answer(page, winner)
        submit(page)
    expect(page.locator("#finished")).to_be_visible()
    assert {each["path"] for each in page.context.cookies()} == {f"{PATH}/"}

    site.run("close", "runs")
    public = site.json("publish", "runs")["url"]
    assert "strict-transport-security" not in page.goto(public).headers
    assert public in page.inner_text("main")  # in the citation
    listed = page.request.get("api/v1/studies/runs/judgments/?page_size=1").json()
    assert listed["next"].startswith(site.root) and page.request.get(listed["next"]).json()["results"]
    assert page.request.get("api/v1/schema/").json()["servers"] == [{"url": PATH}]
    assert "problem" not in site.run("doctor").stdout
    if site.crawls:
        assert len(visit_every_kind_of_page(page, site.root)) > 25
    page.goto("studies/")
    page.get_by_role("button", name="Sign out").click()
    expect(page).to_have_url(f"{site.root}sign-in/")


def visit_every_kind_of_page(page, root):
    """Follow links from the front page. Addresses that differ only in a number or a query count as one."""
    waiting, kinds = [root, f"{root}api/v1/docs/"], set()
    while waiting:
        address = urldefrag(waiting.pop()).url
        if urlsplit(address).hostname != "localhost":
            continue
        assert address.startswith(root)
        if (kind := re.sub(r"anon-\w+|\d+", "", urlsplit(address).path)) in kinds:
            continue
        kinds.add(kind)
        answered = page.request.head(address)
        if answered.headers.get("content-type", "").startswith("text/html"):
            page.goto(address)
            waiting += page.eval_on_selector_all("a[href]", "links => links.map((each) => each.href)")
            actions = page.eval_on_selector_all(
                "form[action]", "all => all.map((each) => each.getAttribute('action'))"
            )
            assert all(each.startswith(PATH) or not each.startswith("/") for each in actions), address
    return kinds
