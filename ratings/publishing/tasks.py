"""The modules that register jobs."""

from ratings.publishing import versions  # noqa: F401
