"""Resigning in self-play, on a Go board where Black seems lost from the fourth move on."""

import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from playing import same

import envs
import gibbszero as gz
from agents import AlphaZero, Head, start_run
from agents.learning.flops import FlopRates
from agents.learning.generation import self_play
from agents.learning.resigning import plays_out
from agents.search import fold_in
from gibbszero.assembly import build_learner
from gibbszero.training.metrics import NOTHING_YET, finished_games, play_metrics

GO, LANES = envs.make("go", size=3), 8
MOVERS_POINTS = np.array([1, 1, -1, 1, -1, -1, -1, -1, -1])


class Owners(nn.Module):
    """Never passes by choice, and is sure that the mover gets `MOVERS_POINTS`."""

    @nn.compact
    def __call__(self, views, training):
        zeros = jnp.zeros(len(views)) * self.param("unused", nn.initializers.zeros, ())
        logits = zeros[:, None] - 30 * (jnp.arange(10) == 9)
        return logits, zeros, {"ownership": zeros[:, None] + 30 * MOVERS_POINTS}


class Gloomy(AlphaZero):
    def move(self, params, games, keys):
        after, position = super().move(params, games, keys)
        late = games.moves >= 3
        return after, position._replace(value=jnp.where(late, -0.75, 0), blunder=games.moves == 4)


def learner(kind=Gloomy, **self_play):
    settings = {"games": LANES, "moves": GO.max_steps, "random_opening": 0, "resign": True} | self_play
    config = gz.Config(game=GO).replace({"search.simulations": 2, "self_play": settings})
    return kind(**vars(build_learner(config)) | {"network": Owners()})


def play(**settings):
    playing, key = learner(**settings), jax.random.key(0)
    state = start_run(playing, key)
    (_, window, labels), tally = jax.device_get(self_play(playing, state.params, state.experience, key))
    return *jax.tree.map(lambda x: x[:, -GO.max_steps :], (window, labels)), tally


def test_the_loser_resigns_on_its_own_turn_except_in_lanes_that_play_out():
    window, labels, tally = play(resign_threshold=0.7)
    whole = play(resign_threshold=0.8)[0]
    for lane in range(LANES):
        if lane in (0, 4):
            assert same(*(jax.tree.map(lambda x, lane=lane: x[lane], each) for each in (window, whole)))
            continue
        assert window.ended[lane, :5].tolist() == [False] * 4 + [True] and window.legal[lane, 5].all()
        assert labels.usable[lane, :5].all() and not window.blunder[lane, 4]
        assert labels.value[lane, :5].tolist() == [-0.75, 0.75, -0.75, 0.75, -0.75]
        assert window.ownership[lane, 4].tolist() == MOVERS_POINTS.tolist()
        assert tally.length[lane] == 5 * tally.games[lane] > 0 == tally.black_wins[lane]


def test_only_whole_games_are_saved():
    games = finished_games(GO, play(resign_threshold=0.7)[2], LANES)
    assert len(games) == 2
    for game in games:
        end = GO.play([GO.parse_move(move) for move in game["moves"]])
        assert GO.is_terminal(end) and GO.rewards(end)[0] == game["result"]


@pytest.mark.ci
def test_a_threshold_that_is_never_passed_changes_nothing():
    *played, tally = play(resign_threshold=0.8)
    assert not tally.would_resign.any()
    assert same((*played, tally._replace(would_resign=None, would_resign_wrongly=None)), play(resign=False))


@pytest.mark.parametrize(("share", "count"), [(0, 0), (0.001, 1), (0.1, 26), (0.25, 64), (1, 256)])
def test_the_lanes_that_play_out_are_their_share_of_every_part(share, count):
    lanes = np.asarray(plays_out(jnp.arange(256), share))
    assert lanes.sum() == count and np.ptp(lanes.reshape(8, 32).sum(1)) <= 1


@pytest.mark.ci
def test_nobody_resigns_if_a_head_needs_the_last_state():
    class Last(Gloomy):
        def heads(self):
            return {"last": Head(lambda batch: batch.finals["last"], jnp.subtract, final=GO.current_player)}

    window, *_ = play(kind=Last, resign_threshold=0.7)
    assert window.ended.any() and set(window.result[window.ended].tolist()) <= {-1, 0, 1}


class Moody(AlphaZero):
    def move(self, params, games, keys):
        after, position = super().move(params, games, keys)
        return after, position._replace(value=2 * jax.vmap(jax.random.uniform)(fold_in(keys, 99)) - 1)


@pytest.mark.ci
def test_the_share_of_wrong_resignations_is_that_of_the_games_that_were_played_out():
    moves, key = 5, jax.random.key(0)
    playing = learner(Moody, moves=moves, resign_threshold=0.7, played_out_share=0.5)
    params, _, experience = start_run(playing, key)
    first_to_give_up, shares = {}, []  # By lane, in the game that is going on.
    for generation in range(1, 31):
        experience, tally = self_play(playing, params, experience, key, generation)
        window, wrong = jax.device_get(experience.window), []
        for lane, slot in itertools.product(range(0, LANES, 2), range(-moves, 0)):
            side = 1 if window.player[lane, slot] == 0 else -1
            if not window.ended[lane, slot]:
                if side * window.value[lane, slot] < -0.7:
                    first_to_give_up.setdefault(lane, side)
            elif lane in first_to_give_up:
                wrong.append(first_to_give_up.pop(lane) * window.result[lane, slot] >= 0)
        shares.append(np.mean(wrong) if wrong else None)
        row = play_metrics(NOTHING_YET, jax.device_get(tally), 1, FlopRates(0, 0), 1, 1)
        assert row["wrong_resignation_share"] == shares[-1]
    assert {None, 0, 1} <= set(shares)
