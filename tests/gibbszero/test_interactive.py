import base64
import io
import re
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import envs
import gibbszero as gz
from envs.boards import picture as board_picture
from gibbszero.interactive.live import live_game

HEX = envs.Hex(3)


def shapes(markup, name):
    return list(ElementTree.fromstring(markup).iter("{http://www.w3.org/2000/svg}" + name))


def texts(markup):
    return [element.text for element in shapes(markup, "text")]


def images(html):
    return [base64.b64decode(data).decode() for data in re.findall(r"base64,([^\"]+)", html)]


@pytest.mark.parametrize("spec", ["hex:size=3", "go:size=3", "othello", "renju:size=7"])
def test_a_picture_has_each_stone_in_its_place(spec):
    env = envs.from_spec(spec)
    circles = shapes(env.render(env.setup([1], [env.size, env.size + 2]))._repr_svg_(), "circle")
    places = [(float(circle.get("cx")), float(circle.get("cy"))) for circle in circles]
    assert np.allclose(places, [board_picture.centre(env, *at) for at in ((0, 1), (1, 0), (1, 2))], atol=0.1)
    assert circles[0].get("fill") < circles[1].get("fill") == circles[2].get("fill")


def test_renju_crosses_out_its_forbidden_points():
    env = envs.Renju(7)
    plain, banned = (env.render(env.setup(black.split())).svg for black in ("c4", "c4 e4 d3 d5"))
    assert len(shapes(banned, "path")) == len(shapes(plain, "path")) + 1


def test_overlays_show_in_text_and_pictures_and_marks_stay_text():
    env, nan = envs.Hex(3, swap=True), np.nan
    state = env.play("a1")
    cases = {
        "policy": ([0, 0.6, *[0] * 7, 0.4], "60", "swap: 40"),
        "visits": ([0, 31, *[0] * 7, 7], "31", "swap: 7"),
        "values": ([nan, 0.5, *[nan] * 7, -1], "+.50", "swap: -1.00"),
        "chances": ([nan, 0.75, *[nan] * 7, 0], "75", "swap: 0"),
        "exact": ([nan, 1, *[nan] * 7, -1], "W", "swap: L"),
    }
    for name, (numbers, *expected) in cases.items():
        drawing = env.render(state, **{name: numbers})
        assert all(text in drawing and text in texts(drawing.svg) for text in expected)
    assert "<b>&\ufffd" in texts(env.render(state, {1: "<b>&\0"}).svg)
    with pytest.raises(envs.GameError, match="each of the 10 actions"):
        env.render(state, policy=[1])


def test_the_card_table_hides_what_its_viewer_cannot_see():
    env = envs.make("cards")
    state = env.setup("colossus", "hush")
    assert "Colossus (6)" in texts(env.render(state).svg) and "Hush" not in env.render(state).svg
    assert (
        "Hush (2)" in texts(env.render_for(1, state).svg) and "Colossus" not in env.render_for(1, state).svg
    )


def test_the_viewer_has_a_frame_for_each_position(tmp_path):
    viewer = gz.view_game(gz.GameRecord(HEX, (4, 0), "<script>"), "perfect", "exact")
    viewer.save(tmp_path / "game.html")
    page = (tmp_path / "game.html").read_text()
    assert [texts(frame).count("W") for frame in images(page)][:2] == [5, 0] and len(images(page)) == 3
    assert "<script>" not in page and "2. White: a1" in page
    assert "Black wins" in repr(gz.watch("perfect", "random", HEX))


@pytest.mark.slow
def test_top_lines_are_the_searchs_own():
    agent, state = gz.load_agent("rollout:simulations=300", HEX), HEX.play("a1 c1 a2 c2")
    drawing = gz.top_lines(agent, state, moves=9, depth=3)
    tops = re.findall(r"^B (\w+): (\d+) visits, (\d+)%", drawing, re.MULTILINE)
    assert tops[0][::2] == ("a3", "100") and sum(int(visits) for _, visits, _ in tops) == 300
    assert "\n  W " in drawing and "a3" in texts(drawing.svg)
    assert "B a3" in gz.top_lines(gz.load_agent("ismcts", HEX), state, moves=1)
    with pytest.raises(gz.UsageError, match="grows no tree"):
        gz.top_lines(gz.load_agent("random", HEX), state)


def test_terminal_play_asks_again_and_can_hint_undo_save_and_go_on(command, monkeypatch, tmp_path):
    saved = tmp_path / "my game.sgf"
    script = (
        f"undo\nz9\nb2 b3\n\nhint\nA1\na1\nundo\nb2\nsave {tmp_path}\nsave {saved}\nsave {saved}\nquit\nb3\n"
    )
    monkeypatch.setattr(sys, "stdin", io.StringIO(script))
    status, output, _ = command("play", "perfect", "--game", "hex:size=3", "--save", saved)
    for said in (
        "no move of yours",
        "'z9' is not a move",
        "one move at a time",
        "Hint: c1",
        "occupied",
        "exists",
    ):
        assert said in output
    assert status == 0 and output.count("Saved as") == 2
    record = gz.read_record(saved)
    assert (record.move_names()[0], len(record.moves), record.black) == ("b2", 2, "you")

    assert (
        command("play", "perfect", "perfect", "--from", saved, "--delay", 0, "--save", tmp_path / "end.txt")[
            0
        ]
        == 0
    )
    finished = gz.read_record(tmp_path / "end.txt")
    assert (finished.moves[:2], finished.result) == (record.moves, "B+")


def test_a_person_never_sees_the_opponents_cards(tmp_path):
    with live_game(None, "random", "cards", seed=5) as game:
        said = []
        while not game.over:
            game.play("end")
            said += game.replies()
            assert "(" not in game.drawing().split("Black: health")[0]
        gz.write_record(game.record(), tmp_path / "game.txt")
        assert gz.read_record(tmp_path / "game.txt") == game.record()
    assert "White: a secret" in said and not re.search("Pitfall|Snare|Hush", " ".join(said))


def test_clicking_plays_hints_and_undoes():
    board = gz.play("perfect", HEX, colour="white")
    assert board.record().move_names() == ["c1"]
    board.buttons["c1"].click()
    assert "occupied" in board.message.value
    board.buttons["b2"].click()
    assert len(shapes(images(board.picture.value)[0], "circle")) == 3 + 1  # The last move has a dot.
    board.buttons["Hint"].click()
    assert "Hint: " in board.message.value and len(board.record().moves) == 3
    board.buttons["Undo"].click()
    assert board.record().move_names() == ["c1"]
