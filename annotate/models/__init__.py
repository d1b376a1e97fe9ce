from annotate.models.assignments import Assignment, Claim, KnownPair, Position, Purpose, Winner
from annotate.models.imports import Batch, Import
from annotate.models.judgments import Judgment, JudgmentQuerySet
from annotate.models.labels import Labelling, Ruling
from annotate.models.people import PSEUDONYM_PREFIX, Annotator, Channel, Outcome, Payment

__all__ = [
    "PSEUDONYM_PREFIX",
    "Annotator",
    "Assignment",
    "Batch",
    "Channel",
    "Claim",
    "Import",
    "Judgment",
    "JudgmentQuerySet",
    "KnownPair",
    "Labelling",
    "Outcome",
    "Payment",
    "Position",
    "Purpose",
    "Ruling",
    "Winner",
]
