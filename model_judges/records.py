"""Set up judges, and store their verdicts. A pair's quota is people's alone, and is never touched."""

from __future__ import annotations

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from annotate.models import Annotator, Judgment, Purpose
from importing.batches import imported_models
from model_judges import inputs
from model_judges.calling import Ending, bill_for
from model_judges.models import AskedPair, Judge
from sidewise.errors import InputError
from sidewise.formats.decoding import storable
from sidewise.judges.budgets import prices
from sidewise.judges.endpoints import find_endpoint
from sidewise.judges.messages import kind_of_failure
from sidewise.judges.rubric import Verdict
from sidewise.wording import count_of, list_of
from studies.dealing import ALL_MADE_UP_TO, count_pairs
from studies.locking import mark_boards_stale, study_lock
from studies.models import Pair, Study

SCREENSHOTS = 4
_PARTS = {
    "endpoint": "the endpoint",
    "rubric_version": "the rubric",
    "screenshots": "the number of screenshots",
    "context": "the context",
    "effort": "the effort",
}
_CRITERIA = {"instructions": "the instructions", "allow_ties": "whether ties are allowed"}
_REASONING = "whether reasoning is shown"


def identity_of(model: str, setup: object, **described: Any) -> str:
    """Hash a judge's set-up. The same model, asked in the same way, is the same judge."""
    said = {name: value for name, value in described.items() if value or name not in ("context", "effort")}
    return (
        "model:" + hashlib.sha256(json.dumps([model, setup, said], sort_keys=True).encode()).hexdigest()[:32]
    )


def judge_for(study: Study, model: str, setup: object, **described: Any) -> Judge:
    with study_lock(study.pk):
        annotator, _ = Annotator.objects.get_or_create(
            study=study,
            identity=identity_of(model, setup, **described),
            defaults={"is_model": True, "label": model},
        )
        defaults = {"model": model, **described}
        return Judge.objects.get_or_create(study=study, annotator=annotator, defaults=defaults)[0]


def judges_of(study: Study) -> QuerySet[Judge]:
    """List a study's judges. An import makes only an annotator, so an imported judge gets its row here."""
    finished = study.judgments.visible().filter(annotator=OuterRef("pk"))
    arrived = imported_models(study).filter(Exists(finished))
    if new := list(arrived.filter(judge=None)):
        Judge.objects.bulk_create(
            (Judge(study=study, annotator=each, kind=Judge.Kind.IMPORTED, model=each.label) for each in new),
            ignore_conflicts=True,
        )
    return study.judges.filter(~Q(kind=Judge.Kind.IMPORTED) | Q(annotator__in=arrived))


def undealt_pairs(study: Study) -> int:
    """How many possible pairs have no row, and so are put to no judge."""
    return max(count_pairs(study) - study.pairs.filter(current=True).count(), 0)


def check_has_pairs(study: Study) -> None:
    if not open_pairs(study).exists():
        remedy = "Import two or more candidates for the same scenario and step limit."
        if undealt_pairs(study):
            remedy = f"Beyond {ALL_MADE_UP_TO:,} possible pairs, a model gets only those dealt to people."
        raise InputError(f"“{study.name}” has no pairs to judge. {remedy}")


def open_pairs(study: Study) -> QuerySet[Pair]:
    """The pairs that can be shown, in an order in which any first few are a balanced sample."""
    return study.pairs.filter(current=True, ready=True).exclude(first=F("second")).order_by("rank", "pk")


def unjudged_pairs(judge: Judge) -> QuerySet[Pair]:
    return open_pairs(judge.study).exclude(pk__in=judge.asked_pairs.filter(failure="").values("pair"))


def freeze_pair(study: Study, pair_id: int) -> Pair | None:
    """Freeze a pair's content, as showing it to a person does. None if it is replaced or withdrawn."""
    with study_lock(study.pk):
        wanted = open_pairs(study).filter(pk=pair_id)
        wanted.update(served=True)
        return wanted.select_related("scenario", "first__system", "second__system").first()


def store_verdicts(judge: Judge, pair: Pair, verdicts: Sequence[Verdict], left_out: str = "") -> None:
    """Store a pair's verdicts, with its first candidate as A and then its second, unless it has them."""
    orders = ((pair.first, pair.second), (pair.second, pair.first))
    with study_lock(judge.study_id):
        if judge.asked_pairs.filter(pair=pair, failure="").exists():
            return
        AskedPair.objects.update_or_create(
            judge=judge, pair=pair, defaults={"failure": "", "left_out": left_out}
        )
        Judgment.objects.bulk_create(
            Judgment.between(
                judge.study,
                pair,
                a,
                b,
                purpose=Purpose.MODEL,
                annotator_id=judge.annotator_id,
                winner=verdict.winner,
                scores=verdict.scores,
                reason=verdict.reason,
                created_at=timezone.now(),
            )
            for (a, b), verdict in zip(orders, verdicts, strict=True)
        )
        mark_boards_stale(judge.study_id)


