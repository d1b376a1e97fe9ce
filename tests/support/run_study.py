"""Import, judge and publish runs with video in an installed Sidewise. Usage: run_study COMMAND FOLDER"""

import io
import os
import sys
import time
import zipfile

import av

from tests.formats import samples
from tests.formats.test_media import record
from tests.judges.fake_models import KEY, FakeModels
from tests.support.installation import Installation
from tests.support.visitor import Visitor

SYSTEMS, TASKS = ("zephyr-9", "quokka-2"), 3


def write_runs(folder):
    """Made-up runs in OSWorld's layout."""
    files = {}
    for system in SYSTEMS:
        for task in range(TASKS):
            shade = len(files)
            files |= samples.osworld_run(
                samples.osworld_row(1, f"pyautogui.click(10, {shade})", screenshot_file="step.png"),
                model_folder=f"results/pyautogui/screenshot/{system}",
                task=f"task-{task}",
                step_png=samples.png(),
                recording_mp4=record(folder / "made.mp4", [(0, shade), (1, 200)]).read_bytes(),
            )
    return samples.write(folder / "runs", files)


def main(command, folder):
    os.environ.pop("PYTHONPATH", None)  # the checkout must not stand in for what was installed
    started, models = time.monotonic(), FakeModels()
    endpoints = {
        "SIDEWISE_ENDPOINT_ONE_URL": f"{models.url}/v1",
        "SIDEWISE_ENDPOINT_ONE_KEY": KEY,
        "ANTHROPIC_BASE_URL": models.url,
        "ANTHROPIC_API_KEY": KEY,
        "no_proxy": "127.0.0.1",
    }
    with Installation(folder, command, **endpoints) as site:
        site.serve()
        assert "Next: sidewise open" in site.run("import", "runs", write_runs(site.folder)).stdout
        annotator = Visitor(site.json("open", "runs")["join_url"]).start()
        videos = [
            annotator.request("get", each["src"]).content for each in annotator.page.select("video[src]")
        ]
        assert len(videos) == 2 and all(list(av.open(io.BytesIO(each)).decode()) for each in videos)
        assert annotator.judge_all("a") == TASKS
        for endpoint in ("one", "anthropic"):
            assert site.json("judge", "runs", "--model", "small", "--endpoint", endpoint)["judged"] == TASKS
        site.run("close", "runs")
        public = Visitor(site.json("publish", "runs", "--site", "site.zip")["url"]).open()
        assert all(system in public.text() for system in SYSTEMS)
        assert any(name.endswith(".svg") for name in zipfile.ZipFile(site.folder / "site.zip").namelist())
        assert "Traceback" not in site.log.read_text(), site.log.read_text()
    print(f"{command}: imported, judged and published in {time.monotonic() - started:.0f} s.")


if __name__ == "__main__":
    main(*sys.argv[1:])
