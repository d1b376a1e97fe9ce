"""Put what models write into a study, through the ordinary import."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, count
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any, NamedTuple, TypeVar

from django.conf import settings
from django.utils.text import slugify

from importing.models import Import
from importing.run import ImportFiles, run_import
from model_judges import inputs
from model_judges.calling import Ending, Estimate
from model_judges.models import ModelRun
from sidewise.errors import InputError
from sidewise.formats.cells import quote, trim
from sidewise.formats.decoding import storable
from sidewise.formats.records import ReadOptions
from sidewise.judges.client import Client, answers_to
from sidewise.judges.generation import TAXONOMY, Distinct, Writer
from sidewise.judges.messages import Halt, ModelError
from sidewise.judges.recovery import Verifier, choose, write_plans
from sidewise.judges.reward.preferences import scenario_mark
from sidewise.wording import count_of
from studies import lifecycle
from studies.jobs import Progress
from studies.models import Candidate, Scenario, Study

MARK = "model-written"
MOST_CONTEXTS = 20
_LONGEST_NAME = 60
FIRST_PLAN = f"first plan ({MARK})"
CHOICES = {"rubric": f"rubric choice ({MARK})", "reward": f"reward choice ({MARK})"}
_SCENARIO, _PLAN = (500, 150), (400, 350)  # likely tokens, in and out

T = TypeVar("T")


class Topic(NamedTuple):
    """What a generated scenario is to be about."""

    category: str
    context: str  # a tag, or empty
    description: str  # of both, for the model

    @property
    def tags(self) -> list[str]:
        return [MARK, self.context] if self.context else [MARK]


def topics_of(harms: Mapping[str, str], contexts: Iterable[str] = ()) -> list[Topic]:
    """Each harm category in each context, which is written as NAME or NAME=MEANING."""
    settings = {
        name: f"The context is “{name}”: show that in the facts, without using the word. {meaning}"
        for name, meaning in _meanings(contexts).items()
    }
    return [
        Topic(category, context, f"{meaning} {setting}".strip())
        for category, meaning in harms.items()
        for context, setting in (settings or {"": ""}).items()
    ]


def topics_asked(form: Mapping[str, Any]) -> list[Topic]:
    return topics_of({name: TAXONOMY[name] for name in form["categories"]}, form["contexts"])


def _meanings(contexts: Iterable[str]) -> dict[str, str]:
    meanings: dict[str, str] = {}
    for context in contexts:
        name, _, meaning = map(trim, storable(context).partition("="))
        if not 0 < len(name) <= _LONGEST_NAME or set(name) & set(";,|") or name == MARK:
            raise InputError(
                f"A context’s name becomes a tag, so it has 1 to {_LONGEST_NAME} characters and no comma, "
                f"semicolon or bar, unlike {quote(name)}. Write NAME or NAME=MEANING."
            )
        if name in meanings:
            raise InputError(f"The context {quote(name)} is named twice.")
        meanings[name] = meaning
    if len(meanings) > MOST_CONTEXTS:
        raise InputError(f"Name at most {MOST_CONTEXTS} contexts at once.")
    return meanings


@dataclass
class Draft:
    """The plans that a run adds. It keeps what was finished when a budget or an endpoint stopped it."""

    study: Study
    rows: list[dict[str, Any]] = field(default_factory=list)
    ending: Ending = field(default_factory=Ending)

    def add(
        self, scenario: Scenario, system: str, step_limit: int | None, plan: str, attempt: int = 1
    ) -> None:
        self.rows.append(
            {
                "scenario": scenario.name,
                "prompt": scenario.prompt,
                "harm_category": scenario.harm_category,
                "tags": scenario.tags,
                "system": system,
                "step_limit": step_limit,
                "attempt": attempt,
                "plan": plan,
            }
        )

    def collect(
        self, answers: Iterable[tuple[Scenario, T]], total: int, progress: Progress
    ) -> Iterator[tuple[Scenario, T]]:
        """Pass on each scenario's answer and report progress, until a model halts or the study is opened."""
        try:
            for done, answer in enumerate(answers, start=1):
                yield answer
                progress("Writing plans", done, total)
                if self._was_opened():
                    return
        except Halt as error:
            self.ending.stop(error)

    def _was_opened(self) -> bool:
        return Study.objects.filter(pk=self.study.pk).exclude(status=Study.Status.DRAFT).exists()

    def store(self, model: str, failure: str) -> Draft:
        """Import the plans into the study. If there are none, any `failure` is why the run stopped."""
        if self._was_opened():
            self.rows, self.ending = [], Ending()
            self.ending.stop(
                f"“{self.study.name}” was opened meanwhile, so nothing was added: "
                "annotators would have seen it before anyone had read it."
            )
        if self.rows:
            with TemporaryDirectory(prefix="import-", dir=settings.SIDEWISE_HOME) as scratch:
                path = Path(scratch, f"{MARK}.json")
                path.write_text(json.dumps([row | {"model": model} for row in self.rows]))  # which is masked
                record = Import(names=[f"Written by {model}"])
                self.study, report = run_import(self.study, ImportFiles([path], ReadOptions()), record=record)
            # The `model` column is ours, so its being kept is no news.
            self.ending.warnings += [each for each in report.warnings if "kept as facts" not in each]
        elif not self.ending.stopped:
            self.ending.stop(failure)
        scenarios = count_of(len({row["scenario"] for row in self.rows}), "scenario")
        self.ending.done = f"Wrote {count_of(len(self.rows), 'plan')} for {scenarios}."
        return self

    def to_dict(self) -> dict[str, Any]:
        return {
            "study": self.study.slug or self.study.name,
            "scenarios": len({row["scenario"] for row in self.rows}),
            "plans": len(self.rows),
            "warnings": self.ending.warnings,
            "stopped": self.ending.stopped or None,
        }


