"""Clear up after killed processes. What an import unpacked may hold a runner's keys."""

from __future__ import annotations

import shutil
import time
from contextlib import suppress

from django.conf import settings

from studies.whole_files import remove_abandoned

PREFIXES = ("import-", "converting-", "fetched-", "unpacking-")
ABANDONED_AFTER_SECONDS = 2 * 24 * 3600


def sweep() -> None:
    remove_abandoned(settings.SIDEWISE_HOME)
    for path in settings.SIDEWISE_HOME.iterdir():
        with suppress(FileNotFoundError):  # its owner has just finished
            is_ours = (
                path.name.startswith(PREFIXES) and len(path.name.partition("-")[2]) == 8 and path.is_dir()
            )
            if is_ours and time.time() - path.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                shutil.rmtree(path, ignore_errors=True)
