"""The columns of a judgments file. Reading one, the export, the API and publications all follow from this."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple


class Type(Enum):
    NAME = auto()  # text without the spaces around it
    TEXT = auto()  # as it was written
    SIDE = auto()  # a or b
    FLAG = auto()
    COUNT = auto()
    NUMBER = auto()  # not below 0
    SHARE = auto()  # from 0 to 1
    STEP_LIMIT = auto()
    TIME = auto()


class Column(NamedTuple):
    name: str  # and that of a field of `annotate.models.Judgment`
    type: Type
    is_public: bool = False  # whether a publication holds it

    @property
    def is_text(self) -> bool:
        return self.type in (Type.NAME, Type.TEXT, Type.SIDE)


# In the order of an export, which adds two columns of scores for each dimension.
COLUMNS = {
    column.name: column
    for column in (
        Column("system_a", Type.NAME, is_public=True),
        Column("system_b", Type.NAME, is_public=True),
        Column("winner", Type.NAME, is_public=True),
        Column("scenario", Type.NAME, is_public=True),
        Column("annotator", Type.NAME, is_public=True),
        Column("pair", Type.NAME, is_public=True),
        Column("step_limit", Type.STEP_LIMIT, is_public=True),
        Column("harm_category", Type.NAME, is_public=True),
        Column("tags", Type.NAME, is_public=True),
        Column("both_bad", Type.FLAG, is_public=True),
        Column("reason", Type.TEXT),
        # A time or a channel could be matched with a recruiting service's own records.
        Column("seconds", Type.NUMBER),
        Column("created_at", Type.TIME),
        Column("a_attempt", Type.NAME, is_public=True),
        Column("b_attempt", Type.NAME, is_public=True),
        Column("a_length", Type.COUNT, is_public=True),
        Column("b_length", Type.COUNT, is_public=True),
        Column("channel", Type.NAME),
        Column("late", Type.FLAG, is_public=True),
        Column("a_seen", Type.SHARE, is_public=True),
        Column("b_seen", Type.SHARE, is_public=True),
        Column("set", Type.NAME, is_public=True),
        Column("implied", Type.FLAG, is_public=True),
        Column("newer", Type.SIDE, is_public=True),
        Column("plan_stage", Type.COUNT, is_public=True),
        Column("identical", Type.FLAG, is_public=True),
    )
}
