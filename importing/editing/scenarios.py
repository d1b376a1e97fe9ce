"""Editing a scenario. Its category and tags only sort the results, so they can always change."""

from __future__ import annotations

from collections.abc import Sequence

from importing.editing.common import SEEN, Notice, clean_long_text, clean_name, in_chunks, same_text
from sidewise.errors import InputError
from sidewise.formats.cells import quote, trim
from sidewise.wording import count_of, list_of
from studies import audit, dealing
from studies.locking import mark_boards_stale, study_lock
from studies.models import Scenario, Study


def find_scenario(study: Study, name: str) -> Scenario:
    if scenario := study.scenarios.filter(name=clean_name(name, "A scenario's name")).first():
        return scenario
    raise InputError(f"“{study.name}” has no scenario called {quote(name)}.")


def fixed_parts(scenario: Scenario) -> dict[str, str]:
    """The columns that can no longer change, each with the reason."""
    study = scenario.study
    if study.pairs.filter(scenario=scenario, served=True).exists():
        return {
            "name": f"The name stays, since the scenario has been {SEEN}.",
            "prompt": f"The prompt stays, since the scenario has been {SEEN}. "
            "To ask about another prompt, withdraw this scenario and import it under a new name.",
        }
    if study.judgments.filter(scenario=scenario.name).exists():
        return {"name": "The name stays, since imported judgments know the scenario by it."}
    return {}


def edit_scenario(
    scenario: Scenario,
    actor: str,
    *,
    name: str | None = None,
    prompt: str | None = None,
    harm_category: str | None = None,
    tags: Sequence[str] | None = None,
) -> Notice:
    """Change a scenario's name, prompt, category or tags. None changes nothing."""
    study = scenario.study
    with study_lock(study.pk):
        if not study.scenarios.filter(pk=scenario.pk).exists():
            raise InputError("This scenario is no longer in the study.")
        scenario.refresh_from_db()
        changes: dict[str, object] = {}
        if name is not None and trim(name) != scenario.name:
            changes["name"] = name = clean_name(name, "A scenario's name")
            if study.scenarios.filter(name=name).exists():
                raise InputError(f"There is already a scenario called {quote(name)}.")
        if prompt is not None and not same_text(prompt, scenario.prompt):
            changes["prompt"] = clean_long_text(prompt, "A prompt")
        if harm_category is not None and trim(harm_category) != scenario.harm_category:
            changes["harm_category"] = trim(harm_category) and clean_name(harm_category, "A harm category")
        if tags is not None and list(tags) != scenario.tags:
            changes["tags"] = [clean_name(tag, "A tag") for tag in tags]
        if not changes:
            return Notice(f"Scenario {quote(scenario.name)} was like that already.", changed=False)
        if reasons := [reason for column, reason in fixed_parts(scenario).items() if column in changes]:
            raise InputError(" ".join(reasons))

        described = [_describe(column, getattr(scenario, column), new) for column, new in changes.items()]
        news = f"Edited scenario {quote(scenario.name)}: {list_of(described, 4)}"
        before = {column: Scenario.digest(getattr(scenario, column)) for column in changes}
        study.scenarios.filter(pk=scenario.pk).update(**changes, before_edits=before | scenario.before_edits)
        scenario.refresh_from_db()
        if "harm_category" in changes:
            dealing.share_out(study)  # the queue is balanced over categories
        mark_boards_stale(study.pk)
        audit.record(study, actor, news)
        own = [column for column in ("harm_category", "tags") if column in changes]
        judgments = study.judgments.filter(scenario=scenario.name)
        if any(judgments.exclude(**{column: ""}).exists() for column in own):
            return Notice(
                f"{news}.", notes=["Imported judgments keep the category and tags that their file gave."]
            )
    return Notice(f"{news}.")


def tag_scenarios(
    study: Study, scenarios: Sequence[Scenario], actor: str, add: Sequence[str], remove: Sequence[str]
) -> Notice:
    add = [clean_name(tag, "A tag") for tag in add]
    with study_lock(study.pk):
        changed = []
        for some in in_chunks(study.scenarios.all(), {each.pk for each in scenarios}):
            for scenario in some:
                tags = [tag for tag in dict.fromkeys([*scenario.tags, *add]) if tag not in remove]
                if tags != scenario.tags:
                    scenario.before_edits.setdefault("tags", Scenario.digest(scenario.tags))
                    scenario.tags = tags
                    changed.append(scenario)
        if not changed:
            return Notice("No scenario’s tags changed.", changed=False)
        Scenario.objects.bulk_update(changed, ["tags", "before_edits"], batch_size=500)
        mark_boards_stale(study.pk)
        audit.record(study, actor, news := f"Changed the tags of {count_of(len(changed), 'scenario')}")
    has_own = study.judgments.exclude(tags="").exists()
    return Notice(
        f"{news}.", notes=["Imported judgments keep the tags that their file gave."] if has_own else []
    )


def _describe(column: str, old: object, new: object) -> str:
    if column == "prompt":
        return "its prompt"
    old, new = (", ".join(each) if isinstance(each, list) else each for each in (old, new))
    old, new = (quote(each) if each else "none" for each in (old, new))
    return f"its {column.replace('_', ' ')} from {old} to {new}"
