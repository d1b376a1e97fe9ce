"""What a command does before it touches the database."""

from __future__ import annotations

import gc
import logging
import os

import django
from django.apps import apps
from django.conf import settings
from django.utils import timezone

logger = logging.getLogger(__name__)


def load_django() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "sidewise_site.settings"
    if apps.ready:
        return
    gc.disable()  # collecting while 2,000 modules load frees nothing, and takes a sixth of the time
    try:
        django.setup()
    finally:
        gc.freeze()
        gc.enable()


def migrate() -> None:
    """Create the database, or back it up and upgrade it. Then redact studies that older rules redacted.

    Commands that start together take turns.
    """
    from importing.stored_studies import redact_stored_studies

    _migrate_tables()
    redact_stored_studies()


def _migrate_tables() -> None:
    from sidewise_site.archives import backup, schema  # they import models, so Django must be loaded

    if not schema.is_behind():
        return
    with schema.lock():
        if not schema.is_behind():
            return
        if any(app == "studies" for app, _ in schema.applied()):
            path = settings.SIDEWISE_HOME / "backups" / f"before-upgrade-{timezone.now():%Y%m%d-%H%M%S}.zip"
            path.parent.mkdir(exist_ok=True)
            logger.warning("Upgrading the database, after backing it up to %s", path)
            backup.back_up(path, with_media=False)
        schema.migrate()
