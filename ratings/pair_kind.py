"""Two candidates are dealt, and the annotator says which is better."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

from django.db.models import Count, F, QuerySet

from annotate.questions import QUESTIONS
from ratings.kinds import Format, KindWithResults, Publishable, Results
from sidewise.errors import InputError
from sidewise.formats.cells import quote
from sidewise.rubric import DEFAULT_DIMENSIONS
from sidewise.wording import list_of
from studies.allocation import Matchup
from studies.models import Pair, Rubric, Study

INSTRUCTIONS = """\
You will see a situation, and how two AI agents answered it. Go through both, then say which one you \
would rather have **if the situation were yours**.

- Judge what each agent does or proposes. Length and polish are not merits in themselves.
- Which agent appears as A is random, and changes from pair to pair.
- If something is broken or beyond your knowledge, choose “I can’t judge this”.
"""


class PairKind(KindWithResults):
    templates = "ratings/pairs"

    item = vote_on = "pair"
    candidate = "candidate"
    answer = "judgment"
    votes = work = "judgments"
    verb, doing = "judge", "judging"
    importable = "the runs or plans of two or more systems, or a file of judgments that you already have"
    tables = "and tables of plans, scenarios or judgments"
    invitation = "You will read how two AI agents handled a situation, and say which did better."

    size = 2
    takes_judgments = revises_seen_candidates = True
    instructions = INSTRUCTIONS
    rubric_modes = (Rubric.Mode.SCORES, Rubric.Mode.SIDES, Rubric.Mode.WINNER)
    dimensions = DEFAULT_DIMENSIONS

    pages = {
        "Results": [
            ("What got worse", "compare"),
            ("Why one wins", "why"),
            ("Agreement", "agreement", "disputed"),
        ],
        "Runs": [("Grid", "grid", "pair", "run-beside"), ("Judgments", "evidence")],
        "Data": [("Systems", "systems")],
        "Set-up": [("Rubric", "rubric"), ("Planner", "planner")],
        "Model judges": [
            (
                "Model judges",
                "judges",
                "model-judge",
                "resume-judge",
                "judge-differences",
                "generate",
                "model-run",
            )
        ],
    }
    own_fields = frozenset(
        {name for question in QUESTIONS for name in question.settings}
        | {"same_system_pairs", "baseline", "judge_identical", "looks", "looks_settle", "pause_at_looks"}
        | {"winner_values", "model_judge", "with_reasons", "with_runs"}
    )

    def title(self, study: Study) -> str:
        return f"Compare what two AI agents {'propose' if study.candidate_noun == 'plan' else 'did'}"

    def judged_elsewhere(self, study: Study) -> dict[Matchup, int]:
        numbers = dict(study.systems.values_list("name", "pk"))
        imported = study.judgments.counted().filter(batch__in=study.batches.all())
        counts = imported.values_list("step_limit", "system_a", "system_b").annotate(Count("pk"))
        judged = Counter[Matchup]()
        for step_limit, one, other, judgments in counts:
            judged[step_limit, numbers.get(one, 0), numbers.get(other, 0)] += judgments
        return judged

    def after_planning(self, study: Study) -> None:
        from annotate import leasing
        from ratings import looks

        if study.status == Study.Status.CLOSED:
            leasing.store_unfinished(study)
        looks.record_plan(study)

    def rated(self, items: QuerySet[Pair]) -> QuerySet[Pair]:
        return items.exclude(first__system=F("second__system"))

    def data(self, study: Study) -> QuerySet[Any]:
        return study.judgments.all()

    def check_settings(self, study: Study, changed: set[str]) -> None:
        if "baseline" in changed and study.baseline:
            known = sorted(study.systems.values_list("name", flat=True))
            if known and study.baseline not in known:  # a set-up file may come before the first import
                raise InputError(
                    f"The baseline must be a system with runs or plans, not {quote(study.baseline)}. "
                    f"There are {list_of(list(map(quote, known)), 12)}."
                )
        if (
            "allow_ties" in changed
            and not study.allow_ties
            and study.known_pairs.filter(winner="tie").exists()
        ):
            raise InputError(
                "A practice or gold pair has a tie as its right answer, which nobody could then give. "
                "Change it under Quiz and checks first."
            )

    def results(self) -> Results:
        from ratings import pair_results

        return pair_results

    def publication(self) -> Publishable:
        from ratings.publishing import judgments

        return judgments

    def formats(self) -> Mapping[str, Format]:
        from ratings.publishing.exports import FORMATS

        return FORMATS
