"""What release 0.1.0 knew of time and pay becomes a standing and payments, from an archive or a database."""

import json
import sqlite3
import zipfile
from contextlib import closing

import pytest

from annotate.recruiting.pay import payroll
from sidewise_site.archives.unpacking import unpack
from tests.compatibility import RELEASES
from tests.support.installation import Installation

RELEASE = RELEASES / "0.1.0"
LONG_AGO, FAR_OFF = "2020-01-01 00:00:00", "2040-01-01 00:00:00"
# The channel's annotators, in order. The first has a bonus of 0.50, and the last has not finished.
CHANGES = [
    {"ended_at": FAR_OFF, "submission_status": "AWAITING REVIEW"},  # "finished" after their bonus
    {"submission_status": "APPROVING", "created_at": LONG_AGO},
    {"submission_status": "APPROVED", "answers": 11},
    {"submission_status": "SCREENED OUT"},
    {"submission_status": "PARTIALLY APPROVED"},
]
PAYMENTS = [
    ("bonus", "paid", 50, True),
    ("reward", "sending", 300, False),
    ("reward", "paid", 300, False),
    ("screen_out", "paid", None, False),
    ("part", "paid", None, False),
]


@pytest.mark.django_db
def test_from_a_study_archive(tmp_path):
    with (
        zipfile.ZipFile(RELEASE / "plans.sidewise.zip") as old,
        zipfile.ZipFile(tmp_path / "s.zip", "w") as new,
    ):
        for name in old.namelist():
            content = old.read(name)
            if name in ("annotate.annotator.jsonl", "annotate.channel.jsonl"):
                rows = list(map(json.loads, content.splitlines()))
                for row, changes in zip(rows, CHANGES, strict=False):
                    zoned = {
                        key: f"{value}Z" if key.endswith("_at") else value for key, value in changes.items()
                    }
                    row |= zoned if "annotator" in name else {"reward_cents": 300, "minutes": 30}
                content = "\n".join(map(json.dumps, rows))
            new.writestr(name, content)
    accounts = payroll(unpack(tmp_path / "s.zip").channels.get(name="Pilot")).accounts
    payments = [payment for each in accounts for payment in each.payments]
    assert [(each.kind, each.status, each.cents, each.replaces_reward) for each in payments] == PAYMENTS
    assert [each.suggested_cents for each in accounts] == [250, 0, 0, 0, 0]
    assert not any(each.is_due_reward for each in accounts)
    assert 10 <= accounts[1].minutes < 11 and accounts[2].annotator.answers == 9
    assert accounts[4].annotator.outcome == "partial" and accounts[4].annotator.finished_at


def test_from_a_database(tmp_path):
    zipfile.ZipFile(RELEASE / "home.zip").extractall(tmp_path / "home")
    with closing(sqlite3.connect(tmp_path / "home/sidewise.sqlite3", isolation_level=None)) as database:
        database.execute("UPDATE annotate_channel SET reward_cents = 300")
        people = database.execute(
            "SELECT id FROM annotate_annotator WHERE identity LIKE 'prolific:%' ORDER BY id"
        )
        for (pk,), changes in zip(people.fetchall(), CHANGES, strict=True):
            for column, value in changes.items():
                database.execute(f"UPDATE annotate_annotator SET {column} = ? WHERE id = ?", (value, pk))
        with Installation(tmp_path) as site:
            site.exported("plans")
        found = database.execute(
            "SELECT kind, status, cents, replaces_reward FROM annotate_payment ORDER BY id"
        )
        assert found.fetchall() == PAYMENTS
