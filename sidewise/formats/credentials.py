"""Recognise credentials in text, by their own form or by the words around them.

Nothing here changes a text or contacts a service. `sidewise.formats.redaction` replaces what is found.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

MAX_LENGTH = 8192


class Credential(NamedTuple):
    value: str
    before: str = ""  # if given, the value is an ordinary word, and a credential only after this text
    part_of: str = ""  # the same for all the lines of one private key


class _Name(Enum):
    """What the name of a variable, a header or a flag says about its value."""

    PASSWORD = auto()  # any value may be one
    SECRET = auto()  # `api_key`: a value that is more than words
    DOUBTFUL = auto()  # `key`, `token`: a value that looks random


# Providers' formats come from these plugins of detect-secrets. The others guess by entropy or by a name.
_PLUGINS = {
    "aws": "AWSKeyDetector",
    "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector",
    "gitlab_token": "GitLabTokenDetector",
    "mailchimp": "MailchimpDetector",
    "pypi_token": "PypiTokenDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "square_oauth": "SquareOAuthDetector",
    "stripe": "StripeDetector",
    "telegram_token": "TelegramBotTokenDetector",
    "twilio": "TwilioKeyDetector",
}
# The formats that it lacks, which are mostly those of services for models, and JWTs with their signatures.
_OTHER_FORMATS = re.compile(
    r"(?:sk-|tvly-|pplx-|nvapi-|xai-|xapp-|xox[a-z]-|GOCSPX-|ya29\.|AIza|AGE-SECRET-KEY-|hvs\.|github_pat_"
    r"|(?:hf|gsk|r8|npm|lsv2|whsec|dckr_pat|dop_v1|shpat|lin_api|sbp|[sr]k_test)_)[\w-]{20,}"
    r"|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
    re.ASCII,
)
_LONG_TOKEN = re.compile(r"[\w.:/+-]{20,}", re.ASCII)
_REST_OF_TOKEN = re.compile(r"[\w-]*", re.ASCII)

_KEYWORD = re.compile(r"key|secret|pass|pwd|token|cred|auth|cookie|sess|sig|_pw|_pat")
_START_OF_NAME = re.compile(r"[\w.-]*\Z", re.ASCII)
_REST_OF_NAME = re.compile(r"[\w.-]{0,80}", re.ASCII)
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_PASSWORD_NAME = re.compile(r"pass_?(?:word|wd|phrase|code)$|(?:_|ssh|db)pass$|(?:^|_)pwd$|_pw$")
_SECRET_NAME = re.compile(
    r"secret(?:_?(?:key(?:_base)?|string))?s?$|credentials?$|authorization$|^pass$"
    r"|(?:api|access|account|private|auth|app|license|signing|encryption|master|subscription|client)_?keys?$"
    r"|(?:api|access|auth|refresh|bearer|session|security|bot|private)_?token$"
)
_DOUBTFUL_NAME = re.compile(
    r"(?:^|_)(?:keys?|auth|sig|signature|pat|sess(?:ion)?_?id|session)$|token$|cookies?$"
)
_HARMLESS_NAME = re.compile(
    r"(?:^|_)(?:public|pub|publishable|primary|foreign|sort|cache|partition|idempotency|host|gpg|page|next"
    r"|continuation|csrf|xsrf|stop|eos|bos|pad|to|first|second)_(?:key|token|pass)s?$|^(?:old)?pwd$"
)
_ABOUT_A_SECRET = re.compile(
    r"(?:ID|NAME|FILE|PATH|DIR|UR[LI]|ARN|TYPE|HEADER|PREFIX|FIELD|ENV|VAR|LEN(?:GTH)?|SIZE|MIN|MAX|RE|REGEX"
    r"|PATTERN|CHAR|HASH(?:ER)?|VALIDATOR|RESET|POLICY|TTL|TIMEOUT|EXPIR\w+|ALGORITHM|USER(?:NAME)?|PROMPT"
    r"|METHOD|MODE|VERSION|BACKEND|CLASS|MODEL|DOMAIN|HOST|ERROR|MESSAGE|LABEL|FORMAT|ENDPOINT)S?"
)
_AFTER_A_WORD = re.compile(r"[a-z] pass\Z")
_QUALIFIER = re.compile(r"(?:_(?:\d+|prod|production|staging|dev|test|live|value|data|b64|base64|old|new))+$")

_VALUE = (
    r"(?:(?i:bearer|basic|token|bot|apikey) )?(?:[bru@]?(?P<quote>[\"'`])(?:(?i:bearer|basic|token|bot) )?"
    r"(?P<quoted>(?:(?!(?P=quote)).){4,8192}+)(?P=quote)|(?P<bare>[^\s\"'`]{4,8192}+))"
)
_ASSIGNED = re.compile(
    r"[\"'`*\]]{0,3}(?P<sign>"
    r"[ \t]{0,40}=[ \t]*[\[(]\s{0,40}(?=[\"'])"  # the first of a list
    r"|:(?: [>|]-?)?\n[ \t]{1,40}(?=[\"']?[\w+/=-]{20,}(?:[\"'\n]|\Z))"  # alone on the next line
    r"|,\s{0,40}\"[Vv]alue\":[ \t]*|:-"  # a list of variables in JSON, and a shell's default
    r"|[ \t]{0,40}(?::[ \t]*[\w\[\]| ]{1,30}?[ \t]=|=>|:=|\?=|={1,3}|:|\|)\**[ \t]{0,40}"
    r"|(?<=[\"']),[ \t]*(?=[\"'])|\((?=[\"'])"  # setenv("NAME", "…") and setPassword("…")
    r"|\s{1,40}value[:=][ \t]*"  # Kubernetes and XML
    r"|>|[ \t]{1,40}(?:is:? )?"  # XML, flags and sentences
    r")" + _VALUE
)
# Places that have a password without its name.
_COMMANDS = {
    "://": r"://[^\s/:@\"']{0,200}:(?P<bare>[^\s/\"']{3,500})@[\w\[]",
    "@": r"://(?P<token>[\w-]{20,500})(?::x-oauth-basic)?@",
    "earer ": r"[Bb]earer (?P<token>[\w.~+/-]{12,8192}=*)",
    "curl": r"\s(?:-u ?|--(?:proxy-)?user[ =])[\"']?[^\s:\"']{0,200}:(?P<bare>[^\s\"']{4,500})",
    "mysql": r"mysql\w*(?: [^\n|;&]{0,200}?)? -p(?! )" + _VALUE,
    "sshpass": r"sshpass -p ?" + _VALUE,
    " -p ": r"(?:login|mongo\w*|sqlcmd)(?: [^\n|;&]{0,200}?)? -p " + _VALUE,
    "redis-cli": r"redis-cli(?: [^\n|;&]{0,200}?)? -a " + _VALUE,
    "echo ": r"echo " + _VALUE + r"(?= \| (?:sudo -S|[^\n|]{0,200}--password-stdin))",
    "PASSWORD '": r" PASSWORD (?=')" + _VALUE,
    "auth=(": r"auth=\([^,()\n]{1,100}, ?(?=[\"'])" + _VALUE,
    "Auth(": r"(?:Basic|Digest)Auth\([^,()\n]{1,100}, ?(?=[\"'])" + _VALUE,
    "chpasswd": r"echo [\"']?[\w.-]{1,50}:(?P<bare>[^\s\"']{4,500})[\"']? ?\| ?(?:sudo )?chpasswd",
    ":5432:": r"(?m)^[\w.*-]{1,200}:5432:[\w*-]{1,100}:[\w*-]{1,100}:(?P<bare>\S{4,500})$",
    " login ": r" login (?:--token )?(?P<token>[\w-]{30,500})",
    "IDENTIFIED BY": r"IDENTIFIED BY " + _VALUE,
    "machine ": r"machine \S{1,200}\s+login \S{1,200}\s+password " + _VALUE,
    "/webhooks/": r"/api/webhooks/\d+/(?P<token>[\w-]{30,})",
}
_IN_COMMANDS = {sign: re.compile(pattern) for sign, pattern in _COMMANDS.items()}
_PRINTS_A_SECRET = re.compile(
    r"\b(?:echo|printenv|cat|get|gh auth|gcloud auth)\b[^\n|;&]{0,100}(?:key|secret|passw|token)", re.I
)

_NOT_A_VALUE = re.compile(
    r"\$\{.*|\$\(.*|\$(?:[A-Z\d_]+|[a-z\d_]+|[A-Za-z_]+\d*)|\$env:\w+|\{.*\}|\{\{.*|<.*>|\[.*\]|\[(?:secret|user).*|%.*[%s]|\(.*\)|(?:~|\.{1,2})/.*"
    r"|/[a-z.]+(?:/[\w.-]*)*|[A-Z]:\\.*|\w+://.*|--?[a-z-]+|[\W_]*|.*(?:\*{3}|[xX]{5}|\.{3}|…)(?:.{0,6}|\W*)",
    re.DOTALL,
)
_TOKEN = re.compile(r"[\w.+/=:~%|-]+", re.ASCII)
_CODE = re.compile(
    r"[*&!]{0,2}(?P<head>[A-Za-z_$][\w$]*(?:(?:\??\.|->|::)[A-Za-z_]\w*)*)(?P<rest>[(\[<].*)?", re.ASCII
)
# Defaults and examples. OSWorld's password is "password": hiding it would garble a run and protect nothing.
_STOCK_WORDS = """
    a admin an api bool boolean changeme default dummy empty example false fake field foo bar here hidden int
    invalid key login masked mysql my new nil no none not null optional pass passwd password placeholder
    postgres pwd redacted required root sample secret set some str string test text the token true ubuntu
    undefined user value wrong yes your old bytes any guest
