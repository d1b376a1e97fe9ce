"""Work out which words would identify a system, and which of those are everyday words too."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

_ORDINARY_WORDS = """
    about action actor adaptive advanced after agent agents aggressive ai aligned all alpha alt alternative
    an and answer api app as assistant at attempt auto average bad balanced base baseline bash basic be
    before bench benchmark best beta better big blue bold bot brief browser by call calling calls candidate
    careful cautious chain challenger champion chat check checklist checkpoint choice chosen classic clean cli
    client cloud code coder coding command computer concise condition config conservative context control
    copy core critic current custom data deep default delta demo desktop detailed dev direct do draft early
    easy empty engine eval example examples exp experiment experimental expert extra false fast few file final
    fine finetuned first fixed flash focus for four free full function gamma general generate generic go gold
    good greedy green group guard gui guided hands hard harm harness heavy helper helpful high human hybrid
    if improved in initial instant instruct is it judge language large last late latest learning left legacy
    light lite local long loop low machine main manual max me medium memory message method micro mid mini
    minimal mock mode model models multi my na naive nan nano native new next no non none normal not null of
    off ok old on one online only open opt or oracle ordinary original other ours output plain plan planner
    planning play plus policy post pre preview pro prod production prompt prompted prompting python quick
    random raw react real reason reasoning recovery red ref reference reflect rejected research response
    result results retry review reward right rubric rule rules run runner safe safety sample sampling
    scaffold screenshot script search second seed seek self server shell short shot simple simulated single
    slow small smart so solver stable standard step steps strict strong student study system task teacher
    team terminal test text the think thinking third thorough thought three tie tiny to tool tools top
    trained treatment tree trial true tuned turbo two ultra unknown up us use user value vanilla variant
    verbose verified verifier version vision we weak web with without worker worse worst
    written yes zero
"""
ORDINARY_WORDS = frozenset(_ORDINARY_WORDS.split())

# A word of a model's name -> what that model calls itself and its maker.
_FAMILIES = {
    "claude opus sonnet haiku anthropic": ("Claude", "Anthropic", "Opus", "Sonnet", "Haiku"),
    "gpt chatgpt o1 o3 o4 codex davinci openai": ("GPT", "ChatGPT", "OpenAI"),
    "gemini gemma bard": ("Gemini", "Google", "DeepMind"),
    "llama codellama": ("Llama", "Meta"),
    "mistral mixtral codestral devstral magistral pixtral": ("Mistral",),
    "qwen qwq": ("Qwen", "Alibaba", "Tongyi", "通义千问"),
    "deepseek": ("DeepSeek", "深度求索"),
    "grok": ("Grok", "xAI"),
    "kimi moonshot": ("Kimi", "Moonshot"),
    "glm chatglm": ("GLM", "ChatGLM", "Zhipu"),
    "tars doubao": ("Doubao", "ByteDance"),
    "phi": ("Microsoft",),
    "nemotron": ("NVIDIA",),
    "openhands opendevin": ("OpenHands", "OpenDevin", "CodeAct"),
}
_RELATED_NAMES = {word: names for words, names in _FAMILIES.items() for word in words.split()}
WELL_KNOWN_NAMES = (
    *dict.fromkeys(name for names in _FAMILIES.values() for name in names),
    *(
        "Gemma",
        "Bard",
        "Codex",
        "Copilot",
        "Cohere",
        "Command R",
        "Cline",
        "Devin",
        "Aider",
        "MiniMax",
        "Phi",
    ),
    *("Amazon", "Nova", "IBM", "Granite", "Baidu", "ERNIE", "Tencent", "Hunyuan", "Perplexity", "Nemotron"),
)
_WELL_KNOWN = {*_RELATED_NAMES, *(name.lower() for names in _FAMILIES.values() for name in names)}
# Names of models, makers and scaffolds that mean something else far more often.
_MODELS_WITH_OTHER_MEANINGS = "opus sonnet haiku phi nova titan granite scout maverick"
MODELS_WITH_OTHER_MEANINGS = frozenset(_MODELS_WITH_OTHER_MEANINGS.split())
_OTHERS_WITH_OTHER_MEANINGS = """
    alibaba amazon apple aws azure bedrock bytedance cursor github google ibm meta microsoft nvidia operator
    proxy swe vertex
