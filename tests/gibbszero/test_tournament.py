import json
import logging

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import agents
import envs
import gibbszero as gz
from agents import baselines
from gibbszero import files
from gibbszero.evaluation.arena.ledger import identity
from gibbszero.runs import edits

pytestmark = pytest.mark.ci

HEX = envs.Hex(3)
NAMES = ["random", "rollout:simulations=16", "perfect"]


class Lowest(agents.Agent):
    """Plays the lowest legal action."""

    def decide(self, keys, states, moves):
        legal = jax.vmap(self.env.legal_action_mask)(states)
        return agents.unsearched(legal.argmax(-1), legal / legal.sum(-1, keepdims=True), jnp.zeros(len(keys)))


class Keyed(Lowest, kw_only=True):
    key: jax.Array


class Quitter(gz.AgentPlayer):
    def genmove(self, ms_left=None):
        raise gz.Forfeit("it gave up")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    caplog.set_level(logging.INFO, "gibbszero")


def test_baselines_are_rated_from_the_games_that_are_kept(caplog):
    held = gz.tournament(NAMES, HEX, anchor="perfect")
    table = held.ratings.set_index("agent")
    assert table.loc["perfect", ["elo", "elo_low", "elo_high", "elo_black", "elo_white"]].eq(0).all()
    assert table.elo.is_monotonic_increasing and table.elo_high["random"] < -100 and held.advantage > 50
    assert held.difference("random", "perfect") == tuple(table.loc["random", ["elo", "elo_low", "elo_high"]])
    np.testing.assert_array_equal(held.scores + held.scores.T, np.where(np.eye(3), np.nan, 1))

    again = gz.tournament(NAMES[::-1], HEX)
    assert "0 played, 3 cached" in caplog.text
    games = again.match("random", "perfect")
    assert games.games == 64 and games.score == held.scores.loc[games.names]
    assert all(HEX.rewards(HEX.play(record.moves))[0] == record.result for record in games.records)
    np.testing.assert_allclose(
        again.ratings.set_index("agent").iloc[::-1, :-1], table.iloc[:, :-1], atol=1e-3
    )


def test_an_added_agent_plays_only_its_own_matches_and_other_settings_play_all(tmp_path, caplog):
    pool = {name: name for name in NAMES}
    for agents_, settings, counts in (
        (pool, {}, "3 played, 0 cached"),
        (pool | {"mine": Lowest(env=HEX)}, {}, "3 played, 3 cached"),
        (pool | {"renamed": Lowest(env=HEX), "twin": Lowest(env=HEX)}, {}, "0 played, 6 cached"),
        (pool, {"seed": 1}, "3 played, 0 cached"),
    ):
        caplog.clear()
        gz.tournament(agents_, HEX, out=tmp_path, **settings)
        assert counts in caplog.text
    with (tmp_path / "ratings/matches.jsonl").open("a") as file:
        file.write('{"players": ["cut sh')
    gz.tournament(NAMES, HEX, out=tmp_path, seed=2)
    assert len(list(map(json.loads, (tmp_path / "ratings/matches.jsonl").read_text().splitlines()))) == 12


def kept(folder):
    return (folder / "ratings/matches.jsonl").read_text().splitlines()


def test_a_folder_gets_the_games_that_were_kept_elsewhere_and_a_read_only_one_is_refused(tmp_path, read_only):
    gz.tournament(NAMES, HEX)
    for _ in range(2):
        gz.tournament(NAMES, HEX, out=tmp_path / "paper")
    (cache,) = (tmp_path / "cache/gibbszero/tournaments").iterdir()
    assert kept(tmp_path / "paper") == kept(cache) and len(kept(cache)) == 3
    read_only(tmp_path / "paper")
    with pytest.raises(gz.UsageError, match="may write to"):
        gz.tournament(NAMES, HEX, out=tmp_path / "paper")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("{", "\0"),
        ('"worth"', '"w"'),
        ('"score": ', '"score": 7'),
        ('"moves"', '"m"'),
        ("{", '{"match": 3, '),
    ],
)
def test_a_damaged_line_costs_only_its_match(old, new, tmp_path, caplog):
    whole = gz.tournament(NAMES, HEX, out=tmp_path).ratings
    first, *others = kept(tmp_path)
    (tmp_path / "ratings/matches.jsonl").write_text("\n".join([first.replace(old, new, 1), *others]))
    assert gz.tournament(NAMES, HEX, out=tmp_path).ratings.equals(whole)
    assert "Line 1 of" in caplog.text and "1 played, 2 cached" in caplog.text
    assert kept(tmp_path)[1:] == [*others, first]


