"""Where the site is, for links that are printed or handed out."""

from __future__ import annotations

from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest

DEFAULT_ADDRESS = "http://127.0.0.1:8000"


def remember(address: str) -> None:
    """Note where `serve` listens, so that a command in another terminal prints links that work."""
    (settings.SIDEWISE_HOME / "address").write_text(address)


def is_local(address: str) -> bool:
    """Whether an address can be reached only from this machine."""
    return urlsplit(address).hostname in ("localhost", "127.0.0.1", "::1")


def site_address(request: HttpRequest | None = None) -> str:
    """The scheme and host, to put before a path from `reverse`."""
    if settings.SIDEWISE_URL:
        return settings.SIDEWISE_URL
    if request is not None:
        return f"{request.scheme}://{request.get_host()}"
    remembered = settings.SIDEWISE_HOME / "address"
    return remembered.read_text() if remembered.exists() else DEFAULT_ADDRESS