def store_failure(judge: Judge, pair: Pair, cause: str) -> None:
    with study_lock(judge.study_id):
        if not judge.asked_pairs.filter(pair=pair, failure="").exists():
            AskedPair.objects.update_or_create(judge=judge, pair=pair, defaults={"failure": storable(cause)})


def ending_of(judge: Judge) -> Ending:
    """How a judge's latest run ended. It is empty while that is under way."""
    return Ending(**(run.outcome or {})) if (run := judge.latest_run) else Ending()


def standing(judge: Judge) -> dict[str, Any]:
    """How far a judge has come with the study's present pairs, and what that has cost."""
    imported = judge.kind == Judge.Kind.IMPORTED
    pairs = open_pairs(judge.study).none() if imported else open_pairs(judge.study)
    counts = judge.asked_pairs.filter(pair__in=pairs.order_by()).aggregate(
        judged=Count("pk", filter=Q(failure="")), failed=Count("pk", filter=~Q(failure=""))
    )
    return counts | {
        "remaining": pairs.count() - counts["judged"] - counts["failed"],
        "undealt": 0 if imported else undealt_pairs(judge.study),
        "verdicts": judge.judgments.count(),
        "shortened": judge.asked_pairs.exclude(left_out="").count(),
        **bill_for(judge.model, list(judge.runs.all())),
        "stopped": ending_of(judge).stopped or None,
    }


def common_failures(judge: Judge, most: int = 5) -> list[tuple[str, int]]:
    failed = judge.asked_pairs.exclude(failure="").filter(pair__current=True).values_list("failure")
    alike: dict[str, Counter[str]] = defaultdict(Counter)
    for cause, pairs in failed.annotate(pairs=Count("pk")).order_by("failure"):
        alike[kind_of_failure(cause)][cause] = pairs
    return [
        ("For example: " * (len(causes) > 1) + causes.most_common(1)[0][0], causes.total())
        for causes in sorted(alike.values(), key=Counter.total, reverse=True)[:most]
    ]


def shortenings(judge: Judge) -> list[tuple[str, int]]:
    """What was left out to fit its context, and of how many pairs."""
    shortened = judge.asked_pairs.exclude(left_out="").values_list("left_out")
    return list(shortened.annotate(pairs=Count("pk")).order_by("-pairs", "left_out"))


@dataclass(frozen=True)
class Setup:
    """How a rubric verifier is asked. A change to any of it makes a new judge, who pays for every pair."""

    study: Study
    model: str
    described: dict[str, Any]  # fields of its Judge

    @classmethod
    def of(
        cls,
        study: Study,
        model: str,
        endpoint: str | None,
        screenshots: int = SCREENSHOTS,
        context: int | None = None,
        effort: str | None = None,
    ) -> Setup:
        prices()  # a mistyped one is found before a judge is made
        found = find_endpoint(endpoint)
        found.check_model(model)
        described = {
            "kind": Judge.Kind.RUBRIC,
            "endpoint": found.name,
            "criteria": inputs.criteria_of(study),
            "rubric_version": study.rubric.version,
            "screenshots": screenshots if study.kind == Study.Kind.TRAJECTORIES else 0,
            "context": context,
            "effort": effort or "",
        }
        return cls(study, model, described)

    def judge(self) -> Judge:
        """Find or make the judge that is set up in this way."""
        check_has_pairs(self.study)
        return judge_for(self.study, self.model, self.study.show_reasoning, **self.described)

    def fresh_start_warning(self) -> str:
        """Warn of the cost if this model has judged here before, but never in this way."""
        identity = identity_of(self.model, self.study.show_reasoning, **self.described)
        earlier = latest_judge(self.study, self.model, with_verdicts=True)
        if earlier is None or self.study.judges.filter(annotator__identity=identity).exists():
            return ""
        judged = earlier.asked_pairs.filter(failure="").count()
        changed = [words for name, words in _PARTS.items() if getattr(earlier, name) != self.described[name]]
        criteria = self.described["criteria"]
        changed += [words for name, words in _CRITERIA.items() if earlier.criteria[name] != criteria[name]]
        return (
            f"{self.model} has judged {count_of(judged, 'pair')} here, and this changes "
            f"{list_of(changed or [_REASONING])}. That makes a new judge, and every pair is paid for again."
        )


def latest_judge(study: Study, model: str, *, with_verdicts: bool = False) -> Judge | None:
    judges = study.judges.filter(kind=Judge.Kind.RUBRIC, model=model).order_by("pk")
    if with_verdicts:
        judges = judges.filter(Exists(AskedPair.objects.filter(judge=OuterRef("pk"), failure="")))
    return judges.last()


def check_can_go_on(judge: Judge) -> None:
    """Refuse to run a judge that has no pairs or endpoint, or would be shown candidates in another way."""
    prices()
    check_has_pairs(judge.study)
    find_endpoint(judge.endpoint).check_model(judge.model)
    described = {name: getattr(judge, name) for name in ("kind", "criteria", *_PARTS)}
    if judge.annotator.identity != identity_of(judge.model, judge.study.show_reasoning, **described):
        raise InputError(f"This judge cannot go on, since the study has changed {_REASONING}.")