def test_an_interrupted_tournament_keeps_its_matches_and_shuts_no_other_out(tmp_path, caplog):
    class Interrupting(gz.AgentPlayer):
        def genmove(self, ms_left=None):
            with files.locked(tmp_path / "ratings/.lock", "the tournament holds it"):
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gz.tournament([*NAMES, Interrupting(Lowest(env=HEX))], out=tmp_path)
    gz.tournament(NAMES, HEX, out=tmp_path)
    assert "1 played, 2 cached" in caplog.text


def test_the_seed_decides_a_players_games_too():
    def games(seed):
        pool = {"mine": gz.AgentPlayer(Lowest(env=HEX)), "random": "random"}
        return gz.tournament(pool, games=8, seed=seed).match("mine", "random").records

    assert games(0) == games(0) != games(1)


def test_an_odd_number_of_games_favours_neither_of_two_equals():
    held = gz.tournament(["perfect", "perfect:node_limit=100000"], HEX, games=7, openings="none")
    assert held.scores.iloc[0, 1] == 0.5 and held.ratings.elo[1] == pytest.approx(0, abs=1e-6)


def test_twins_are_named_and_agents_that_differ_in_anything_are_none():
    assert "a and b are the same agent" in str(gz.tournament({"a": "random", "b": "random"}, HEX))
    names = ["random", "random:temperature=1", "rollout", "rollout:exploration=2", "rollout:simulations=3"]
    games = ["hex:size=3", "hex:size=3,swap=true", "go:size=3,komi=1", "go:size=3,komi=2"]
    pool = [gz.load_agent(name, game) for name in names for game in games]
    pool += [Keyed(env=HEX, key=jax.random.key(seed)) for seed in (0, 1)]
    assert len(set(map(identity, pool))) == len(pool)


def test_an_edit_to_our_own_code_plays_the_matches_of_that_agent_again(caplog, monkeypatch):
    pool = ["random", "rollout:simulations=2", "perfect"]
    gz.tournament(pool, HEX, games=4)
    monkeypatch.setattr(
        baselines, "random_action", lambda env, key, state: env.legal_action_mask(state).argmax()
    )
    jax.clear_caches()  # As in a new process.
    edits._traced_once.cache_clear()
    try:
        gz.tournament(pool, HEX, games=4)
    finally:
        jax.clear_caches()
        edits._traced_once.cache_clear()
    assert "2 played, 1 cached" in caplog.text


def test_two_agents_have_an_elo_for_each_colour_and_without_the_advantage_that_of_their_match():
    held = gz.tournament(["random", "perfect"], HEX, advantage=False)
    played = held.match("random", "perfect")
    assert held.difference(*played.names).elo == pytest.approx(played.elo.elo, abs=1e-3)
    assert held.ratings.elo_black[1] > 0 and held.ratings.elo_white[1] > 0
    assert "first move" not in str(held)


def test_a_player_that_loses_every_game_gets_a_bound_and_is_never_taken_from_the_cache(caplog):
    pool = {"random": "random", "quitter": Quitter(Lowest(env=HEX))}
    for _ in range(2):
        held = gz.tournament(pool, games=8)
    assert held.ratings.elo_low[1] == -np.inf and held.ratings.elo_high[1] > held.ratings.elo[1]
    assert f"< {held.ratings.elo_high[1]:+.0f}" in str(held) and "8 forfeited by quitter" in caplog.text
    assert "1 played, 1 cached" in caplog.text


def test_agents_that_only_lost_to_a_third_get_no_number(caplog):
    pool = {"a": Quitter(Lowest(env=HEX)), "b": Quitter(Lowest(env=HEX)), "random": "random"}
    held = gz.tournament(pool, games=8, pairs=[("a", "random"), ("b", "random")])
    assert held.ratings.elo.isna().tolist() == [False, True, False] and "No rating for b" in caplog.text


@pytest.mark.parametrize(
    ("agents_", "options", "cause"),
    [
        (["hex5", "go7"], {"env": None}, "different games"),
        (["random", Lowest(env=envs.Hex(4))], {}, "different games"),
        (NAMES, {"anchor": "perfcet"}, "anchor perfcet is not one of the agents .did you mean perfect"),
        (NAMES, {"pairs": [NAMES[:2]]}, "no chain of pairs connects perfect to random"),
        (NAMES, {"pairs": [("random", "nobody")]}, "names of two of the agents"),
        (["random", "random"], {}, "twice"),
        (["random"], {}, "at least two"),
        ("random", {}, "a list"),
        (None, {}, "a list"),
        (NAMES, {"pairs": [1, 2]}, "names of two of the agents"),
        (NAMES, {"out": __file__}, "must be a folder"),
        (NAMES, {"gmaes": 2}, "gmaes"),
    ],
)
def test_a_mistake_is_refused_before_any_game(agents_, options, cause, tmp_path):
    with pytest.raises(gz.UsageError, match=cause):
        gz.tournament(agents_, **{"env": HEX} | options)
    assert not list(tmp_path.rglob("matches.jsonl"))
