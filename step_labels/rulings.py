"""What a researcher decides about a run: which actions are labelled, and how a split is settled."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from sidewise.errors import InputError
from sidewise.formats.cells import quote
from sidewise.formats.records import CandidateRecord
from step_labels.labels import label_names
from step_labels.models import Ruling
from step_labels.question import mark_again
from studies import audit, dealing
from studies.locking import mark_boards_stale, study_lock
from studies.models import Candidate, Study


def rule(run: Candidate, labels: Mapping[int, str], actor: str) -> None:
    """Set a researcher's labels for actions.

    An empty label takes a ruling back, so that the votes decide again.
    """
    study = run.study
    with study_lock(study.pk):
        earlier = dict(run.rulings.values_list("action", "label"))
        changed = {action: label for action, label in labels.items() if earlier.get(action, "") != label}
        known = label_names(study)
        for action, label in changed.items():
            if not 1 <= action <= run.actions or (label and label not in known):
                raise InputError(f"Action {action} cannot be labelled {quote(label)}.")
            run.rulings.filter(action=action).delete()
            if label:
                Ruling.objects.create(study=study, candidate=run, action=action, label=label, actor=actor)
        if changed:
            # Frozen, or an import could put other actions under these labels.
            study.pairs.filter(first=run).update(served=True)
            mark_again(run.pk)
            listed = ", ".join(f"{action}: {label or 'by vote'}" for action, label in changed.items())
            audit.record(study, actor, f"Ruled on {run.trajectory} ({listed})")
            mark_boards_stale(study.pk)


def pick(study: Study, picks: Mapping[Candidate, Sequence[int]]) -> None:
    """Choose which actions of some runs are to be labelled."""
    with study_lock(study.pk):
        for run, actions in picks.items():
            picked = sorted(set(actions))
            if picked == run.asked_actions:
                continue
            if not all(1 <= action <= run.actions for action in picked):
                raise InputError(f"{quote(run.trajectory)} has actions 1 to {run.actions} only.")
            if study.claims.filter(pair__first=run).exists():
                raise InputError(
                    f"Annotators have seen {quote(run.trajectory)}, so its actions stay as picked."
                )
            Candidate.objects.filter(pk=run.pk).update(picked_actions=picked)
        dealing.share_out(study)
        mark_boards_stale(study.pk)


def adopt_imported(study: Study, records: Sequence[CandidateRecord]) -> None:
    """Store the labels that came with imported runs.

    A researcher's own ruling stands. The caller holds the lock.
    """
    labelled = {each.trajectory: each.labels for each in records if each.labels}
    if not labelled:
        return
    held = {(each.candidate_id, each.action): each for each in study.rulings.all()}
    new = []
    for run, name in (
        study.candidates.filter(current=True).exclude(given_name="").values_list("pk", "given_name")
    ):
        for action, label in labelled.get(name, {}).items():
            earlier = held.get((run, action))
            if earlier and earlier.actor == Ruling.IMPORTED and earlier.label != label:
                earlier.delete()
            if earlier is None or earlier.pk is None:
                new.append(
                    Ruling(study=study, candidate_id=run, action=action, label=label, actor=Ruling.IMPORTED)
                )
    if Ruling.objects.bulk_create(new):
        known = set(study.known_pairs.values_list("pair__first", flat=True))
        for run in known & {each.candidate_id for each in new}:
            mark_again(run)
        mark_boards_stale(study.pk)
