import dataclasses
import json
import re
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from playing import RandomGames

import envs
import gibbszero as gz
from agents.agent import Agent, unsearched
from gibbszero.interactive import analysis
from gibbszero.records.game import Setup


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def again(record, folder, suffix):
    gz.write_record(record, folder / f"again{suffix}", overwrite=True)
    return gz.read_record(folder / f"again{suffix}")


def end(record):
    return record.states()[-1]


def test_published_go_games_load_to_their_margins_and_survive(outside_data, tmp_path):
    for row in rows(outside_data / "go/sgf_index.jsonl"):
        record = gz.read_record(outside_data / "go" / row["file"])
        assert (len(record.moves), record.result, record.env.komi) == (
            row["moves"],
            row["result"],
            row["komi"],
        )
        assert record.env.score(end(record))[0] == row["tromp_taylor_black_margin"]
        assert again(record, tmp_path, ".sgf") == record


@pytest.mark.slow
def test_published_lines_and_transcripts_load_and_survive(outside_data, tmp_path):
    path = outside_data / "go/lines.jsonl"
    for row, record in zip(rows(path), gz.read_records(path), strict=True):
        assert record.env.score(end(record))[0] == row["tromp_taylor_black_margin_at_end"]
        assert again(record, tmp_path, ".sgf") == record
    path = outside_data / "othello/games.jsonl"
    for row, record in zip(rows(path), gz.read_records(path), strict=True):
        assert record.env.score(end(record))[0] == row["recorded_black"] - row["recorded_white"]
        assert again(record, tmp_path, ".txt") == record == again(record, tmp_path, ".sgf")
        assert (tmp_path / "again.txt").read_text().strip() == row["moves"].replace("pass", "").replace(
            " ", ""
        )


def test_published_hex_games_load_in_every_dialect_and_survive(outside_data, tmp_path):
    for row in rows(outside_data / "hex/sgf_index.jsonl"):
        record = gz.read_record(outside_data / "hex" / row["file"])
        assert record.env.rewards(end(record))[0] == {"B": 1, "W": -1, None: 0}[row["connected_colour"]]
        assert ("changed sides" in record.comment) == bool(row["swap_token"]) and not record.env.swap
        assert again(record, tmp_path, ".sgf") == record
    swapped, plain = gz.read_records(outside_data / "hex/littlegolem.txt")
    assert (swapped.move_names()[:3], swapped.result) == (["m6", "swap", "k10"], "W+R")
    assert (plain.env, plain.move_names()[:2], plain.result) == (envs.Hex(13), ["m6", "g7"], "B+R")
    assert all(again(record, tmp_path, ".sgf") == record for record in (swapped, plain))


@pytest.mark.parametrize(
    "spec", ["hex:size=3,swap=true", "go:size=3", "othello", "renju:size=7,rule=standard"]
)
def test_a_game_survives_both_formats_and_names_stay_text(spec, tmp_path):
    env = envs.from_spec(spec)
    games = RandomGames(env, 24)
    game = int((games.actions * ~games.over == env.size**2).any(1).argmax())  # One with a pass or swap.
    moves = tuple(games.actions[game, : games.lengths[game]].tolist())
    record = gz.GameRecord(env, moves, "a];B[aa]\\ é", "# game: hex", "B+R", "two\nlines a1")
    assert again(record, tmp_path, ".sgf") == record == again(record, tmp_path, ".txt")


def test_handicap_stones_survive_sgf_and_are_not_lost_in_a_list(tmp_path):
    record = gz.parse_record("(;GM[1]SZ[3]HA[2]AB[aa:ab];W[cc](;B[tt])(;B[bb]))")
    assert (record.setup, record.move_names()) == (Setup((0, 3), (), 1), ["C1", "pass"])
    assert again(record, tmp_path, ".sgf") == record
    with pytest.raises(gz.UsageError, match="save it as SGF"):
        gz.write_record(record, tmp_path / "game.txt")
    with pytest.raises(gz.UsageError, match="exists already"):
        gz.write_record(record, tmp_path / "again.sgf")