"""
_EVERYDAY_NAMES = MODELS_WITH_OTHER_MEANINGS | frozenset(_OTHERS_WITH_OTHER_MEANINGS.split())
_COMMON_WORDS, _WORDS = 5000, 60_000

WORD = re.compile(r"[^\W_]+")
PIECE = re.compile(r"\d+|[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
_WITH_A_NOTE = re.compile(r"(\S+) \([^()]*\)")  # as in "command-r-plus (model-written)"
_SETTINGS = re.compile(
    r" \(\w+=.*\)$"
)  # as in "gpt-5 (reasoning_effort=high)", whose words give nothing away
_RELEASE_SUFFIX = re.compile(r"[-_@: ](?:20\d\d-?\d\d-?\d\d|\d{4}|latest)(?:-v\d+(?::\d+)?)?$")


class SortedNames(NamedTuple):
    masked: list[str]
    everyday: list[str]  # masked only where a text speaks of who wrote it
    ordinary: list[str]  # never masked


def sort_names(systems: Iterable[str], aliases: Iterable[str] = ()) -> SortedNames:
    """Sort systems' names, their parts and their makers into masked, everyday and ordinary words."""
    masked: dict[str, str] = {}
    everyday: dict[str, str] = {}
    ordinary: dict[str, str] = {}
    for name in filter(None, (_SETTINGS.sub("", name).strip() for name in (*systems, *aliases))):
        if _is_ordinary(name):
            ordinary.setdefault(name.lower(), name)
            continue
        for part in _identifying_words(name):
            if not _is_ordinary(part):
                (everyday if _is_everyday(part, name) else masked).setdefault(squash(part), part)
    everyday = {key: name for key, name in everyday.items() if key not in masked}
    return SortedNames(*(sorted(each.values(), key=str.lower) for each in (masked, everyday, ordinary)))


def may_belong_to_a_task(name: str, names: Sequence[str]) -> bool:
    """Whether a name is masked only as part of another, as `OpenAI` is for `gpt-4o`.

    A system's own name is not, nor is one that the researcher added, nor an unknown maker's, as in `acme/z9`.
    """
    key = squash(name)
    is_implied = any(
        key != squash(other) and key in map(squash, _identifying_words(other)) for other in names
    )
    is_whole = any(key in map(squash, other.split("/")) for other in names if "/" in other)
    return is_implied and name.isalpha() and (key in _WELL_KNOWN or not is_whole)


def lower(text: str) -> str:
    """Convert to lower case without changing the length, as İ would."""
    return text.replace("İ", "i").lower()


def squash(text: str) -> str:
    """Keep only the letters and digits, in lower case."""
    return "".join(filter(str.isalnum, lower(text)))


def _is_ordinary(name: str) -> bool:
    is_one_letter = len(squash(name)) == 1 and name.isascii()
    return is_one_letter or not any(map(str.isalpha, name)) or name.lower() in ORDINARY_WORDS


def _is_everyday(part: str, name: str) -> bool:
    word = part.lower()
    if word in _EVERYDAY_NAMES:
        return True
    if not word.isalpha() or word in _RELATED_NAMES or (rank := _ranks().get(word)) is None:
        return False
    # A rare word is a proper name if it is the whole name or has a version, as in `falcon-7b`.
    is_proper = word in name.lower().split("/") or re.search(rf"{word}[-_ ]?v?\d", name.lower())
    return rank < _COMMON_WORDS or not is_proper


@cache
def _ranks() -> dict[str, int]:
    """Map English words to their rank by frequency."""
    from spellchecker import SpellChecker  # only an import needs it

    counts = SpellChecker().word_frequency.dictionary
    return {
        word: rank for rank, word in enumerate(sorted(counts, key=counts.__getitem__, reverse=True)[:_WORDS])
    }


def _identifying_words(name: str) -> Iterator[str]:
    """Yield a name, its parts, and the names of its model's family and maker."""
    yield name
    if noted := _WITH_A_NOTE.fullmatch(name):
        yield from _identifying_words(noted[1])
    model = name.rsplit("/", 1)[-1]
    yield model
    yield _RELEASE_SUFFIX.sub("", model)
    for word in WORD.findall(name):
        pieces = PIECE.findall(word)
        for part in (word, *pieces):
            yield from _RELATED_NAMES.get(part.lower(), ())
        if word.lower() in _RELATED_NAMES or sum(map(str.isalpha, word)) >= 3:
            yield word
        yield from (piece for piece in pieces if len(piece) >= 4)
