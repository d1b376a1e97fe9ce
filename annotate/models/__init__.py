from annotate.models.assignments import Assignment, Claim, KnownPair, Position, Purpose, Winner
from annotate.models.judgments import Batch, Judgment, JudgmentQuerySet
from annotate.models.people import PSEUDONYM_PREFIX, Annotator, Channel, Completion, Payment

__all__ = [
    "PSEUDONYM_PREFIX",
    "Annotator",
    "Assignment",
    "Batch",
    "Channel",
    "Claim",
    "Completion",
    "Judgment",
    "JudgmentQuerySet",
    "KnownPair",
    "Payment",
    "Position",
    "Purpose",
    "Winner",
]
