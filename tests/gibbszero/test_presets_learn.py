"""The CPU presets learn what is known to be right. They run for set generations, so speed plays no part."""

import json

import jax
import numpy as np
import pytest
from playing import stack

import gibbszero as gz

pytestmark = pytest.mark.slow


def test_hex5_answers_hard_positions(outside_data, tmp_path):
    run = gz.train(gz.preset("hex5"), tmp_path)
    rows = [json.loads(line) for line in (outside_data / "hex/hard5.jsonl").read_text().splitlines()]
    states = stack([run.config.game.play(row["moves"]) for row in rows])
    for simulations, share in ((0, 0.92), (64, 0.98)):
        actions = gz.load_agent(tmp_path, simulations=simulations).act(jax.random.key(0), states)
        assert (
            np.mean([action in row["win"] for action, row in zip(actions.tolist(), rows, strict=True)])
            >= share
        )


@pytest.mark.parametrize("seed", range(3))
def test_go5_opens_at_the_centre(tmp_path, seed):
    assert gz.train(gz.preset("go5", {"seed": seed}), tmp_path).metrics.opening_move.iloc[-1] == "C3"