def test_chinese_rules_pay_white_for_handicap_stones(tmp_path):
    record = gz.parse_record("(;SZ[3]RU[Chinese]KM[0.5]HA[2]AB[aa][bb];W[];B[])")
    assert record.env.score(end(record))[0] == 9 - 2 - 0.5 and again(record, tmp_path, ".sgf") == record
    assert all(part in (tmp_path / "again.sgf").read_text() for part in ("KM[0.5]", "HA[2]"))
    for root in ("RU[NZ]HA[2]", "RU[Chinese]"):
        assert gz.parse_record(f"(;SZ[3]{root}KM[0.5]AB[aa][bb])").env.komi == 0.5


SGF = "(;GM[11]SZ[3]PB[12]\n;B[a1]\n;W[swap-pieces]\n;B[b2])\n"


@pytest.mark.parametrize(
    "text", [SGF, "# black: 12\n1. f5 d6\n2. c3, d3\n", "# game: renju:size=7\nd4e5 c3\n"]
)
def test_a_record_reads_however_it_was_saved(text, tmp_path):
    saved = [
        text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        ("\n  " + text).replace("\n", "\r").encode("utf-16"),
        text.upper().encode(),
        text.lower().encode(),
    ]
    for data in saved:
        (tmp_path / "game").write_bytes(data)
        assert gz.read_record(tmp_path / "game") == gz.parse_record(text)
    assert len(gz.parse_record(text).moves) in (3, 4)


def test_a_stored_runs_joined_games_are_read(tmp_path):
    run = Path(__file__).parent / "saved_runs/format-1/npz"
    games = [game["moves"] for game in gz.load_run(run).games(1)]
    records = gz.read_records(run / "games.jsonl")
    assert [(record.env, record.move_names()) for record in records] == [(envs.Hex(3), g) for g in games]

    shutil.copy(run / "config.toml", tmp_path)
    line = (run / "games.jsonl").read_text()
    (tmp_path / "games.jsonl").write_text(line + " " * 2**22 + line + line[:40])  # Long, and then killed.
    assert gz.read_records(tmp_path / "games.jsonl") == 2 * records
    (tmp_path / "games.jsonl").write_text('{"generation": 1, "games": []}')
    with pytest.raises(gz.UsageError, match="holds no games"):
        gz.read_record(tmp_path / "games.jsonl")


