"""Imported by Celery, so that the periodic jobs are registered."""

from annotate import leasing  # noqa: F401
