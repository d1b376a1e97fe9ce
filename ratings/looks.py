"""Which judgments a study's results may use now, and on what terms. Every result asks `view_of`.

A study has a plan from when it is opened: its size, which follows its quotas. A **stage** ends when the study
has all those judgments or is closed, and going on after that begins another. `sidewise.stats.looks` has what
that costs. With planned looks, results use only the judgments that had come by the latest one.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, replace

import pandas as pd
from django.db.models import Count, F, Q, QuerySet
from django.utils import timezone

from annotate.models import JudgmentQuerySet, Purpose
from annotate.recruiting.prolific_study import pause_recruiting
from ratings import systems
from ratings.frames import load_frame, names_in
from ratings.models import LookPlan, TakenLook
from sidewise.reports.boards import fit_slices
from sidewise.reports.claims import DECIDED, GO_ON, Terms, overall_finding
from sidewise.stats.boards.coverage import plainly_partial
from sidewise.stats.looks import FINISHED, Look
from sidewise.stats.slices import by_step_limit, split
from sidewise.wording import FINDINGS, count_of, share_done
from studies import audit, dealing, lifecycle
from studies.kinds import kind_of
from studies.locking import mark_boards_stale, study_lock
from studies.models import Study

ACTOR = "the planned looks"


@dataclass(frozen=True)
class View:
    study: Study
    plan: LookPlan | None
    judgments: JudgmentQuerySet  # that results may use
    used: int  # how many those are
    counted: int
    earlier: int  # judgments of the stages before this one
    look: Look

    def terms(self, frame: pd.DataFrame) -> Terms:
        """The terms on which to fit `frame`, which holds all of `judgments`."""
        names = set(names_in(frame, "system_a", "system_b"))
        partial = (systems.run_on_only_some(self.study) & names) | plainly_partial(frame)
        return Terms(look=self.look, partial=frozenset(partial), anchor=systems.anchor_of(self.study, names))

    def judgments_at(self, number: int) -> int:
        """How many judgments make a planned look due. Looks are at equal shares of the stage."""
        assert self.plan
        return self.earlier + math.ceil((self.plan.judgments - self.earlier) * number / self.plan.looks)

    def look_with(self, judgments: int) -> Look:
        assert self.plan
        left = self.plan.judgments - self.earlier
        # Rounded down, so that a publication's command is short and gives the same numbers.
        progress = min(max(judgments - self.earlier, 0) * 10**6 // left / 10**6, 1.0) if left > 0 else 1.0
        return Look(progress, self.plan.looks, self.plan.settles == Study.Settles.LEADER)


def _plan_of(study: Study) -> LookPlan | None:
    return None if study.status == Study.Status.DRAFT else study.look_plans.order_by("pk").last()


def _taken_in(plan: LookPlan) -> QuerySet[TakenLook]:
    """The looks of this plan's stage."""
    return TakenLook.objects.filter(plan__study=plan.study_id, plan__stage=plan.stage).order_by("pk")


def waits_for_looks(study: Study) -> bool:
    return study.looks > 1 and study.is_collecting


def is_interim(study: Study) -> bool:
    """Whether results are still to change. Those of an open study that has all its judgments are final."""
    return study.is_collecting and ((view := view_of(study)).plan is None or view.look.progress < 1)


def in_view(study: Study) -> JudgmentQuerySet:
    counted = study.judgments.counted()
    return counted.filter(in_look=True) if waits_for_looks(study) else counted


def view_of(study: Study) -> View:
    plan = _plan_of(study)
    counts = study.judgments.counted().aggregate(
        all=Count("pk"), looked_at=Count("pk", filter=Q(in_look=True)), earlier=Count("plan_stage")
    )
    used = counts["looked_at" if waits_for_looks(study) else "all"]
    view = View(study, plan, in_view(study), used, counts["all"], counts["earlier"], FINISHED)
    # Closing spends what is left of the level, unless the results themselves were the reason for it.
    if plan and (study.is_collecting or _taken_in(plan).filter(finding=DECIDED).exists()):
        return replace(view, look=view.look_with(used))
    return view


