"""`sidewise sample` and `simulate`, for trying a study before anyone is paid."""

from __future__ import annotations

from pathlib import Path

import click

from ratings.progress import measure_progress
from sidewise.command_line import TerminalProgress, echo_json, json_option, study_argument
from sidewise.wording import count_of
from sidewise_site.demo import rehearsal
from sidewise_site.demo.trajectories import write_sample
from studies import lifecycle


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
def sample(folder: Path) -> None:
    """Write the simulated runs of three agents into FOLDER, to try an import with."""
    click.echo("\n".join(["Wrote simulated runs to:", *(f"  {each}" for each in write_sample(folder))]))


@click.command()
@study_argument
@click.option("--careless", type=click.IntRange(0), default=1, show_default=True, help="How many rush it.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Seeds their tastes.")
@click.option("--yes", is_flag=True, help="Do not ask before marking the study as simulated.")
@json_option
def simulate(name: str, careless: int, seed: int, yes: bool, as_json: bool) -> None:
    """Have simulated annotators finish STUDY, as a rehearsal. It is then marked as simulated for good."""
    study = lifecycle.get_study(name)
    rehearsal.check(study)
    if not (yes or study.simulated):
        real = count_of(study.judgments.counted().count(), "real judgment")
        question = f"“{study.name}” has {real}. All its results will be marked as simulated, for good. Go on?"
        click.confirm(question, abort=True, err=True)
    people, answers = rehearsal.finish(study, careless=careless, seed=seed, progress=TerminalProgress())
    if as_json:
        echo_json({"study": study.slug, "annotators": people, "answers": answers})
        return
    click.echo(f"{count_of(people, 'simulated annotator')} gave {count_of(answers, 'answer')}.")
    if study.status == study.Status.PAUSED:
        click.echo(f"The study paused itself. `sidewise leaderboard {study.slug}` says why.")
    if held := measure_progress(study).active:
        click.echo(f"People still have {count_of(held, 'pair')} on screen, until they answer or press Stop.")
    click.echo(f"Next: sidewise annotators {study.slug}")
