import json

from playwright.sync_api import expect

from studies import lifecycle
from tests.browser.conftest import IN_FIREFOX
from tests.browser.steps import assert_usable, sign_in
from tests.support.studies import run_jobs, run_rows

HOLD_READS = """() => {
    const read = Blob.prototype.arrayBuffer;
    const allowed = new Promise((resolve) => (window.letRead = resolve));
    Blob.prototype.arrayBuffer = function () { return allowed.then(() => read.call(this)); };
}"""


def choose_folder(page, folder):
    if not IN_FIREFOX:
        page.set_input_files("#folder", folder)
        return
    # Firefox's driver cannot choose a folder, so the input is given the files that it would then hold.
    paths = [path for path in sorted(folder.rglob("*")) if path.is_file()]
    page.locator("#folder").evaluate(
        """(input, given) => {
          const files = given.map(([path, bytes]) => Object.defineProperty(
            new File([Uint8Array.from(bytes)], path.split("/").at(-1)),
            "webkitRelativePath", { value: path }));
          Object.defineProperty(input, "files", { value: files });
          input.dispatchEvent(new Event("change"));
        }""",
        [[str(path.relative_to(folder.parent)), list(path.read_bytes())] for path in paths],
    )


def test_a_folder_of_runs_becomes_a_join_link_with_no_file_to_write(page, tmp_path):
    for system in ("Zéphyr", "Quokka"):
        folder = tmp_path / "my results" / system
        folder.mkdir(parents=True)
        rows = json.dumps(run_rows(folder, steps=3, systems=[system]))
        (folder / "runs.json").write_text(rows.replace("click(40", f"click({ord(system[0])}"))
    study = lifecycle.create_study("New")
    sign_in(page, study)
    page.goto("/studies/new/imports/")
    page.set_input_files("#files", folder / "runs.json")
    expect(page.locator("#folder-news")).to_have_text("Ready to upload: runs.json.")
    page.evaluate(HOLD_READS)
    choose_folder(page, tmp_path / "my results")
    expect(page.locator("#folder-news")).to_have_text("Reading file 1 of 8…")
    expect(page.locator("#upload")).to_be_disabled()
    page.evaluate("letRead()")
    expect(page.locator("#folder-news")).to_have_text(
        "Ready to upload: the folder “my results”, with 8 files."
    )
    assert_usable(page)
    for button, leads_to in (("Upload and preview", "Reading"), ("Import", "Importing")):
        page.get_by_role("button", name=button, exact=True).click()
        expect(page.locator("h1")).to_contain_text(leads_to)
        run_jobs()
    run_jobs()
    page.click("text=Go to the dashboard")
    page.click("text=Open the study")
    page.goto(page.input_value(".copy input"))
    page.click("#consent button >> nth=0")
    expect(page.locator(".stage img")).to_have_count(2)
    assert sorted(study.systems.values_list("name", flat=True)) == ["Quokka", "Zéphyr"]


def test_an_unknown_format_is_mapped_beside_a_live_preview(page, tmp_path):
    runs = [
        {"goal": "Set an alarm.", "llm": name, "turns": [{"command": "tap(1, 2)", "saw": f"{count} alarms"}]}
        for count, name in enumerate(("quokka", "zephyr9"))
    ]
    (tmp_path / "runs.json").write_text(json.dumps(runs))
    study = lifecycle.create_study("New")
    sign_in(page, study)
    page.goto("/studies/new/imports/")
    page.set_input_files("#files", tmp_path / "runs.json")
    page.click("#upload")
    expect(page.locator("h1")).to_contain_text("Reading")
    run_jobs()
    expect(page.locator("#example")).to_contain_text("Action: tap(1, 2)")
    expect(page.get_by_role("button", name="Import", exact=True)).to_have_count(0)
    assert_usable(page)

    guess = page.input_value("[name=mapping]")
    for line, shown in (("reslt: saw", "Did you mean “result”"), ("result: saw", "Result: 0 alarms")):
        page.fill("[name=mapping]", guess + line)
        expect(page.locator("h1")).to_contain_text("Reading")
        run_jobs()
        expect(page.locator("#live")).to_contain_text(shown)
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.locator("h1")).to_contain_text("Importing")
    run_jobs()
    assert study.pairs.count() == 1