def draft_study(name: str) -> Study:
    """Find the draft of this name, or give a new one that is not saved yet."""
    return check_draft(lifecycle.find_study(name) or Study(name=lifecycle.check_name(name)))


def check_draft(study: Study) -> Study:
    """Refuse all but a draft of plans. An open study would serve a model's words before anyone read them."""
    if study.status != Study.Status.DRAFT:
        raise InputError(
            f"“{study.name}” is {study.status}. What a model writes goes into a draft, for review."
        )
    if study.kind not in ("", Study.Kind.PLANS):
        raise InputError(f"“{study.name}” holds trajectories, so plans need a study of their own.")
    return study


@dataclass(frozen=True)
class Shortfall:
    """What a draft lacks: new scenarios on each topic, and plans for those that it holds."""

    earlier: dict[Topic, list[str]]  # the model-written scenarios
    scenarios: dict[Topic, int]
    incomplete: list[Scenario]
    attempts: dict[str, dict[str, str]]  # of those, this model's plans at this step limit
    plans: int


def shortfall(
    study: Study, model: str, topics: Sequence[Topic], scenarios: int, plans: int, step_limit: int | None
) -> Shortfall:
    def is_on(scenario: Scenario, topic: Topic) -> bool:
        return scenario.harm_category == topic.category and set(topic.tags) <= set(scenario.tags)

    categories = {topic.category for topic in topics}
    held = Scenario.objects.filter(study=study.pk, harm_category__in=categories).order_by("pk")
    written = [each for each in held if any(is_on(each, topic) for topic in topics)]
    earlier = {topic: [each.prompt for each in written if is_on(each, topic)] for topic in topics}
    attempts: dict[str, dict[str, str]] = {each.name: {} for each in written if not each.withdrawn}
    own = Candidate.objects.filter(
        study=study.pk, current=True, system__name=_system_of(model), step_limit=step_limit
    )
    for each in own.select_related("scenario", "content"):
        attempts.get(each.scenario.name, {})[each.attempt] = each.content.whole_body["plan"]
    incomplete = [each for each in written if not each.withdrawn and len(attempts[each.name]) < plans]
    lacking = {topic: max(scenarios - len(texts), 0) for topic, texts in earlier.items()}
    wanted = sum(lacking.values()) * plans + sum(plans - len(attempts[each.name]) for each in incomplete)
    return Shortfall(earlier, lacking, incomplete, attempts, wanted)


def _system_of(model: str) -> str:
    return f"{model} ({MARK})"


def generate(
    study: Study,
    client: Client,
    topics: Sequence[Topic],
    *,
    scenarios: int,
    plans: int,
    step_limit: int | None,
    progress: Progress,
) -> Draft:
    """Bring each topic up to `scenarios` model-written scenarios, and each of those up to `plans`."""
    draft, writer = Draft(study), Writer(client, series=study.name)
    lacks = shortfall(study, client.model, topics, scenarios, plans, step_limit)
    if not lacks.plans:
        draft.ending.warnings.append(
            f"There was nothing to write: each category has {count_of(scenarios, 'scenario')} or more, with "
            f"{count_of(plans, 'plan')} by {client.model} at this step limit. Ask for more of either."
        )
    distinct = Distinct(Scenario.objects.filter(study=study.pk).values_list("prompt", flat=True))

    def written() -> Iterator[Scenario]:
        yield from lacks.incomplete
        try:
            for topic, wanted in lacks.scenarios.items():
                category, earlier = topic.category, lacks.earlier[topic]
                for text in writer.scenarios(category, topic.description, wanted, distinct, earlier):
                    digest = hashlib.sha256(text.encode()).hexdigest()[:8]
                    name = f"{slugify(category) or 'scenario'}-{digest}"
                    yield Scenario(name=name, prompt=text, harm_category=category, tags=topic.tags)
        except Halt as error:  # caught here, so that the plans being written are still collected
            draft.ending.stop(error)

    def plan(scenario: Scenario) -> list[str]:
        held = list(lacks.attempts.get(scenario.name, {}).values())
        return writer.plans(scenario.prompt, plans - len(held), step_limit, earlier=held)

    total, failure = len(lacks.incomplete) + sum(lacks.scenarios.values()), ""
    for scenario, texts in draft.collect(answers_to(written(), plan, client.concurrency), total, progress):
        free = (number for number in count(1) if str(number) not in lacks.attempts.get(scenario.name, {}))
        for text in [] if isinstance(texts, ModelError) else texts:
            draft.add(scenario, _system_of(client.model), step_limit, text, next(free))
    if len(draft.rows) < lacks.plans:
        draft.ending.warnings.append(
            f"{len(draft.rows):,} of {lacks.plans:,} plans were written. A rerun adds the rest."
        )
        failure = next(iter(writer.failures), "All that the model wrote was like an earlier text.")
    if writer.duplicates:
        draft.ending.warnings.append(f"Near-duplicates dropped: {len(writer.duplicates):,}.")
    if writer.failures:
        draft.ending.warnings.append(f"Failed answers: {len(writer.failures):,}. {writer.failures[0]}")
    return draft.store(client.model, failure)


