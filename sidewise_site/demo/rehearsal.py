"""Simulated annotators for a researcher's own study. They lease and submit pairs as people do."""

from __future__ import annotations

from collections import defaultdict
from datetime import timedelta
from itertools import count
from random import Random
from statistics import fmean

from annotate import judging, leasing
from annotate.models import Assignment
from pairwise.answers import SIDE_SCORES, Answer
from ratings.looks import take_due
from ratings.progress import measure_progress
from sidewise.errors import InputError
from sidewise_site.demo import crowd
from sidewise_site.demo.truth import Place, Truth
from studies import audit, jobs, lifecycle
from studies.kinds import kind_of
from studies.locking import study_lock
from studies.models import Rubric, Study

PAIRS_EACH = 20  # where the study sets no limit
_WIDEST_GAP = 300  # in rating points, between a system that always reaches the goal and one that never does


def check(study: Study) -> None:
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
        leased = leasing.next_assignment(study, person.row)
        if not isinstance(leased, Assignment):
            break
        assignment = judging.find_assignment(study, leased.token) or leased
        keys = [dimension["key"] for dimension in assignment.rubric.asked]
        answer = crowd.make_answer(person, assignment.sides, truths, keys, random)
        if assignment.expected and not person.is_careless:
            answer.winner = assignment.expected
        elif answer.winner == "tie" and not study.allow_ties:
            answer.winner = random.choice("ab")
        if assignment.rubric.mode == Rubric.Mode.SIDES:
            _say_which_side(answer, keys)
        assignment.created_at -= timedelta(seconds=answer.seconds or 0)  # or that time would be disbelieved
        judging.submit(assignment, answer)
        leasing.accept_ranking(person.row)
        person.row.refresh_from_db(fields=["answers"])
        in_a_set = person.row.assignments.filter(status=Assignment.Status.LEASED).exists()
    return person.row.answers


def _say_which_side(answer: Answer, keys: list[str]) -> None:
    for key in keys:
        a, b = answer.scores[f"a_{key}"], answer.scores[f"b_{key}"]
        better = "tie" if a == b else "a" if a > b else "b"
        answer.scores[f"a_{key}"], answer.scores[f"b_{key}"] = SIDE_SCORES[better]


def _truths(study: Study, seed: int) -> dict[Place, Truth]:
    """They cannot read. They like runs that reached the goal, or failing that, systems picked at random."""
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
