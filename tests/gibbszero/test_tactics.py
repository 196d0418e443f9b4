"""The suites of tactics, checked by a full-width search that shares no code with the rules."""

import json

import numpy as np
import pytest
from renju.check_forbid import get_foul_type

import envs
import gibbszero as gz
from agents.agent import unsearched
from gibbszero.evaluation.grading.grades import mark_suite
from gibbszero.evaluation.grading.suite import ATTACK, DEFENCE, PURPOSES, find_suite, load_suite

ENV = envs.make("renju", size=9)
STEPS = ((0, 1), (1, 0), (1, 1), (1, -1))


class Board:
    """Cells hold 0, 1 for Black or 2 for White."""

    def __init__(self, size, record):
        self.size, self.cells, self.mover = size, np.zeros(size * size, int), 1 + len(record) % 2
        self.cells[record[::2]], self.cells[record[1::2]] = 1, 2
        points = np.pad(np.arange(size * size).reshape(size, size), 5, constant_values=-1)
        rows = [
            [points[r + k * a, c + k * b] for k in range(-1, 6)]
            for r, c in np.argwhere(points >= 0)
            for a, b in STEPS
        ]
        self.windows = np.array([row for row in rows if row[5] >= 0])

    def fives(self, side):
        seen = np.append(self.cells, -1)[self.windows]
        inner = seen[:, 1:6]
        ready = ((inner == side).sum(1) == 4) & ((side == 2) | (seen[:, [0, 6]] != 1).all(1))
        return set(self.windows[:, 1:6][ready[:, None] & (inner == 0)].tolist())

    def moves(self, side, test):
        """The legal moves after which the test holds."""
        for point in np.flatnonzero(self.cells == 0).tolist():
            self.cells[point] = side
            holds = test()
            self.cells[point] = 0
            if holds and (
                side == 2
                or not get_foul_type(self.cells.reshape(self.size, -1).tolist(), *divmod(point, self.size))
            ):
                yield point

    def lost_in_two(self, side):
        """With `side` to move. A move cannot make a five for the opponent, so there must be one already."""
        if not self.fives(3 - side) or self.fives(side):
            return False
        return next(self.moves(side, lambda: not self.fives(3 - side)), None) is None

    def wins_in_three(self, side):
        return self.moves(side, lambda: self.lost_in_two(3 - side))

    def holds(self, side):
        return self.moves(
            side, lambda: not self.fives(3 - side) and next(self.wins_in_three(3 - side), None) is None
        )


@pytest.mark.parametrize(
    ("size", "every"),
    [(9, 400), pytest.param(9, 5, marks=pytest.mark.slow), pytest.param(15, 25, marks=pytest.mark.slow)],
)
@pytest.mark.parametrize("purpose", PURPOSES)
def test_shipped_suites_are_right(size, every, purpose):
    suite = find_suite(envs.Renju(size), purpose)
    assert set(suite.themes[::every]) == {*ATTACK, *DEFENCE}
    for record, scores, theme in list(zip(suite.records, suite.scores, suite.themes, strict=True))[::every]:
        board, right = Board(size, record), set(np.flatnonzero(scores == 1).tolist())
        mover, other = board.mover, 3 - board.mover
        assert board.fives(mover) == (right if theme == "win_in_one" else set())
        if theme in DEFENCE:
            assert right == set(board.holds(mover))
            assert board.fives(other) == right if theme == "block_four" else set(board.wins_in_three(other))
        elif theme != "win_in_one":
            assert right == set(board.wins_in_three(mover))
            doubles = right & set(board.moves(mover, lambda b=board: len(b.fives(b.mover)) > 1))
            assert bool(doubles) == (theme == "win_in_three") and (doubles or mover == 2)


def test_attack_and_defence_are_marked_apart():
    suite = find_suite(ENV, "tuning")
    attacking = np.isin(suite.themes, ATTACK)
    actions = np.where(
        attacking, np.nan_to_num(suite.scores).argmax(-1), np.nan_to_num(suite.scores).argmin(-1)
    )
    marks = mark_suite(suite, unsearched(actions, suite.scores, actions), suite.scores)
    assert marks == dict.fromkeys((*ATTACK, "attack"), 1) | dict.fromkeys((*DEFENCE, "defence"), 0)
    assert find_suite(envs.Renju(9, "freestyle"), "tuning") is None


def test_a_users_suite_of_tactics(tmp_path):
    rows = [
        {"game": "renju:size=9"},
        {"Moves": "E5 a1 e6 a2 e7 a3 e8", "Theme": "Block four", "Right": "E4 e9"},
    ]
    (path := tmp_path / "mine.jsonl").write_text("\ufeff" + "\r\n\r\n".join(map(json.dumps, rows)))
    load_suite(path).save(again := tmp_path / "again.jsonl")
    assert json.loads(again.read_text().splitlines()[1]) == {
        "moves": "e5 a1 e6 a2 e7 a3 e8",
        "theme": "block_four",
        "right": "e9 e4",
    }
    path.write_text(path.read_text().replace("Block four", "ladder"))
    with pytest.raises(gz.UsageError, match="theme must be one of"):
        load_suite(path)


@pytest.mark.slow
def test_a_suite_is_made_and_grades_every_generation(tmp_path, command):
    assert (
        command("suite", "--game", "renju:size=7,rule=standard", "--positions", 20, "--out", tmp_path)[0] == 0
    )
    small = {
        "game": "renju:size=7,rule=standard",
        "generations": 1,
        "self_play.games": 8,
        "training.updates": 2,
    }
    config = gz.preset("renju9", small | {"grading.suite": tmp_path / "renju7-tuning.jsonl"})
    metrics = gz.train(config, tmp_path / "run").metrics
    assert (
        metrics[["attack", "defence", "win_in_three"]].notna().all(axis=None)
        and metrics.forbidden_block.isna().all()
    )