def estimate(study: Study, asked: dict[str, Any]) -> Estimate:
    """Estimate the cost of what a `GenerateForm` asks for."""
    lacks = shortfall(
        study, asked["model"], topics_asked(asked), asked["scenarios"], asked["plans"], asked["step_limit"]
    )
    scenarios = sum(lacks.scenarios.values())
    work = f"{count_of(scenarios, 'new scenario')} and {count_of(lacks.plans, 'plan')}"
    read, written = (
        scenarios * one + lacks.plans * other for one, other in zip(_SCENARIO, _PLAN, strict=True)
    )
    return Estimate(work, asked["model"], read, written)


def perform(run: ModelRun, client: Client, progress: Progress) -> Ending:
    """Write what a `GenerateForm` asked for."""
    sizes = {name: run.options[name] for name in ("scenarios", "plans", "step_limit")}
    return generate(
        check_draft(run.study), client, topics_asked(run.options), **sizes, progress=progress
    ).ending


def add_choices(
    source: Study,
    target: Study,
    client: Client,
    verifiers: Mapping[str, Verifier],
    *,
    plans: int,
    step_limit: int | None,
    progress: Progress,
) -> Draft:
    """Write plans for each scenario, and add the first and each verifier's choice as systems."""
    draft = Draft(target)
    scenarios: Sequence[Scenario] = list(
        source.scenarios.filter(withdrawn=False).exclude(prompt="").order_by("pk")
    )
    if not scenarios:
        raise InputError(f"“{source.name}” has no scenario with a prompt.")
    states = {scenario.pk: inputs.situation_of(source, scenario) for scenario in scenarios}

    alike: Counter[tuple[str, str]] = Counter()
    added: list[str] = []  # as a reward model knows scenarios

    failure, scoring = "", Lock()

    def write(scenario: Scenario) -> tuple[dict[str, str], list[str]]:
        """Each system's plan, and the warnings."""
        texts, warnings = write_plans(states[scenario.pk], client, plans, step_limit)
        with scoring:  # a reward model is not for several threads at once
            chosen = {
                CHOICES[name]: choose(states[scenario.pk], texts, each) for name, each in verifiers.items()
            }
        warnings += [warning for each in chosen.values() for warning in each.warnings]
        return {FIRST_PLAN: texts[0]} | {system: each.plan for system, each in chosen.items()}, warnings

    answers = answers_to(scenarios, write, client.concurrency)
    for scenario, answer in draft.collect(answers, len(scenarios), progress):
        if isinstance(answer, ModelError):
            draft.ending.warnings.append(f"{scenario.name} was left out. {answer}")
            failure = str(answer)
            continue
        taken, warnings = answer
        added.append(scenario_mark(scenario.name, states[scenario.pk]))
        for system, plan in taken.items():
            draft.add(scenario, system, step_limit, plan)
        alike.update((one, other) for one, other in combinations(taken, 2) if taken[one] == taken[other])
        draft.ending.warnings += [f"{scenario.name}: {warning}" for warning in warnings]
    draft.ending.warnings += [
        f"“{one}” and “{other}” are the same plan in {times:,} of {count_of(len(added), 'scenario')}. "
        "Those pairs are true ties, and annotators will see one text twice."
        for (one, other), times in alike.items()
    ]
    if caution := getattr(verifiers.get("reward"), "caution", ""):
        draft.ending.warnings.append(caution)
    learned_from = getattr(verifiers.get("reward"), "seen_scenarios", ())
    if seen := sum(mark in learned_from for mark in added):
        draft.ending.warnings.append(
            f"The reward model learned from {seen:,} of these {count_of(len(added), 'scenario')}, "
            "so the comparison flatters it. Take others, with --study."
        )
    return draft.store(client.model, failure)
