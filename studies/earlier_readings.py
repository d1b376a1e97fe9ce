"""Tell of candidates that an earlier Sidewise read or showed less faithfully than this one would."""

from __future__ import annotations

from sidewise.display.prepare import FIRST_LAYOUT
from sidewise.wording import count_of
from studies.models import Study


def warnings_about(study: Study, read_again: int = 0) -> list[str]:
    """`read_again` is how many of its runs an import that is under way brings again."""
    in_play = study.candidates.filter(current=True, withdrawn=False, scenario__withdrawn=False)
    warnings = []
    runs = in_play.none() if study.kind == Study.Kind.PLANS else in_play.filter(reader_version=1)
    if (misread := runs.count() - read_again) > 0:
        warnings.append(
            f"An earlier Sidewise, which could leave actions out, read {count_of(misread, 'run')} here. "
            "Import the same files again, and withdraw any that then stands beside its new reading."
        )
    if study.kind == Study.Kind.PLANS and (seen := in_play.filter(content__layout=FIRST_LAYOUT).count()):
        warnings.append(
            f"Annotators saw {count_of(seen, 'plan')} under an earlier Sidewise, whose formatting could "
            "swallow a * or a \\. That stays. To have the same text judged as written, use a new study."
        )
    return warnings