def record_plan(study: Study) -> None:
    """Keep the plan in step with the study's size, status and looks. The caller holds the lock."""
    if study.status == Study.Status.DRAFT:
        return
    judgments, before = study.judgments.counted(), _plan_of(study)
    counted = judgments.count()
    imported = judgments.imported().count()
    size = imported + dealing.workload(study).judgments + judgments.filter(claim__pair__target=0).count()
    if not size:
        return
    plan = _plan_of(study) or LookPlan(study=study, judgments=size, held_before=counted)
    if study.is_collecting:
        _follow_imports(plan, imported)
    plan.completed |= counted >= plan.judgments
    if not study.is_collecting:
        plan.closed_with = counted if plan.closed_with is None else plan.closed_with
    elif before is None and counted and _awaits_only_newcomers(study):
        plan = _next_stage(study, plan, counted)
    elif size > plan.judgments if plan.completed else plan.closed_with is not None:
        plan.save()
        plan = _next_stage(study, plan, counted)
    if study.is_collecting or before is None:
        if (
            plan.pk
            and (plan.looks, plan.settles) != (study.looks, study.looks_settle)
            and plan.taken.exists()
        ):
            plan.pk, plan.held_before, plan.created_at = None, counted, timezone.now()
        plan.looks, plan.settles, plan.judgments = study.looks, study.looks_settle, size
        plan.imported = imported
    plan.save()
    mark_boards_stale(study.pk)
    if plan.looks > 1 and (before is None or (before.looks, before.judgments) != (plan.looks, size)):
        audit.record(study, ACTOR, f"Planned {plan.looks} looks over {count_of(size, 'judgment')}")


def _follow_imports(plan: LookPlan, imported: int) -> None:
    """Imported judgments add to a study's size, and bring its own work no nearer to the end."""
    if plan.imported is not None:
        plan.judgments = max(plan.judgments + imported - plan.imported, 1)
    plan.imported = imported


def _awaits_only_newcomers(study: Study) -> bool:
    """Whether there is work to do, and none of it between systems that have judgments already."""
    known = systems.judged_names(study.judgments.counted())
    waiting = kind_of(study).rated(study.pairs.filter(taken__lt=F("target")))
    among_known = waiting.filter(first__system__name__in=known, second__system__name__in=known)
    return waiting.exists() and not among_known.exists()


def _next_stage(study: Study, plan: LookPlan, counted: int) -> LookPlan:
    ending = study.judgments.filter(purpose=Purpose.ORDINARY, plan_stage=None)
    if ending.update(plan_stage=plan.stage, in_look=True):
        return LookPlan(study=study, stage=plan.stage + 1, held_before=counted)
    plan.completed, plan.closed_with = False, None  # nothing was judged in it, so nothing was spent
    return plan


def take_due(study: Study) -> bool:
    """Take the looks that the judgments have reached, in order. Return whether one paused the study."""
    if not kind_of(study).takes_judgments:
        return False
    study.refresh_from_db()
    if _is_plan_behind(study):
        with study_lock(study.pk):
            study.refresh_from_db()
            record_plan(study)
    if not study.is_collecting or (plan := (view := view_of(study)).plan) is None:
        return False
    if view.counted >= plan.judgments:
        LookPlan.objects.filter(pk=plan.pk, judgments=plan.judgments).update(completed=True)
    if plan.looks == 1:
        may_stop = study.pause_at_looks and study.status == Study.Status.OPEN and 0 < view.look.progress < 1
        is_news = may_stop and not _taken_in(plan).filter(finding=DECIDED).exists()
        return is_news and _take(view, 0, view.counted)
    last = plan.taken.filter(number__gt=0).order_by("number").last()
    if last and last.judgments is None:
        last.judgments = min(view.judgments_at(last.number), view.counted)
        _first(study, last.judgments).update(in_look=True)
        last.save()
        mark_boards_stale(study.pk)
    if last and last.finding != GO_ON and study.pause_at_looks and study.status == Study.Status.PAUSED:
        return False  # the results stay those that it paused on
    numbers = range(last.number + 1 if last else 1, plan.looks + 1)
    due = [number for number in numbers if view.earlier < view.judgments_at(number) <= view.counted]
    return any(_take(view, number, view.judgments_at(number)) for number in due)


def _is_plan_behind(study: Study) -> bool:
    """Whether an earlier release opened the study, or judgments have been imported since it was planned."""
    if (plan := _plan_of(study)) is None:
        return study.status != Study.Status.DRAFT
    return study.is_collecting and plan.imported != study.judgments.counted().imported().count()


def _first(study: Study, count: int) -> JudgmentQuerySet:
    """All ordinary judgments up to the one that makes so many count."""
    ids = study.judgments.counted().order_by("pk").values_list("pk", flat=True)
    last = ids[count - 1 : count].first() if count else 0
    return study.judgments.filter(purpose=Purpose.ORDINARY, pk__lte=last or 0)


def _take(view: View, number: int, count: int) -> bool:
    study, plan = view.study, view.plan
    assert plan
    arrived = _first(study, count)
    frame = load_frame(study, judgments=arrived.counted())
    terms = replace(view.terms(frame), look=view.look_with(len(frame)))
    finding = overall_finding(fit_slices(frame, split(frame, by_step_limit(frame)), terms))
    if not number and finding != DECIDED:
        return False
    with study_lock(study.pk):
        study.refresh_from_db()
        now = _plan_of(study)
        if not (now and study.is_collecting) or (now.pk, now.judgments) != (plan.pk, plan.judgments):
            return False
        is_news = not _taken_in(plan).filter(finding=finding).exists()
        if not plan.taken.get_or_create(number=number, defaults={"finding": finding, "judgments": count})[1]:
            return False
        arrived.filter(in_look=False).update(in_look=True)
        mark_boards_stale(study.pk)
        when = f"Look {number} of {plan.looks}" if number else f"At {count_of(count, 'judgment')}"
        audit.record(study, ACTOR, f"{when}: {FINDINGS[finding]}")
        may_pause = study.pause_at_looks and study.status == Study.Status.OPEN and number < plan.looks
        if pauses := may_pause and is_news and finding != GO_ON:
            lifecycle.set_status(study, Study.Status.PAUSED, actor=ACTOR)
            pause_recruiting(study, ACTOR)
        return pauses