"""
_STOCK = frozenset(_STOCK_WORDS.split())

_KEY_MARKER = re.compile(r"(BEGIN|END) [A-Z\d ]{0,30}PRIVATE KEY")
_BASE64 = re.compile(r"[A-Za-z\d+/]{16,}=*")
_LAST_BASE64 = re.compile(r"(?:^|[\s→:|+-])([A-Za-z\d/][A-Za-z\d+/]{1,14}={0,2})[\"',\s]*\Z")


def find_credentials(text: str) -> Iterator[Credential]:
    yield from _by_format(text)
    yield from _by_name(text)
    for sign, pattern in _IN_COMMANDS.items():
        for found in pattern.finditer(text) if sign in text else ():
            if "token" not in pattern.groupindex:
                yield from _password(found)
            elif looks_random(found["token"]):
                yield Credential(found["token"].rstrip("."))
    if "PRIVATE KEY" in text:
        yield from _private_keys(text)


def find_in_output(command: str, output: str) -> Iterator[Credential]:
    """Find the bare value that a command such as `echo $API_KEY` printed."""
    value = output.strip()
    if re.fullmatch(r"[\w.+/=-]{12,500}", value) and _PRINTS_A_SECRET.search(command) and looks_random(value):
        yield Credential(value)


def find_in_settings(settings: Any, name: str = "") -> Iterator[Credential]:
    """Find the values of settings that are named like `api_key` or `client_password`, at any depth."""
    if isinstance(settings, dict):
        for key, value in settings.items():
            yield from find_in_settings(value, key)
    elif isinstance(settings, list):
        for item in settings:
            yield from find_in_settings(item, name)
    elif type(settings) in (str, int) and (kind := _kind_of(name)):
        value = str(settings).removeprefix("Bearer ").strip()
        if not 4 <= len(value) <= MAX_LENGTH or _is_placeholder(value):
            return
        if kind is _Name.PASSWORD or looks_random(value):
            yield Credential(value)
        elif kind is _Name.SECRET:
            yield Credential(value, before=f"{name}: " if _is_words(value) else "")


def looks_random(value: str) -> bool:
    """Whether a value was made by a machine, as opposed to being words, an identifier or a number."""
    letters = sum(map(str.isalpha, value))
    if len(value) < 12 or letters < 2 or " " in value or not value.isascii():
        return False
    unwordlike = sum(
        len(piece)
        for piece in _PIECE.findall(value)
        if len(piece) < 3 or piece.isdigit() or not _is_pronounceable(piece.lower())
    )
    return unwordlike >= max(8, 0.35 * len(value)) or (unwordlike >= 20 and len(_PIECE.findall(value)) > 12)


def _is_pronounceable(word: str) -> bool:
    return bool(re.search("[aeiouy]", word)) and not re.search("[^aeiouy]{5}|q[^ul]|[jxz][^aeiouycpst]", word)


def _is_words(value: str) -> bool:
    return bool(re.fullmatch(r"[^\W\d]+(?:[ .-][^\W\d]+)*", value)) and not looks_random(value)


def _is_placeholder(value: str) -> bool:
    words = [piece.lower() for piece in _PIECE.findall(value)]
    is_example = {"your", "example", "placeholder"} & set(words) and _is_words(value)
    return bool(_NOT_A_VALUE.fullmatch(value) or is_example or (words and _STOCK.issuperset(words)))


@cache
def _formats() -> list[re.Pattern[str]]:
    plugins = (getattr(import_module(f"detect_secrets.plugins.{name}"), it) for name, it in _PLUGINS.items())
    return [_OTHER_FORMATS, *(pattern for plugin in plugins for pattern in plugin.denylist)]


def _by_format(text: str) -> Iterator[Credential]:
    # The rules are slow on whole texts, so they see only the tokens that could be a key.
    tokens = "\n".join({each[:MAX_LENGTH] for each in _LONG_TOKEN.findall(text) if not each.isalpha()})
    for pattern in _formats() if tokens else ():
        position = 0
        while found := pattern.search(tokens, position):
            start = found.start()
            if tokens[start - 1 : start].isalpha() and not found[0][0].isdigit():  # as in "task-…"
                position = start + 1
                continue
            position = _end(_REST_OF_TOKEN, tokens, found.end())
            value = tokens[start:position]
            if not _is_words(value) and not _is_placeholder(value) and re.search(r"[A-Z\d]", value[3:]):
                yield Credential(value)


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def _kind_of(name: str) -> _Name | None:
    plain = _QUALIFIER.sub("", "_".join(_PIECE.findall(name[-100:])).lower())
    if _HARMLESS_NAME.search(plain) and name != "Pwd":  # which is how ODBC spells it
        return None
    if _PASSWORD_NAME.search(plain):
        return _Name.PASSWORD
    if _SECRET_NAME.search(plain):
        return _Name.SECRET
    if _DOUBTFUL_NAME.search(plain):
        return _Name.DOUBTFUL
    # A variable may end with whose it is, as API_KEY_OPENAI does, or with what is known of it.
    stem, _, last = name.rpartition("_")
    return _kind_of(stem) if name.isupper() and not _ABOUT_A_SECRET.fullmatch(last) else None


def _by_name(text: str) -> Iterator[Credential]:
    lowered, position = text.replace("İ", "i").lower(), 0  # İ alone would grow
    while keyword := _KEYWORD.search(lowered, position):
        position = _end(_REST_OF_NAME, text, keyword.end())
        if not (assigned := _ASSIGNED.match(text, position)):
            continue
        lead = text[max(0, keyword.start() - 60) : keyword.start()]
        name = "".join(_START_OF_NAME.findall(lead)) + text[keyword.start() : position]
        if kind := _kind_of(name):
            yield from _assigned(name, kind, assigned)


def _assigned(name: str, kind: _Name, found: re.Match[str]) -> Iterator[Credential]:
    sign, value = found["sign"], found["quoted"] or _trimmed(found["bare"], found)
    if name.lower().endswith("cookie") and ":" in sign:
        header = found.string[found.end("sign") : found.end("sign") + MAX_LENGTH].partition("\n")[0]
        cookies = re.findall(r"=([\w.%+/-]{16,}=*)", header)
        yield from map(Credential, filter(looks_random, cookies))
        return
    # A variable of the environment or a flag, whose value is never an expression.
    is_setting = (name.isupper() and sign == "=") or (name.startswith("--") and sign in ("=", " "))
    if len(value) < 4 or _is_placeholder(value):
        return
    # Code seldom has a name with two digits together, and passwords often do.
    is_numbered = kind is _Name.PASSWORD and re.fullmatch(
        r"[\w.]*[A-Za-z_](?:\d{2,}[a-z]?|\d{4}[a-z]+)", value
    )
    if found["bare"] and not is_numbered and _is_code(value, found, is_setting):
        return
    if (
        name == "pass"
        and ":" in sign
        and _AFTER_A_WORD.search(found.string, max(0, found.start() - 6), found.start())
    ):
        return  # as in "second pass: …"
    is_assignment = is_setting or bool(re.search(r"[:=>]| is", sign)) or (name.isupper() and "_" in name)
    is_token = bool(_TOKEN.fullmatch(value)) and looks_random(value)
    if kind is _Name.DOUBTFUL:
        is_in_address = found.string.endswith(("?key", "&key"), 0, found.start())
        is_long = is_token and len(value) >= 16 and (is_in_address or not _is_an_id(name, sign, value))
        if (is_long and (is_assignment or "_" in name)) or (
            is_setting and "token" in name.lower() and _is_mixed(value)
        ):
            yield Credential(value)
    elif (is_token and not re.search(r"[a-z]{3}_[a-z]{3}", value)) or (is_assignment and _is_mixed(value)):
        yield Credential(value)
    elif kind is _Name.PASSWORD or (is_setting and sign == "=" and not value.isupper()):
        ends_line = found.string[found.end() : found.end() + 1] in ("", "\n", "\r")
        is_in_yaml = (
            sign.strip() == ":" and ends_line and value.isalnum() and (value.islower() or value.isdigit())
        )
        if is_setting or is_in_yaml or (is_assignment and found["quoted"] and _is_passphrase(value)):
            yield from _password(found, value, name)


def _is_passphrase(value: str) -> bool:
    """Whether a quoted value may be a password, as opposed to a label or a message about one."""
    return " " not in value or (value.islower() and _STOCK.isdisjoint(value.split()) and _is_words(value))


def _is_an_id(name: str, sign: str, value: str) -> bool:
    """A bare `key` is often that of a record or a cache, and a session is often an agent's own."""
    name = name.lower()
    if "sess" in name and "token" not in name:
        return sign != "=" or "-" in value
    return name in ("key", "keys", "signature") and bool(re.fullmatch(r"[\da-f-]+", value))


