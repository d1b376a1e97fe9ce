"""Give each assignment a claim, its candidates and its answers, and merge the assignments of each set."""

import secrets
from itertools import groupby, islice
from typing import Any

from django.db import migrations
from django.db.models import OuterRef, Subquery

COMPARED = ("winner", "both_bad", "scores", "reason", "a_seen", "b_seen")


def batches(rows: Any) -> Any:
    rows = iter(rows)
    while batch := list(islice(rows, 2000)):
        yield batch


def merge(apps: Any, schema_editor: Any) -> None:
    connection = schema_editor.connection
    names = "Assignment", "Claim", "Position", "Judgment", "Labelling"
    assignments, claims, positions, judgments, labellings = (
        apps.get_model("annotate", name)._base_manager.using(connection.alias) for name in names
    )
    add_claims(assignments, claims, positions)
    own_claim = Subquery(claims.filter(assignment=OuterRef("assignment")).values("pk"))
    judgments.exclude(assignment=None).update(claim=own_claim)
    labellings.update(claim=own_claim)
    add_answers(connection, assignments.model, judgments.filter(assignment__set=""), COMPARED)
    add_answers(connection, assignments.model, labellings.all(), ("labels", "reason"))
    assignments.filter(study__kind="steps").update(question="labels")
    merge_sets(assignments, claims, positions, judgments)
    assignments.filter(status__in=["judged", "excluded"]).update(status="answered")
    assignments.filter(answers__isnull=True).update(answers=[])


def add_claims(assignments: Any, claims: Any, positions: Any) -> None:
    kept = "study_id", "annotator_id", "pair_id", "flipped", "purpose", "expected", "status"
    for ids in batches(list(assignments.order_by("pk").values_list("pk", flat=True))):
        some = assignments.filter(pk__range=(ids[0], ids[-1])).order_by("pk")
        rows = list(some.values("pk", "set", "pair__first", "pair__second", *kept))
        claims.bulk_create(
            claims.model(assignment_id=row["pk"], **{name: row[name] for name in kept}) for row in rows
        )
        positions.bulk_create(
            positions.model(assignment_id=row["pk"], candidate_id=candidate, position=position)
            for row in rows
            if not row["set"]
            for position, candidate in enumerate(dict.fromkeys(sides(row, "pair__first", "pair__second")))
        )
    claims.filter(status="held").update(status="leased")


def sides(row: Any, first: Any, second: Any) -> Any:
    return [row[second], row[first]] if row["flipped"] else [row[first], row[second]]


def add_answers(connection: Any, model: Any, results: Any, columns: Any) -> None:
    """With plain SQL, since the ORM would take an hour over a million rows."""
    field = model._meta.get_field("answers")
    for ids in batches(list(results.order_by("pk").values_list("pk", flat=True))):
        values = []
        for row in results.filter(pk__range=(ids[0], ids[-1])).values(
            "assignment", "created_at", "seconds", "late", *columns
        ):
            assignment, at = row.pop("assignment"), row.pop("created_at")
            values.append(
                (field.get_db_prep_save([row | {"at": at and at.isoformat()}], connection), assignment)
            )
        with connection.cursor() as cursor:
            cursor.executemany("UPDATE annotate_assignment SET answers = %s WHERE id = %s", values)


def merge_sets(assignments: Any, claims: Any, positions: Any, judgments: Any) -> None:
    columns = (
        "pk",
        "annotator",
        "set",
        "status",
        "token",
        "answers",
        "flipped",
        "first_entered",
        "second_entered",
    )
    rows = (
        assignments.exclude(set="")
        .order_by("annotator", "set", "pk")
        .values(*columns, "pair__first", "pair__second")
    )
    for _, group in groupby(list(rows), lambda row: (row["annotator"], row["set"])):
        members = list(group)
        kept = next((row for row in members if row["status"] == "leased"), members[0])
        answers = [
            answer | {"shown": sides(row, "first_entered", "second_entered")}
            for row in members
            for answer in row["answers"] or ()
        ]
        answers.sort(key=lambda answer: answer["at"])
        # An open page of a begun set had an address that now means the first page, so it must lead nowhere.
        token = secrets.token_hex(16) if answers else kept["token"]
        assignments.filter(pk=kept["pk"]).update(question="ranking", answers=answers, token=token)
        entries = {
            row[f"{side}_entered"]: row[f"pair__{side}"] for row in members for side in ("first", "second")
        }
        positions.bulk_create(
            positions.model(assignment_id=kept["pk"], candidate_id=candidate, position=position)
            for position, candidate in sorted(entries.items())
        )
        others = [row["pk"] for row in members if row is not kept]
        claims.filter(assignment__in=others).update(assignment=kept["pk"])
        judgments.filter(assignment__in=others).update(assignment=None)
        assignments.filter(pk__in=others).delete()


class Migration(migrations.Migration):
    dependencies = [("annotate", "0010_claims")]

    operations = [migrations.RunPython(merge)]