def extensions_ahead(study: Study) -> int:
    """How many stages have tested the gaps of even its newest system, before any more work is done."""
    if (plan := _plan_of(study)) is None:
        return 0
    judgments = study.judgments.counted()
    if not (plan.completed or plan.closed_with is not None or judgments.count() >= plan.judgments):
        judgments = judgments.exclude(plan_stage=None)
    stages = defaultdict(set)
    for side in ("system_a", "system_b"):
        for system, stage in judgments.order_by().values_list(side, "plan_stage").distinct():
            stages[system].add(stage)
    return min((len(stages[system]) for system in systems.active_names(study)), default=0)


def status_line(view: View) -> str:
    """Where the study stands in its plan. Empty where its results are simply final."""
    if (plan := view.plan) is None:
        return ""
    done = f"{view.counted:,} of {count_of(plan.judgments, 'planned judgment')}"
    if not view.study.is_collecting:
        if view.counted >= plan.judgments:
            return ""
        allowed = " The intervals allow for its stopping when decided." if view.look.progress < 1 else ""
        return f"The study closed with {done}.{allowed}"
    taken = plan.taken.order_by("pk").last()
    if plan.looks == 1:
        if view.look.progress >= 1:
            return f"The study has {done}. These results are final, unless it goes on."
        stopped = (
            f" It paused itself at {taken.judgments:,}, when it was decided."
            if taken and not taken.number
            else ""
        )
        return f"Interim: the study has {done}. The intervals hold however often you look.{stopped}"
    number = taken.number if taken else 0
    next_at = view.judgments_at(number + 1)
    if not (taken and number):
        shown = "The results are from before this plan." if view.used else "No results are shown before it."
        return (
            f"The first of {plan.looks} planned looks comes at {count_of(next_at, 'judgment')}, "
            f"and there are {view.counted:,}. {shown}"
        )
    line = f"The results are those of look {number} of {plan.looks}, on {count_of(view.used, 'judgment')}."
    line += f" It found: {FINDINGS[taken.finding]}."
    if taken.judgments not in (None, view.used):
        line += f" That was on {taken.judgments:,}, before a change in whose judgments count."
    if waiting := view.counted - view.used:
        line += f" Another {waiting:,} will count at the next look, or when the study is closed."
    return line + (f" The next look is at {next_at:,}." if number < plan.looks else "")


def history(view: View) -> list[str]:
    """What was planned and what was done, in sentences for a publication's methods."""
    plans = list(view.study.look_plans.order_by("pk")) if view.plan else []
    if not any(plan.judgments > plan.held_before or plan.looks > 1 for plan in plans):
        return []  # all was imported
    sentences = []
    for plan, following in zip(plans, [*plans[1:], None], strict=True):
        when = f"after {count_of(plan.held_before, 'judgment')} had" if plan.held_before else "before any had"
        size = count_of(plan.judgments, "judgment")
        planned = f"the study was planned for {size}, with its results on view throughout"
        if plan.looks > 1:
            settles = plan.get_settles_display().lower()
            planned = f"{plan.looks} looks were planned at equal shares of {size}, to stop when {settles}"
        sentences.append(f"On {plan.created_at:%Y-%m-%d}, {when} come, {planned}.")
        taken = [
            (f"look {each.number}" if each.number else f"at {each.judgments:,} judgments")
            + f", {FINDINGS[each.finding]}"
            for each in plan.taken.order_by("pk")
        ]
        sentences += [f"The findings at the time were: {'; '.join(taken)}."] if taken else []
        goes_on = following is not None and following.stage > plan.stage
        if plan.closed_with and plan.closed_with < plan.judgments and (goes_on or not following):
            early = ", before any look" if plan.looks > 1 and not _taken_in(plan).exists() else ""
            sentences.append(
                f"It was closed at {count_of(plan.closed_with, 'judgment')} "
                f"({share_done(plan.closed_with / plan.judgments)} of the plan){early}."
            )
        sentences += ["That stage’s results were final, and the study went on later."] if goes_on else []
    if waiting := view.counted - view.used:
        sentences.append(
            f"The {waiting:,} judgments since the latest look are not in these results or counts."
        )
    return sentences
