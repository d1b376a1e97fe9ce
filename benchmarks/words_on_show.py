"""How many words an annotator faces as a pair of real runs opens, at 1366×768.

Usage: python benchmarks/words_on_show.py RUNS RUNS...    (a folder for each system; needs Chromium)

A word is on show if it is not folded away, however far one has to scroll to it. The whole page counts: the
task, both sides, the questions and the buttons.
"""

import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from annotators import Installation
from harness import print_header, print_row
from playwright.sync_api import sync_playwright

from tests.browser.conftest import QUIET

MOST_WORDS = 1500
PARTS = ("body", ".situation", "[data-side=a]", "[data-side=b]")


def words_of_each_pair(link):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.goto(link)
        page.click("#consent button >> nth=0")
        while page.wait_for_selector("#judgment, #finished").get_attribute("id") == "judgment":
            page.wait_for_selector("[data-seen]:has-text('seen')")
            counts = [len(page.inner_text(part).split()) for part in PARTS]
            page.keyboard.press("h")
            yield [*counts, len(page.inner_text("body").split())]
            page.keyboard.press("h")
            page.request.post(page.evaluate("document.forms.skip.action"))
            page.goto(link)


def main(folders):
    print_header("Whole page", "Task", "A", "B", "Only differences")
    totals, folded = [], []
    with tempfile.TemporaryDirectory() as scratch, Installation(scratch) as site:
        for folder in folders:
            site.run("import", "study", Path(folder).resolve())
        path = urlsplit(site.json("open", "study")["join_url"]).path
        for counts in words_of_each_pair(site.serve() + path):
            print_row(f"{count:,}" for count in counts)
            totals.append(counts[0])
            folded.append(counts[-1])
    print(f"\nThe median of {len(totals)} pairs is {median(totals):,.0f} words.")
    print(f"With what both sides share folded, it is {median(folded):,.0f}.")
    sys.exit(median(totals) > MOST_WORDS)


if __name__ == "__main__":
    main(sys.argv[1:])
