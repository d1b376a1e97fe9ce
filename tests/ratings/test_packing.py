import json

import pytest

from ratings.models import Leaderboard, Result
from sidewise.lazy_json import json_pieces


@pytest.mark.parametrize("count", [0, 1, 1000, 1001, 2500])
def test_a_stored_board_prints_as_it_was_fitted(count):
    gaps = [{"a": f"系统 {number}", "gap": number / 7} for number in range(count)]
    board = {"slice": {}, "gaps": gaps, "head_to_head": gaps[:3], "fingerprint": "f"}
    stored = Leaderboard.of(board, Result(), 0, "f")

    lazy = {"leaderboards": (stored.to_lazy_json() for _ in range(2))}
    pieces = list(json_pieces(lazy, json.dumps))

    assert json.loads("".join(pieces)) == {"leaderboards": [board, board]}
    assert max(piece.count('"gap"') for piece in pieces) == min(count, 1000)
    assert stored.to_dict() == board
