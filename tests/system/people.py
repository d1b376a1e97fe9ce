"""A researcher who works through the API, and a crowd that goes on judging whatever breaks."""

import csv
import itertools
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import requests
from bs4 import BeautifulSoup

from tests.support.installation import wait_for
from tests.support.visitor import Visitor

EMAIL, PASSWORD = "lab@example.org", "a long phrase"


def visitor(link, certificate=True):
    person = Visitor(link)
    person.client.verify = certificate
    person.client.headers["Origin"] = "/".join(link.split("/")[:3])
    return person


def submit(person, address, **values):
    token = person.go("get", address).page.select_one("[name=csrfmiddlewaretoken]")["value"]
    return person.go("post", address, {"csrfmiddlewaretoken": token, **values})


class Researcher:
    def __init__(self, url, session, token):
        self.url, self.session, self.token = url, session, token

    @classmethod
    def first(cls, site, certificate=True):
        link = wait_for(lambda: re.search(r"http\S+/invitation/\w+/", site.log.read_text()), "the link")[0]
        person = submit(visitor(link, certificate), link, email=EMAIL, password=PASSWORD)
        token = re.search(r"sw_\w{32}", submit(person, "/account/tokens/", name="tests").response.text)[0]
        return cls(link.split("/invitation")[0], person.client, token)

    def at(self, url):
        return Researcher(url, visitor(url).client, self.token)

    def api(self, path="", method="get", **options):
        address = path if path.startswith("http") else f"{self.url}/api/v1/studies/{path}"
        headers = {"Authorization": f"Bearer {self.token}"}
        response = self.session.request(method, address, headers=headers, timeout=60, **options)
        response.raise_for_status()
        return response.json()

    def rows(self, study, table):
        page = self.api(f"{study}/{table}/?page_size=1000")
        found = page["results"]
        while page["next"]:
            page = self.api(page["next"])
            found += page["results"]
        return found

    def upload(self, study, files):
        parts = [("files", item) for item in files.items()]
        return f"{study}/imports/{self.api(f'{study}/imports/', 'post', files=parts)['id']}/"

    def imported(self, record):
        wait_for(lambda: self.api(record)["status"] in ("done", "failed"), "an import")
        assert self.api(record)["status"] == "done", self.api(record)

    def boards(self, study):
        """Once they have caught up. Asking only reads them: a job has to do the fitting."""

        def fresh():
            answer = self.api(f"{study}/leaderboards/")
            return None if answer["stale"] else answer

        return wait_for(fresh, "the boards to catch up")["leaderboards"]


def open_study(site, name, rows, folder=None):
    path = (folder or site.folder) / f"{name}.json"
    path.write_text(json.dumps(rows))
    site.run("import", name, path)
    return site.json("open", name, "--judgments-per-pair", 1000)["join_url"]


class Crowd:
    """Each sends an answer until it is acknowledged, as the page's script does. Reasons tell them apart."""

    _numbers = itertools.count()

    def __init__(self, link, certificate=True, size=4, pause=0.25):
        self.link, self.certificate, self.size, self.pause = link, certificate, size, pause
        self.acknowledged, self.failures, self.leaving = [], 0, Event()

    def __enter__(self):
        self.pool = ThreadPoolExecutor(self.size)
        self.members = [self.pool.submit(self._work) for _ in range(self.size)]
        return self

    def __exit__(self, *_):
        self.leaving.set()
        self.pool.shutdown()
        for member in self.members:
            member.result()

    def judges_more(self, count=6):
        goal = len(self.acknowledged) + count
        wait_for(
            lambda: len(self.acknowledged) >= goal or any(member.done() for member in self.members),
            "more judgments",
        )

    def _work(self):
        while not self.leaving.is_set():
            person = visitor(f"{self.link}?PROLIFIC_PID=person{next(self._numbers)}", self.certificate)
            self._insist(person, "get", person.link)
            self._insist(person, "post", *person.filled("form#consent"))
            while person.has("form#judgment") and not self.leaving.wait(self.pause):
                reason = f"answer {next(self._numbers)}"
                self._insist(person, "post", *person.filled("form#judgment", winner="a", reason=reason))
                self.acknowledged.append(reason)

    def _insist(self, person, method, address, data=None):
        for _ in range(600):
            try:
                response = person.request(method, address, data)
            except requests.RequestException:
                response = None
            if response is not None and response.status_code < 500:
                assert response.status_code == 200, response.status_code
                person.page, person.responses = BeautifulSoup(response.content, "html.parser"), []
                return
            self.failures += 1
            time.sleep(0.2)
        raise AssertionError("The site did not come back")


def assert_restored(original, restored, acknowledged):
    """It holds what was acknowledged before the backup, and gives the boards that the original's rows do."""
    rows, held = original.exported("crowd"), restored.exported("crowd")
    reasons = {row["reason"] for row in held}
    assert set(acknowledged) <= reasons and len(held) < len(rows)
    assert held == [row for row in rows if row["reason"] in reasons]
    with (original.folder / "held.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row for row in rows if row["reason"] in reasons)
    expected = original.json("rate", "held.csv")["leaderboards"][0]
    board = restored.json("leaderboard", "crowd")["leaderboards"][0]
    # Not the intervals, which are wider while a study is open.
    found, wanted = ({row["system"]: row["rating"] for row in each["ratings"]} for each in (board, expected))
    assert (board["judgments"], found) == (len(held), wanted)