def _trimmed(bare: str, found: re.Match[str]) -> str:
    """An unquoted value without the syntax that follows it."""
    if found["sign"] == ">":
        return bare.partition("<")[0] if "</" in bare else ""
    bare = re.split(r"&(?:amp;)?[\w-]+=|;[\w ]+=|&&|</", bare)[0]
    return bare.rstrip(",;.\\") if "(" in bare or "[" in bare else bare.rstrip(",;.\\)]}>")


def _is_code(value: str, found: re.Match[str], is_setting: bool) -> bool:
    """Whether an unquoted value is an expression, such as `self.token` or `read_key(path)`."""
    code = _CODE.fullmatch(value)
    if not code:
        ends_line = found.string[found.end() : found.end() + 1] in ("", "\n", "\r")
        return (
            not is_setting
            and bool(re.search(r"[(){}\[\]|,;]", value))
            and not (ends_line and len(value) < 40)
        )
    parts = re.split(r"\.|->|::", code["head"])
    if any(looks_random(part) and (re.search(r"\d", part) or len(parts) == 1) for part in parts):
        return False
    is_a_name = value.isupper() if is_setting else "_" in value or _KEYWORD.search(value)
    return bool(code["rest"] or parts[1:] or is_a_name)


def _is_mixed(value: str) -> bool:
    """Whether it has letters with digits or symbols, as a password that a person made up has."""
    has_more = re.search(r"[\d!@#$%^&*+?~]", value) and re.search(r"[A-Za-z]{2}", value)
    is_emphasised = re.fullmatch(r"\*+\w+\*+", value)
    return (
        bool(has_more or looks_random(value)) and len(value) >= 6 and " " not in value and not is_emphasised
    )


