"""SONA. Credit is granted from the server, so that the credit token never reaches a browser."""

from __future__ import annotations

import re
from urllib.parse import parse_qs, urlencode, urlsplit

from defusedxml import ElementTree
from django.conf import settings

from sidewise.errors import InputError

CREDIT_GRANTED = "Credit granted"
_CREDIT_PATH = "/services/SonaAPI.svc/WebstudyCredit"


def credit_address(completion_url: str) -> str:
    """The server-side address, from either of the completion URLs that SONA shows."""
    try:
        parts = urlsplit(completion_url.strip())
    except ValueError:
        parts = urlsplit("")
    site, query = f"{parts.scheme}://{parts.netloc}".lower(), parse_qs(parts.query)
    # The server fetches this address, so an editor must not be able to point it just anywhere.
    patterns = [
        re.escape(each.strip()).replace(r"\*", "[a-z0-9-]+") for each in settings.SONA_SITES.split(",")
    ]
    if not any(re.fullmatch(pattern, site) for pattern in patterns):
        raise InputError(f"The address must be on {settings.SONA_SITES}.")
    if not {"experiment_id", "credit_token"} <= set(query):
        raise InputError("The address must have an experiment_id and a credit_token.")
    kept = {name: query[name][0] for name in ("experiment_id", "credit_token")}
    return f"{site}{_CREDIT_PATH}?{urlencode(kept)}"


def grant_credit(credit_url: str, survey_code: str) -> str:
    """Grant a participant their credit.

    SONA grants a survey code its credit once, so a second try does no harm.
    """
    import httpx  # slow to import, and every command loads this module

    address = f"{credit_url}&{urlencode({'survey_code': survey_code})}"
    try:
        answer = ElementTree.fromstring(httpx.get(address, timeout=20).raise_for_status().content)
    except (httpx.HTTPError, ElementTree.ParseError, ValueError) as error:
        # Not chained: the error's text holds the address, and with it the token.
        raise ConnectionError(f"SONA did not answer as expected ({type(error).__name__})") from None
    if answer.findtext(".//{*}credit_status") == "G":
        return CREDIT_GRANTED
    cause = " ".join(" ".join(each.itertext()) for each in answer.findall(".//{*}Errors")).strip()
    return f"SONA refused: {cause or 'it gave no reason'}"
