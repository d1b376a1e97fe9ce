"""`sidewise sample` and `simulate`, for trying a study with annotators who lease and submit as people do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from itertools import count
from pathlib import Path
from random import Random
from statistics import fmean

import click
from django.db.models import F

from annotate import judging, leasing
from annotate.models import Assignment
from annotate.questions import question_of
from annotate.questions.base import Answer, Page
from ratings.looks import take_due
from ratings.progress import measure_progress
from sidewise.command_line import TerminalProgress, echo_json, json_option, study_argument
from sidewise.errors import InputError
from sidewise.wording import count_of
from sidewise_site.demo import crowd
from sidewise_site.demo.trajectories import write_sample
from sidewise_site.demo.truth import Place, Truth
from studies import audit, jobs, lifecycle
from studies.kinds import kind_of
from studies.locking import study_lock
from studies.models import Candidate, Study

PAIRS_EACH = 20  # where the study sets no limit
_WIDEST_GAP = 300  # in rating points, between a system that always reaches the goal and one that never does


def check(study: Study) -> None:
    """Refuse to rehearse a study that is not open, has real annotators, or has no work left."""
    if not kind_of(study).takes_judgments:
        raise InputError("Simulated annotators compare pairs, and this study labels steps.")
    if study.status != Study.Status.OPEN:
        raise InputError(f"“{study.name}” is not open. Run `sidewise open {study.slug}` first.")
    if any(each.platform_id for each in study.annotators.exclude(channel=None)):
        raise InputError(
            f"People were recruited for “{study.name}”, and simulated judgments would spoil theirs. "
            "Import the runs into another study, and rehearse there."
        )
    with study_lock(study.pk):
        leasing.release_expired(study.pk)
    if not (study.unplanned_judgments or study.pairs.filter(due__isnull=False, ready=True).exists()):
        raise InputError(f"“{study.name}” has nothing left to hand out. Its dashboard says why.")


def finish(study: Study, *, careless: int, seed: int, progress: jobs.Progress) -> tuple[int, int]:
    """Judge all that the study still wants, and return the annotators and answers that it took."""
    check(study)
    lifecycle.configure(study, simulated=True)
    audit.record(study, audit.COMMAND_LINE, "Let simulated annotators judge")
    truths, earlier = _truths(study, seed), study.annotators.filter(identity__startswith="simulated:").count()
    start, answers = measure_progress(study), 0
    for people in count():
        random = Random(f"{seed}/{earlier + people}")
        person = crowd.recruit(study, earlier + people + 1, random, is_careless=people < careless)
        given = _work(study, person, truths, random)
        if not given:
            person.row.delete()
            break
        answers += given
        progress("Judging", min(start.done + answers, start.wanted), start.wanted)
        if study.pause_at_looks and take_due(study):
            return people + 1, answers
    return people, answers


def _work(study: Study, person: crowd.Person, truths: dict[Place, Truth], random: Random) -> int:
    in_a_set = False
    while in_a_set or person.row.answers < PAIRS_EACH or study.pairs_per_annotator:
        assignment = leasing.next_assignment(study, person.row)
        if not isinstance(assignment, Assignment) or not (page := leasing.current_page(assignment)):
            break
        question = question_of(assignment)
        sent = question.simulate(page, partial(_compare, assignment, page, person, truths, random))
        form = question.form(assignment, page, sent)
        form.problems()  # which they ignore, as when they have seen too little
        # Or the time that they claim would be disbelieved.
        study.assignments.filter(pk=assignment.pk).update(
            shown_at=F("shown_at") - timedelta(seconds=float(sent["seconds"]))
        )
        judging.submit(assignment, page.number, form.answer())
        leasing.release(person.row, only_if_answered=True)
        person.row.refresh_from_db(fields=["answers"])
        in_a_set = person.row.assignments.filter(status=Assignment.Status.LEASED).exists()
    return person.row.answers


def _compare(
    assignment: Assignment,
    page: Page,
    person: crowd.Person,
    truths: dict[Place, Truth],
    random: Random,
    sides: Sequence[Candidate],
) -> dict[str, str]:
    """What a simulated annotator would send about two candidates."""
    keys = [dimension["key"] for dimension in assignment.rubric.asked]
    answer = crowd.make_answer(person, sides, truths, keys, random)
    if page.claim.expected and not person.is_careless:
        answer["winner"] = page.claim.expected
    elif answer["winner"] == "tie" and not assignment.study.allow_ties:
        answer["winner"] = random.choice("ab")
    return _as_sent(answer, keys)


def _as_sent(answer: Answer, keys: list[str]) -> dict[str, str]:
    """The values of a form that gives this answer, under any rubric."""
    scores = answer["scores"]
    sent = {name: str(value) for name, value in (answer | scores).items() if value is not None}
    for key in keys:
        a, b = scores[f"a_{key}"], scores[f"b_{key}"]
        sent[f"better_{key}"] = "tie" if a == b else "a" if a > b else "b"
    return sent


def _truths(study: Study, seed: int) -> dict[Place, Truth]:
    """Decide how good simulated annotators find each candidate.

    They like runs that reached the goal or, failing that, systems picked at random.
    """
    runs = list(study.candidates.values_list("scenario__name", "system__name", "step_limit", "outcome"))
    outcomes: dict[str, list[float]] = defaultdict(list)
    for _, system, _, outcome in runs:
        outcomes[system] += [] if outcome is None else [min(max(outcome, 0), 1)]
    levels = {
        system: fmean(known) if known else Random(f"{seed}/{system}").random()
        for system, known in outcomes.items()
    }
    truths = {}
    for scenario, system, step_limit, outcome in runs:
        luck = Random(f"{seed}/{scenario}/{system}/{step_limit}").gauss(0, 1)
        if outcome is not None:
            luck = 0.6 * luck + 1.6 * (min(max(outcome, 0), 1) - levels[system])
        truths[scenario, system, step_limit] = Truth(_WIDEST_GAP * levels[system], luck)
    return truths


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
    check(study)
    if not (yes or study.simulated):
        real = count_of(study.judgments.counted().count(), "real judgment")
        question = f"“{study.name}” has {real}. All its results will be marked as simulated, for good. Go on?"
        click.confirm(question, abort=True, err=True)
    people, answers = finish(study, careless=careless, seed=seed, progress=TerminalProgress())
    if as_json:
        echo_json({"study": study.slug, "annotators": people, "answers": answers})
        return
    click.echo(f"{count_of(people, 'simulated annotator')} gave {count_of(answers, 'answer')}.")
    if study.status == study.Status.PAUSED:
        click.echo(f"The study paused itself. `sidewise leaderboard {study.slug}` says why.")
    if held := measure_progress(study).active:
        click.echo(f"People still have {count_of(held, 'pair')} on screen, until they answer or press Stop.")
    click.echo(f"Next: sidewise annotators {study.slug}")
