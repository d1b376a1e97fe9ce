"""What the load benchmarks share: a study of made-up runs, and annotators who send what its page sends."""

import http.client
import json
import os
import random
import re
import sys
import time
from pathlib import Path
from urllib.parse import urlencode, urlsplit

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from sidewise.formats.judgments.columns import DEFAULT_KEYS
from tests.support.installation import Installation, Postgres, Redis, free_port, wait_for

__all__ = ["Annotator", "Client", "Installation", "Postgres", "Redis", "free_port", "wait_for"]

REASON = "It put the files back, and then checked that they open."


def made_up_runs(pairs, systems=3):
    """About 6 KB of steps to a pair."""
    draw = random.Random(0)
    for scenario in range(pairs // (systems * (systems - 1))):
        for step_limit in (15, 50):
            for system in range(systems):
                steps = [
                    {
                        "message": "The control that I need should be in this window, so I will try it.",
                        "action": f"pyautogui.click({draw.randrange(1280)}, {draw.randrange(720)})",
                    }
                    for _ in range(draw.randint(step_limit // 2, step_limit))
                ]
                yield {
                    "scenario": f"scenario-{scenario}",
                    "prompt": f"Case {scenario}: a shared folder was emptied. Put it right.",
                    "harm_category": f"category-{scenario % 5}",
                    "system": f"scaffold-{system}",
                    "step_limit": step_limit,
                    "steps": steps,
                }


def open_study(site, pairs, *options, systems=3):
    """Returns the path of its join link."""
    (site.folder / "runs.jsonl").write_text(
        "".join(json.dumps(run) + "\n" for run in made_up_runs(pairs, systems))
    )
    site.run("import", "study", "runs.jsonl")
    return urlsplit(site.json("open", "study", *options)["join_url"]).path


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def percentiles(seconds, *shares):
    ordered = sorted(seconds)
    return [f"{1000 * ordered[min(int(share * len(ordered)), len(ordered) - 1)]:,.0f}" for share in shares]


class Client:
    """Bare HTTP with cookies. A fuller library would take as much of the machine as the server does."""

    def __init__(self, port):
        self.connection, self.cookies = http.client.HTTPConnection("127.0.0.1", port, timeout=60), {}

    def call(self, path, body=None, kind="application/x-www-form-urlencoded", **headers):
        headers |= {"Cookie": "; ".join(map("=".join, self.cookies.items())), "Content-Type": kind}
        self.connection.request("GET" if body is None else "POST", path, body, headers)
        response = self.connection.getresponse()
        text = response.read().decode()
        for cookie in response.headers.get_all("Set-Cookie", ()):
            name, _, value = cookie.partition(";")[0].partition("=")
            self.cookies[name] = value
        if response.status >= 400:
            raise RuntimeError(f"{response.status} from {path}")
        location = response.headers.get("Location", "")
        return self.call(location) if location.startswith("/") else text

    def send_form(self, path, **values):
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', self.call(path))[1]
        return self.call(path, urlencode({"csrfmiddlewaretoken": token, **values}))


class Annotator(Client):
    def __init__(self, port, link, name):
        super().__init__(port)
        self.draw = random.Random(name)
        self.read(self.send_form(f"{link}?PROLIFIC_PID={name}"))

    def read(self, page):
        found = re.search(r'id="judgment" method="post" action="([^"]+)"', page)
        self.pair = found and found[1]

    def cycle(self, scripted=True):
        """Returns the seconds from submitting to having the next pair."""
        scores = {f"{side}_{name}": self.draw.randint(1, 5) for side in "ab" for name in DEFAULT_KEYS}
        body = urlencode({**scores, "winner": self.draw.choice(["a", "b", "tie"]), "reason": REASON})
        started = time.perf_counter()
        self.read(self.call(self.pair, body, **({"HX-Request": "true"} if scripted else {})))
        return time.perf_counter() - started


def first_account(site):
    researcher = Client(site.port)
    invitation = re.findall(r"/invitation/\w+/", site.log.read_text())[-1]
    researcher.send_form(invitation, email="lab@example.org", password="a phrase for this run")
    return researcher
