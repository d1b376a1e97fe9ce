import json

import sidewise
from ratings.models import Result, StoredBoard
from sidewise.lazy_json import json_pieces
from tests.stats.helpers import judgments


def test_a_stored_board_loads_and_prints_as_it_was_fitted():
    [board] = sidewise.rate(judgments("系统 y a", "y z tie", "z 系统 b"))
    stored = StoredBoard.of(board, Result(), 0)

    assert stored.load() == board and len(board.gaps) == 3
    assert stored.load(whole=False).summary == board.summary and not stored.load(whole=False).gaps
    lazy = {"boards": (stored.overview | stored.comparisons() for _ in range(2)), "none": iter(())}
    assert json.loads("".join(json_pieces(lazy, json.dumps))) == {"boards": [board.to_dict()] * 2, "none": []}
