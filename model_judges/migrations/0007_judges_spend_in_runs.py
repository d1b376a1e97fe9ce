"""Move each judge's tokens, limits and stop to a run of its own, as the other work of models has them."""

from typing import Any

import django.db.models.deletion
from django.db import migrations, models

SPENDING = ("input_tokens", "output_tokens", "unconfirmed_tokens", "token_ceiling", "stop_requested")
KINDS = [("judge", "Judging"), ("generate", "Writing scenarios and plans"), ("guard", "Running the guard")]


def make_runs(apps: Any, editor: Any) -> None:
    using = editor.connection.alias
    runs, judges, jobs = (
        apps.get_model(name).objects.using(using)
        for name in ("judges.ModelRun", "judges.Judge", "studies.Job")
    )
    for pk, outcome in list(runs.values_list("pk", "outcome")):
        if isinstance(outcome, dict):
            stopped = outcome.pop("error", "")
            ran_out = str(stopped).startswith("The budget cannot cover")
            runs.filter(pk=pk).update(outcome=outcome | {"stopped": stopped, "ran_out": ran_out})
    for judge in judges.filter(kind="rubric").order_by("pk"):
        waiting = (
            jobs.filter(kind="model judging", arguments__judge_id=judge.pk).exclude(status="done").last()
        )
        limits = judge.limits | (waiting.arguments if waiting else {})  # 0.1.0 kept them only in the job
        limits.pop("judge_id", None)
        run = runs.create(
            study_id=judge.study_id,
            kind="judge",
            judge=judge,
            model=judge.model,
            endpoint=judge.endpoint,
            options=limits | {"effort": judge.effort},
            **{name: getattr(judge, name) for name in SPENDING},
        )
        runs.filter(pk=run.pk).update(created_at=judge.created_at)
        if waiting:
            jobs.filter(pk=waiting.pk).update(kind="model run", arguments={"run_id": run.pk})
        else:
            ending = {"done": "", "warnings": [], "stopped": judge.stopped_because, "ran_out": judge.ran_out}
            runs.filter(pk=run.pk).update(outcome=ending)
    jobs.filter(kind="model judging").delete()
    if editor.connection.vendor == "postgresql":
        editor.connection.check_constraints()  # it alters no table that has checks pending


class Migration(migrations.Migration):
    dependencies = [("judges", "0006_judges_chosen_to_assist")]

    operations = [
        migrations.AlterField("modelrun", "kind", models.CharField(choices=KINDS, max_length=10)),
        migrations.AddField(
            "modelrun",
            "judge",
            models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="runs", to="judges.judge"
            ),
        ),
        migrations.RunPython(make_runs),
        *(
            migrations.RemoveField("judge", name)
            for name in (*SPENDING, "limits", "stopped_because", "ran_out")
        ),
    ]
