"""Models as judges and as writers of recovery plans. An SDK loads only when a `Client` needs it."""

from sidewise.judges.budgets import Budget
from sidewise.judges.client import Client, FolderCache
from sidewise.judges.messages import Halt, ModelError, OverBudget
from sidewise.judges.recovery import PlannedAgent, RankedPlan, Recovery, recover
from sidewise.judges.rubric import RubricVerifier, Verdict
from sidewise.rubric import Dimension

__all__ = [
    "Budget",
    "Client",
    "Dimension",
    "FolderCache",
    "Halt",
    "ModelError",
    "OverBudget",
    "PlannedAgent",
    "RankedPlan",
    "Recovery",
    "RubricVerifier",
    "Verdict",
    "recover",
]
