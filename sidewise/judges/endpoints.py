"""Where models are served. Only the operator's environment says so, and only it holds keys."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from sidewise.errors import InputError

DEFAULT = "openai"
APIS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
_NAMED = re.compile(r"SIDEWISE_ENDPOINT_(\w+)_URL")


@dataclass(frozen=True, slots=True)
class Endpoint:
    name: str
    url: str = field(repr=False)  # which may hold a password
    key: str = field(default="", repr=False)
    api: str = "openai"
    models: tuple[str, ...] = ()  # the only ones allowed, if any are named
    uses_sdk_variables: bool = False  # such as OPENAI_ORG_ID, which are meant for this endpoint alone
    may_cut_prompts: bool = True  # silently, as Ollama does, in place of refusing one that is too long

    def setting(self, suffix: str) -> str:
        """The name of one of this endpoint's environment variables."""
        return f"SIDEWISE_ENDPOINT_{self.name.upper()}_{suffix}"

    def check_model(self, model: str) -> None:
        if not model.strip() or len(model) > 120 or not model.isprintable():
            raise InputError("A model's name has 1 to 120 printable characters.")
        if self.models and model not in self.models:
            raise InputError(f"The endpoint “{self.name}” offers only: {', '.join(self.models)}.")

    def scrub(self, text: str) -> str:
        """Remove keys from a server's message, which may quote them whole or with the middle starred out."""
        address = urlsplit(self.url)
        for secret in filter(None, (self.key, address.password, address.query)):
            text = re.sub(
                rf"(?<!\w){re.escape(secret)}(?!\w)" if len(secret) < 8 else re.escape(secret), "[key]", text
            )
        return re.sub(r"[\w-]+(?:\*{3,}|\.{3})[\w-]{2,}", "[key]", text)


def configured_endpoints() -> dict[str, Endpoint]:
    found = {}
    for api, hosted in APIS.items():
        variables = f"{api.upper()}_BASE_URL", f"{api.upper()}_API_KEY"
        if any(map(_setting, variables)):
            found[api] = _endpoint(api, *variables, api, hosted)
    for variable in sorted(os.environ):
        if (match := _NAMED.fullmatch(variable)) and _setting(variable):
            name, prefix = match[1].lower(), variable.removesuffix("URL")
            api = _setting(prefix + "API").lower() or "openai"
            if api not in APIS:
                raise InputError(f"{prefix}API must be {' or '.join(APIS)}.")
            found[name] = _endpoint(name, variable, prefix + "KEY", api)
    return found


def find_endpoint(name: str | None = None) -> Endpoint:
    found = configured_endpoints()
    if endpoint := found.get((name or DEFAULT).lower()):
        return endpoint
    others = f" Those configured are: {', '.join(found)}." if found else ""
    if name in (None, "", DEFAULT):
        raise InputError(f"Set OPENAI_BASE_URL, OPENAI_API_KEY or both, or choose another endpoint.{others}")
    raise InputError(f"No endpoint called “{name}” is configured.{others}")


def _endpoint(name: str, url_variable: str, key_variable: str, api: str, hosted: str = "") -> Endpoint:
    url, key = _setting(url_variable) or hosted, _setting(key_variable)
    try:
        address = urlsplit(url)
        sound = address.scheme in ("http", "https") and bool(address.hostname) and address.port != 0
    except ValueError:
        sound = False
    if not sound:
        raise InputError(f"{url_variable} must be an address that starts with http:// or https://.")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{key_variable} holds a character that cannot be part of a key.")
    found = Endpoint(name, url, key, api, uses_sdk_variables=bool(hosted))
    if (cuts := _setting(found.setting("CUTS_PROMPTS")).lower()) not in ("", "yes", "no"):
        raise InputError(f"{found.setting('CUTS_PROMPTS')} must be yes or no.")
    return replace(
        found,
        models=tuple(filter(None, map(str.strip, _setting(found.setting("MODELS")).split(",")))),
        may_cut_prompts=cuts == "yes" if cuts else url.rstrip("/") not in APIS.values(),
    )


def _setting(variable: str) -> str:
    return os.environ.get(variable, "").strip()
