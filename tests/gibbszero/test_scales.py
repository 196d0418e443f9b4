"""What is shown as a chance is one."""

import io
import json
import sys

import numpy as np
import pytest
import tiny
import toys

import envs
import gibbszero as gz
from agents.learning.alphazero import AlphaZero
from gibbszero.interactive.scales import scale_of
from gibbszero.players.loading import trained_agent

RATINGS = {"learner": "search_free", "network.name": "ratings"}


class Reshaped(AlphaZero):
    """It might learn anything."""


@pytest.mark.parametrize(
    ("changes", "scale"),
    [
        ({}, "chance"),
        ({"training.discount": 0.9}, "value"),
        ({"schedules.training.discount": [[0, 0.9], [2, 1]]}, "value"),
        ({"search_free.length_penalty": 0.1}, "chance"),
        (RATINGS | {"search_free.length_penalty": 0.1}, "value"),
        (RATINGS | {"training.discount": 0.9}, "chance"),
        ({"init_from": "hex5", "training.window": 4, "generations": 4}, "value"),
        ({"init_from": "hex5", "training.window": 4, "generations": 5}, "chance"),
        ({"game": "toys:Ends"}, "value"),
        ({"learner": f"{__name__}:Reshaped"}, "value"),
    ],
)
def test_only_a_network_that_learnt_wins_and_losses_gives_chances(changes, scale):
    assert scale_of(trained_agent(tiny.CONFIG.replace(changes), {})).name == scale


def test_a_loaded_agent_keeps_its_scale_and_a_heuristic_gives_no_chance():
    scales = [scale_of(gz.load_agent(name)).name for name in ("hex7:temperature=1", "hex5", "minimax")]
    assert scales == ["chance", "value", "value"]


@pytest.mark.ci
def test_a_discounted_model_shows_its_values_as_values(command, monkeypatch, tmp_path):
    agent = gz.load_agent("hex5:simulations=2")
    record = gz.parse_record("c3", agent.env)  # The centre wins.
    state = record.states()[0]
    value = float(agent.analyze(state).value)
    assert 0.2 < value < 0.7

    for drawing in (gz.show(agent, state, "values").drawings[0], gz.top_lines(agent, state)):
        assert "value" in drawing and "value" in drawing.svg
        assert "%" not in drawing and "chance" not in drawing.svg
    monkeypatch.setattr(sys, "stdin", io.StringIO("hint\n"))
    assert f"your value at {value:+.2f}." in command("play", "hex5:simulations=2")[1]

    monkeypatch.setattr("gibbszero.interactive.analysis._quick_solver", lambda env: None)
    gz.write_record(record, tmp_path / "game.sgf")
    words = "analyze", tmp_path / "game.sgf", "hex5:simulations=2"
    (row,) = json.loads(command(*words, "--json")[1])["moves"]
    assert row["scale"] == "value" and row["before"] == pytest.approx(value, abs=1e-3)
    output = command(*words)[1]
    assert "Black's value" in output and f"{row['after']:+.2f}" in output and "%" not in output
    assert gz.draw_win_rate(gz.analyze(record, agent)).axes[0].get_ylabel() == "Black's value"


@pytest.mark.ci
def test_a_share_of_the_pot_is_no_chance():
    """Of 7 and 3, whoever takes the 7 leads by 4 of 10."""

    class Two(toys.Ends):
        row, max_steps = (7, 3), 2

    table = gz.analyze(gz.GameRecord(Two(), (1, 0)), gz.load_agent("perfect", Two()))
    assert set(table.scale) == {"value"}
    assert np.allclose([table.before[0], table.after[0], table.loss[0]], [0.4, -0.4, 0.8])


@pytest.mark.ci
def test_a_proved_win_is_a_certainty():
    env = envs.Hex(3)
    drawing = gz.show(gz.load_agent("perfect", env), env.play([]), "values").drawings[0]
    assert "chance to win" in drawing and drawing.count("100") == 5