def test_an_old_encoding_is_no_obstacle(tmp_path):
    (tmp_path / "game").write_bytes(SGF.replace("12", "Zoë").encode("latin-1"))
    assert gz.read_record(tmp_path / "game").black == "Zoë"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("(;SZ[3];B[ab];W[cc];B[ba];W[aa])", "move 4, A3, is illegal: it is suicide"),
        ("(;SZ[3];B[ab];B[cc])", "move 2, C1, is illegal: it is White's turn"),
        ("(;SZ[3];B[dd])", "move 1: 'dd' is not a move"),
        ("(;SZ[3:4])", "not square"),
        ("(;SZ[25])", "from 2 to 19"),
        ("(;GM[3])", "none of our games"),
        ("(;SZ[3];B[aa];AW[bb])", "mid-game"),
        ("(;SZ[3];B[aa]", "not valid SGF"),
        ("(;" + "[" * 100_000, "not valid SGF"),
        ("f5 a1", "move 2, a1, is illegal: it turns no disc"),
        (
            "# game: renju:size=7\nc4 a1 e4 a7 d3 g1 d5 g7 d4",
            "move 9, d4, is illegal: Black may not make a double three",
        ),
        ("# game: cards\nend", "needs its deal"),
        ("# game: unheard_of:Nim\n0", "cannot have a module imported"),
        ("a1 " * 10_000, "the limit is 9,999"),
        (" " * 2**23, "the limit is 4 MiB"),
        ('{"moves": [[1, [2]]]}', "is not an action"),
        ("\n", "no moves"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_record_is_refused_with_the_cause(text, cause):
    with pytest.raises(gz.UsageError, match=re.escape(cause)):
        gz.parse_record(text)


@pytest.mark.ci
def test_analysis_by_perfect_play_finds_the_losing_moves(command, tmp_path):
    (tmp_path / "game.sgf").write_text("(;GM[11]SZ[3];B[a1];W[b1];B[b2];W[c3];B[a2];W[a3];B[b3])")
    env, moves = envs.Hex(3), ["a1", "b1", "b2", "c3", "a2", "a3", "b3"]
    truth = [np.nanmax(gz.solver_for(env).solve(env.play(moves[:n])).values) * (-1) ** n for n in range(7)]
    status, output, _ = command(
        "analyze", tmp_path / "game.sgf", "perfect", "--json", "--figure", tmp_path / "a.svg"
    )
    found = json.loads(output)
    assert [2 * row["before"] - 1 for row in found["moves"]] == truth and found["moves"][-1]["after"] == 1
    assert [(row["move"], row["loss"]) for row in found["worst"]] == [("a1", 1), ("b1", 1)]
    assert status == 0 and (tmp_path / "a.svg").stat().st_size
    assert "1 Black a1   lost 100 points" in command("analyze", tmp_path / "game.sgf", "perfect")[1]


class Hasty(Agent):
    """Takes the first legal move, and believes that whoever is to move wins."""

    def decide(self, keys, states, moves):
        legal = jax.vmap(self.env.legal_action_mask)(states)
        return unsearched(legal.argmax(1), 1.0 * legal, np.full(len(keys), 0.5, np.float32))


class ToolessHex(envs.Hex):
    """It gets the general solver."""


@pytest.mark.ci
@pytest.mark.parametrize("env", [envs.Hex(3), ToolessHex(3)], ids=["own", "general"])
def test_only_moves_that_change_the_result_are_mistakes(env):
    """The agent too would play both of the mistakes, and blames every later move."""
    record = gz.GameRecord(env).played((None, move) for move in ["a1", "b1", "b2", "c3", "a2", "a3", "b3"])
    table = gz.analyze(record, Hasty(env=env))
    assert table.loss.tolist() == [1, 1, 0, 0, 0, 0, 0] and table.solved.all()
    assert table.best[:2].tolist() == ["c1", "b2"]


@pytest.mark.ci
def test_beyond_the_solver_the_agent_judges(monkeypatch):
    monkeypatch.setattr(analysis, "_SHARE_OF_LIMIT", 10**6)
    env, moves = envs.Hex(5), "c1 a1 c2 a2 c3 a3 c4 e5 c5"
    table = gz.analyze(gz.parse_record(moves, env), Hasty(env=env))
    assert not table.solved[0] and table.loss[0] == 0.5 and table.solved[8] and not table.loss[6:].any()


@pytest.mark.ci
def test_analysis_takes_other_rules_and_names_a_wrong_board(trained, command, tmp_path):
    table = gz.analyze(gz.parse_record(SGF), trained.path)
    assert table.move.tolist() == ["a1", "swap", "b2"] and table.after.between(0, 1).all()
    assert table.loss[:2].tolist() == [0, 1]  # Every first move loses, but not if a1 is swapped.
    assert gz.read_record(trained.games_file(4)).env == envs.Hex(3)
    assert gz.parse_record("f5d6c3", envs.Go(7)).env == envs.Othello()
    with pytest.raises(gz.UsageError, match=r"record is of go.* the agent plays hex"):
        gz.analyze(gz.parse_record("(;SZ[3])"), trained.path)
    gz.write_record(
        dataclasses.replace(gz.parse_record(SGF), env=envs.Hex(6), moves=(0,)), tmp_path / "big.sgf"
    )
    status, _, errors = command("analyze", tmp_path / "big.sgf", trained.path)
    assert status == 2 and "board is 6x6, and the agent plays only 3x3" in errors
