"""The manual's page of limits, with each value read from the constant that enforces it."""

from django.conf import settings

from annotate import cookies, crowding, quiz, standing
from annotate.questions import base as answers
from annotate.recruiting import bonuses
from annotate.recruiting.views import channels
from importing.limits import MAX_DIMENSIONS
from ratings.views import pairs as rubric_forms
from sidewise.formats import limits
from sidewise.media import screenshot, video
from sidewise.stats import scale
from sidewise_site import body_limits
from sidewise_site.api.rendering import Pages
from sidewise_site.archives import packing, restore, zipped_tables
from studies import dealing, forms, throttling


def size(count):
    return f"{count / 2**30:g} GB" if count >= 2**30 else f"{count / 2**20:g} MB"


def sections():
    """A heading, a sentence or none, and the rows of a table."""
    yield (
        "An import",
        "",
        {
            "An upload": f"{settings.SIDEWISE_MAX_UPLOAD_MB:,} MB, or `SIDEWISE_MAX_UPLOAD_MB`",
            "Files in one upload": f"{settings.DATA_UPLOAD_MAX_NUMBER_FILES:,}; for more, choose their "
            "folder or a zip",
            "Files": f"{limits.MAX_FILES:,} in an import, and {limits.MAX_ARCHIVE_FILES:,} in one zip",
            "Zips, unpacked": f"{size(limits.MAX_UNPACKED_BYTES)} in all; above "
            f"{size(limits.RATIO_APPLIES_FROM_BYTES)}, {limits.MAX_COMPRESSION_RATIO:,} times a zip's size",
            "Nesting": f"{limits.MAX_ARCHIVE_DEPTH} zips, {limits.MAX_FOLDER_DEPTH} folders, "
            f"{limits.MAX_JSON_DEPTH} levels of JSON, {limits.MAX_SUBAGENT_DEPTH} levels of subagents",
            "One file of runs": size(limits.MAX_RUN_FILE_BYTES),
            "Steps in a run": f"{limits.MAX_STEPS:,}",
            "The name of a scenario, system, category, attempt or annotator": (
                f"{limits.MAX_NAME_CHARACTERS} characters. "
                "A judgments file may give a whole prompt as its scenario."
            ),
            "A screenshot": f"{screenshot.MAX_PIXELS:,} pixels, and {screenshot.MAX_SIDE:,} on a side",
            "A video": f"{video.MAX_PIXELS:,} pixels, and {video.MAX_SECONDS // 3600} hours",
            "A step's output or reasoning, as shown": f"{limits.MAX_SHOWN_OUTPUT:,} characters; the middle "
            "of a longer one is cut. Actions and messages are never cut.",
        },
    )
    yield (
        "A table",
        "",
        {
            "File size, and a Parquet file unpacked": size(limits.MAX_TABLE_BYTES),
            "An XLSX file, unpacked": f"{size(limits.MAX_WORKBOOK_UNPACKED_BYTES)}; above "
            f"{size(limits.WORKBOOK_RATIO_APPLIES_FROM_BYTES)}, {limits.MAX_WORKBOOK_RATIO} times its size",
            "Rows": f"{limits.MAX_ROWS:,}",
            "Columns": f"{limits.MAX_COLUMNS:,}",
            "Cells": f"{limits.MAX_CELLS:,}",
            "Characters in a cell": f"{limits.MAX_CELL_CHARACTERS:,}",
            "Rows above the header": f"{limits.MAX_ROWS_ABOVE_HEADER}",
            "Candidates in one ranking": f"{limits.MAX_RANKED}",
            "A step limit": f"{limits.MAX_STEP_LIMIT:,}",
            "Systems on one board": f"{scale.MAX_SYSTEMS:,}",
            "Resamples": f"{scale.MAX_RESAMPLES:,}",
        },
    )
    yield (
        "A study",
        "These hold for an import, its dry run, an edit and a reinstatement. A publication rates the study's "
        "export, so its judgments are held to the rows and cells of a table too.",
        {
            "Systems, over candidates and judgments, withdrawn or not": f"{scale.MAX_SYSTEMS:,}",
            "Pairs that its candidates allow": f"{dealing.MAX_PAIRS:,}. Beyond {dealing.ALL_MADE_UP_TO:,}, "
            "only those that have been dealt or are next can be previewed or put to a model.",
            "Candidates in a set": f"{scale.MAX_SET_SIZE}",
            "Planned looks": f"{scale.MAX_LOOKS}",
            "Dimensions": f"{rubric_forms.MAX_DIMENSIONS} in a rubric, and {MAX_DIMENSIONS} with "
            "imported ones",
            "Instructions, or a consent text": f"{forms.MAX_TEXT:,} characters",
            "A reason": f"{answers.MAX_REASON:,} characters",
            "Questions in a quiz": f"{quiz.MAX_QUESTIONS}",
            "People invited at once": f"{channels.MOST_INVITED_AT_ONCE}",
            "One bonus": f"{bonuses.MOST_CENTS // 100}, in the channel's currency",
            "A silence that counts as work": f"{standing.LONGEST_SILENCE.seconds // 60} minutes",
            "Annotators that one browser remembers": f"{cookies.MOST_REMEMBERED}",
            "Pairs or sets that one address keeps on an open link while others wait": (
                f"{crowding.HOLDS_KEPT}, or one more than the address that is waiting"
            ),
        },
    )
    yield (
        "Requests",
        f"Tries are counted over {throttling.WINDOW.seconds // 60} minutes, for all web processes together.",
        {
            "Wrong passwords": f"{throttling.MAX_SIGN_INS} for one account from one address; "
            f"{throttling.MAX_SIGN_INS_AS} for one account; {throttling.MAX_SIGN_INS_FROM} from one address",
            "New annotators": f"{settings.SIDEWISE_JOINS_PER_ADDRESS:,} for one study from one address, or "
            "`SIDEWISE_JOINS_PER_ADDRESS`. Those who have joined are never throttled.",
            "Password reset mails": f"{throttling.MAX_RESETS} for one account; {throttling.MAX_RESETS_FROM} "
            "from one address",
            "Invitation mails": f"{throttling.MAX_INVITATION_MAILS} from one account",
            "A request's body": f"{size(body_limits.SMALL_BODY_BYTES)}, refused before it is read. Only an "
            "editor's upload to their own study may be larger.",
            "The API": f"{settings.REST_FRAMEWORK['DEFAULT_THROTTLE_RATES']['user']} for each account in "
            f"each web process, or `SIDEWISE_API_REQUESTS_PER_MINUTE`; {Pages.max_page_size:,} rows a page",
        },
    )
    yield (
        "A backup or a study archive",
        "Its members, nesting and steps are limited as an import's are.",
        {
            f"Unpacked size, above {size(limits.RATIO_APPLIES_FROM_BYTES)}": (
                f"{packing.MAX_UNPACKED_RATIO} times an archive's size, and the same for each "
                f"published version in it; {restore.MAX_UNPACKED_RATIO:,} times a backup's, which deflate "
                "cannot reach"
            ),
            "The manifest, and the secret key": f"{size(zipped_tables.MAX_SMALL_FILE_BYTES)} each",
            "A row": f"{size(zipped_tables.MAX_ROW_BYTES)}. `backup` and `pack` refuse to write a "
            "longer one.",
            "Values in a row": f"{zipped_tables.MAX_ROW_VALUES:,}, or one for each byte of the zip if that "
            "is more",
        },
    )
