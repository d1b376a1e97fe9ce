"""The Celery app. It stays out of __init__.py, because making it imports Django."""

import os

from celery import Celery, signals

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "sidewise_site.settings")

app = Celery("sidewise")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
app.autodiscover_tasks()


@signals.setup_logging.connect
def keep_our_logging(**_: object) -> None:
    """Stop Celery from setting up logging, which it leaves alone when anything listens for this signal."""
