"""The modules that register jobs."""

from annotate.recruiting import prolific_submissions  # noqa: F401
