"""Every module that registers a job. Celery and the built-in runner import this one to find them."""

from annotate import leasing
from annotate.recruiting import bonuses, endings, prolific_study, prolific_submissions
from importing import batches, contents, uploads
from model_judges import comparing, judging, runs
from ratings import explanations, planning, results
from ratings.publishing import versions
from sidewise_site.archives import unpacking
from studies import media

MODULES = (
    media,
    *(leasing, bonuses, endings, prolific_study, prolific_submissions, batches, contents, uploads),
    *(comparing, judging, runs, explanations, planning, results, versions, unpacking),
)
