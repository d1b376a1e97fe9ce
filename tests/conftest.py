import hashlib
import os
import pickle
import shutil
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from sidewise.media import video

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SLOW = (
    "tests/system/",
    "tests/browser/",
    "tests/compatibility/",
    "tests/operations/",
    "tests/site/",
    "tests/archives/",
    "tests/recruiting/",
    "tests/importing/",
)
_SERVERS = ("initdb", "redis-server")
# The programs that tests need, by a part of their id.
NEEDS = {
    "tests/browser/": ("chromium",),
    "[postgresql]": _SERVERS,
    "test_rediss_": ("openssl",),
    "_into_postgresql": _SERVERS,
    "_typeset": ("pdflatex",),
    "tests/system/test_faults.py": (*_SERVERS, "caddy", "docker-compose", "unshare"),
    "tests/system/test_under_a_path.py": ("caddy", "chromium"),
    "tests/system/test_moving.py": (*_SERVERS, "weed", "chromium"),
}

settings.register_profile("sidewise", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("sidewise")


@pytest.fixture(scope="session")
def shared_data():
    return SHARED_DATA


def pytest_itemcollected(item):
    if item.get_closest_marker("django_db") or {"db", "transactional_db"} & set(item.fixturenames):
        item.add_marker("database")


def pytest_collection_modifyitems(config, items):
    def can_run(item):
        lacks_data = item.get_closest_marker("real_data") and not SHARED_DATA.is_dir()
        lacks_programs = any(part in item.nodeid for part in unmet)
        return not (lacks_data or lacks_programs)

    unmet = unmet_needs()
    config.hook.pytest_deselected(items=[item for item in items if not can_run(item)])
    # The slowest files first, so that both workers finish together.
    items[:] = sorted(filter(can_run, items), key=lambda item: not item.nodeid.startswith(SLOW))


def unmet_needs():
    """In CI nothing is left out, so a missing program fails its tests."""
    if os.environ.get("CI"):
        return {}
    folders = [
        os.environ["PATH"],
        Path(sys.prefix, "tools", "bin"),
        *Path("/usr/lib/postgresql").glob("*/bin"),
    ]
    path = os.pathsep.join(map(str, folders))
    missing = {
        part: [name for name in names if not shutil.which(name, path=path)] for part, names in NEEDS.items()
    }
    return {part: names for part, names in missing.items() if names}


def pytest_terminal_summary(terminalreporter):
    if not SHARED_DATA.is_dir():
        terminalreporter.write_line(
            "Not run, for want of ../shared/data: the tests on real data", yellow=True
        )
    for part, names in unmet_needs().items():
        terminalreporter.write_line(f"Not run, for want of {', '.join(names)}: {part}", yellow=True)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("A skipped test fails the run in CI.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
    is_whole_run = session.config.args_source == pytest.Config.ArgsSource.TESTPATHS
    is_whole_run &= not os.environ.get("SIDEWISE_TEST_DATABASE_URL")  # which repeats a part of it
    is_worker = hasattr(session.config, "workerinput")  # which sees only its own share
    if os.environ.get("CI") and reporter and is_whole_run and not is_worker and SHARED_DATA.is_dir():
        ran = reporter.stats.get("passed", []) + reporter.stats.get("failed", [])
        if not any("real_data" in report.keywords for report in ran):
            reporter.write_line("../shared/data is here, but no test on real data ran.", red=True)
            session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(autouse=True)
def convert_each_real_video_once(request, monkeypatch, tmp_path_factory):
    """Several tests import the same recordings, and converting one takes as long as a hundred tests."""
    if not request.node.get_closest_marker("real_data"):
        return
    convert, root = video.prepare_video, tmp_path_factory.getbasetemp()
    folder = root.parent if os.environ.get("PYTEST_XDIST_WORKER") else root  # shared by the workers

    def cached(source, target):
        kept = folder / hashlib.sha256(source.read_bytes()).hexdigest()
        with FileLock(kept.with_suffix(".lock")):
            if not kept.exists():
                kept.write_bytes(pickle.dumps((convert(source, target), target.read_bytes())))
        info, content = pickle.loads(kept.read_bytes())
        target.write_bytes(content)
        return info

    monkeypatch.setattr(video, "prepare_video", cached)
