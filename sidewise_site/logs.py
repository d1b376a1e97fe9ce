"""Log lines, as text or as JSON. Addresses hold tokens that let people in, so none reaches a log."""

from __future__ import annotations

import json
import logging
import re
from datetime import UTC, datetime
from typing import Any

_WITH_LOGS = ("studies", "importing", "sidewise_site")
_TOKEN = re.compile(r"(?<![0-9a-f])[0-9a-f]{32}(?![0-9a-f])")


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _TOKEN.sub("[token]", super().format(record))


class JsonFormatter(logging.Formatter):
    """One object to a line. `extra={"fields": {...}}` adds to it."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": _TOKEN.sub("[token]", record.getMessage()),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["exception"] = _TOKEN.sub("[token]", self.formatException(record.exc_info))
        return json.dumps(line, default=str)


def _name_our_setting(record: logging.LogRecord) -> bool:
    """Reword the log line for an unknown host.

    Django would print a traceback, and advise a setting that Sidewise's users do not have.
    """
    problem = record.getMessage().partition(" You may need")[0]
    record.msg, record.args = "%s If that is this site's address, set SIDEWISE_URL.", (problem,)
    record.exc_info = None
    return True


def configuration(log_format: str, level: str) -> dict[str, Any]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {
            "text": {"()": TextFormatter, "fmt": "{asctime} {levelname} {name}: {message}", "style": "{"},
            "json": {"()": JsonFormatter},
        },
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": log_format}},
        # Other libraries stay at WARNING. Below it, httpx logs addresses, and SONA puts its secret in one.
        "root": {"handlers": ["stderr"], "level": "ERROR" if level == "ERROR" else "WARNING"},
        "loggers": {
            **{name: {"level": level} for name in _WITH_LOGS},
            "django": {"handlers": [], "level": "WARNING"},
            "django.request": {"level": "ERROR"},
            "django.security.DisallowedHost": {"filters": [_name_our_setting]},
            "waitress.queue": {"level": "ERROR"},
            "httpx": {"level": "WARNING"},
        },
    }