def _password(found: re.Match[str], value: str = "", name: str = "") -> Iterator[Credential]:
    group = "quoted" if found.groupdict().get("quoted") else "bare"
    value = value or found[group]
    if _is_placeholder(value):
        return
    before = name + found.string[found.start() : found.start(group)]
    yield Credential(value, "" if looks_random(value) or _is_mixed(value) else before[-40:])


def _private_keys(text: str) -> Iterator[Credential]:
    """Each line of a key on its own, so that line numbers and the marks of a diff stay as they are."""
    markers = list(_KEY_MARKER.finditer(text))
    edges = [0, *(marker.start() for marker in markers), len(text)]
    for index, marker in enumerate(markers):
        is_added = text[max(0, marker.start() - 6) : marker.start()].startswith("+")
        if marker[1] == "BEGIN":
            is_closed = index + 1 < len(markers) and markers[index + 1][1] == "END"
            lines = text[marker.end() : edges[index + 2]].split("\n")
        elif index == 0 or markers[index - 1][1] == "END":  # its start was cut off
            is_closed, lines = False, text[edges[index] : marker.start()].split("\n")[::-1]
        else:
            continue
        parts: list[str] = []
        for number, line in enumerate(lines):
            runs = [run[1:] if is_added and run[0] == "+" else run for run in _BASE64.findall(line)]
            runs = [run for run in runs if len(run) >= 60 or looks_random(run)]
            if not runs and parts and is_closed and number == len(lines) - 2:
                runs = _LAST_BASE64.findall(line)
            if not runs and number > 4 and not (is_closed and len(lines) < 200):
                break
            parts += runs
        yield from (Credential(part[:MAX_LENGTH], part_of=parts[0] + parts[-1]) for part in parts)
