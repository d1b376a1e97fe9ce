"""How each system scores on each dimension of the rubric."""

from __future__ import annotations

from sidewise.reports.explanations import Part
from sidewise.stats.profiles import system_profiles
from sidewise.stats.rows import Row


def measure(part: Part) -> list[Row]:
    return system_profiles(part.frame, part.dimensions, part.terms.method.resample, part.terms.look)
