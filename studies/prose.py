"""A researcher's own texts. People agree to these words, so they are shown as written and never masked."""

from __future__ import annotations

import re
from functools import lru_cache
from html import escape

from sidewise.display.markdown import render_markdown
from sidewise.display.masking import Masker
from studies.models import Study

CONSENT = """\
This is a research study of how people judge the work of AI agents. \
You must be 18 or older to take part.

We record your answers, your written reasons, how long you took and how much of the material you saw. If \
you came through a recruiting service, we also record the identifier that it gave us. To notice duplicates, \
we keep a scrambled form of your network address. Your answers may \
be published under a pseudonym, and used to train and test AI models. Please leave personal details out \
of your reasons.

Taking part is voluntary, and you may stop at any time. You may ask the researchers to erase your \
identity and your written words; votes that were already published under a pseudonym remain.
"""


@lru_cache(maxsize=512)
def as_html(markdown: str) -> str:
    """Render a researcher's Markdown for annotators."""
    return render_markdown(markdown, links=True) if markdown.strip() else ""


def as_inline_html(text: str) -> str:
    """Escape one line of a researcher's text, and format only the code between its backticks."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))


def naming_warning(study: Study, *texts: str) -> str:
    """Warn if a researcher's own text names one of the systems."""
    masker = Masker(study.masked_names)
    for text in texts:
        masker.mask(text)
    if not masker.counts:
        return ""
    return (
        f"This names {', '.join(sorted(masker.counts))}, which the study hides elsewhere. "
        "Annotators read it as you wrote it, so it may tell them what is being compared."
    )


def rubric_warning(study: Study) -> str:
    texts = (text for each in study.rubric.asked for field, text in each.items() if field != "key")
    return naming_warning(study, *texts)
