"""Making, finding, configuring and opening studies."""

from __future__ import annotations

from itertools import chain, count
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.text import slugify

from sidewise.errors import InputError
from sidewise.formats.redaction import RULES_VERSION
from sidewise.rubric import Dimension
from sidewise.wording import count_of
from studies import accounts, audit, dealing, prose
from studies.kinds import KINDS, kind_of
from studies.locking import mark_boards_stale, study_lock
from studies.models import Consent, Member, Revision, Role, Rubric, Study
from studies.rubrics import revise_rubric

QUOTA_FIELDS = {
    "judgments_per_pair",
    "budget",
    "overlap_percent",
    "same_system_pairs",
    "baseline",
    "set_size",
}
LOOK_FIELDS = {"looks", "looks_settle", "status"}


def check_name(name: str) -> str:
    name = " ".join(name.split())
    if not name or len(name) > 120 or not name.isprintable():
        raise InputError("A study's name has 1 to 120 printable characters.")
    return name


def free_slug(name: str) -> str:
    stem = slugify(name, allow_unicode=True)[:120] or "study"
    slugs = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(slug for slug in slugs if not Study.objects.filter(slug=slug).exists())


@transaction.atomic
def create_study(name: str, owner: User | None = None, *, simulated: bool = False, kind: str = "") -> Study:
    name = check_name(name)
    first = KINDS[""]
    study = Study.objects.create(
        name=name,
        slug=free_slug(name),
        simulated=simulated,
        instructions=first.instructions,
        redaction_version=RULES_VERSION,
    )
    Revision.objects.create(study=study)
    Rubric.objects.create(study=study, version=1, dimensions=[each._asdict() for each in first.dimensions])
    Consent.objects.create(study=study, version=1, text=prose.CONSENT)
    set_kind(study, kind)
    if owner := owner or accounts.first_account():
        Member.objects.create(study=study, user=owner, role=Role.OWNER)
    return study


def set_kind(study: Study, name: str) -> None:
    """Give it that kind's instructions, unless it has its own, and a rubric that the kind can use."""
    study.kind, kind = name, KINDS[name]
    if study.instructions in (each.instructions for each in KINDS.values()):
        study.instructions = kind.instructions
    study.save(update_fields=["kind", "instructions"])
    if study.rubric.mode in kind.rubric_modes:
        return
    if earlier := study.rubrics.filter(mode__in=kind.rubric_modes).order_by("version").last():
        revise_rubric(study, earlier.mode, [Dimension(**each) for each in earlier.dimensions])
    else:
        revise_rubric(study, kind.rubric_modes[0], kind.dimensions)


def find_study(name: str) -> Study | None:
    """Find a study by its name, or by the short name in its address."""
    name = check_name(name)
    if study := Study.objects.filter(slug=name).first():
        return study
    named = list(Study.objects.filter(name=name))
    if len(named) > 1:
        slugs = ", ".join(study.slug for study in named)
        raise InputError(f"Several studies are called “{name}”. Give one of their short names: {slugs}.")
    return named[0] if named else None


def get_study(name: str) -> Study:
    """Find a study, or raise an error that lists those that exist."""
    if study := find_study(name):
        return study
    known = ", ".join(Study.objects.order_by("slug").values_list("slug", flat=True)[:20])
    hint = f"The studies here are: {known}." if known else "`sidewise import` makes one."
    raise InputError(f"There is no study called “{name}”. {hint}")


def configure(study: Study, *, actor: str = "", **values: Any) -> None:
    """Change some settings, and share the work out again if they bear on it. An `actor` has it logged."""
    with study_lock(study.pk):
        study.refresh_from_db()
        changed = {field for field, value in values.items() if getattr(study, field) != value}
        news = [_change(study, field, values[field]) for field in sorted(changed - {"status"})]
        for field in changed:
            setattr(study, field, values[field])
        try:
            study.clean_fields(exclude={field.name for field in Study._meta.fields} - changed)
        except ValidationError as error:
            field, messages = next(iter(error.message_dict.items()))
            raise InputError(f"{field.replace('_', ' ').capitalize()}: {messages[0]}") from error
        kind_of(study).check_settings(study, changed)
        study.save(update_fields=changed)
        if actor and news:
            audit.record(study, actor, f"Changed {'; '.join(news)}")
        if changed & kind_of(study).settings_behind_results:
            mark_boards_stale(study.pk)
        if changed & QUOTA_FIELDS:
            dealing.share_out(study)
        elif changed & LOOK_FIELDS:
            kind_of(study).after_planning(study)


def _change(study: Study, field: str, new: Any) -> str:
    """Describe a changed setting for the log."""
    name = field.replace("_", " ")
    if isinstance(new, str):
        return f"the {name}"
    words = {"True": "yes", "False": "no", "None": "none"}
    before, after = (words.get(str(each), str(each)) for each in (getattr(study, field), new))
    return f"{name} from {before} to {after}"


def set_status(study: Study, status: str, *, actor: str = audit.COMMAND_LINE, **values: Any) -> None:
    """Open, pause or close a study, changing its settings in the same transaction."""
    with study_lock(study.pk):
        configure(study, actor=actor, status=status, **values)
        if status == Study.Status.OPEN and not study.pairs.filter(target__gt=0).exists():
            raise InputError(
                f"“{study.name}” has no pairs to judge. "
                "Import two or more candidates for the same scenario and step limit."
            )
        audit.record(study, actor, f"Set the study to {status}")


def warnings_about_readers(study: Study, read_again: int = 0) -> list[str]:
    """Warn of runs that release 0.1.0 read. `read_again` is how many an import is about to replace."""
    runs = dealing.in_play(study).filter(reader_version=1)
    if study.kind == Study.Kind.PLANS or (misread := runs.count() - read_again) <= 0:
        return []
    return [
        f"An earlier Sidewise, which could leave actions out, read {count_of(misread, 'run')} here. "
        "Import the same files again, and withdraw any that then stands beside its new reading."
    ]
