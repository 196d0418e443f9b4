import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import toys
from playing import RandomGames, same

import envs
import gibbszero as gz
from agents.games import dealt
from agents.search import SearchSettings, information_sets, search
from agents.search.information_sets import nodes_along
from envs.cards import Card

ENV = envs.make("cards")


def keys(count, seed=0):
    return jax.random.split(jax.random.key(seed), count)


def ends(start, lines, mode="turn"):
    return [nodes[-1] for nodes in nodes_along(ENV, start, lines, mode)]


@pytest.fixture(scope="module")
def positions():
    games = RandomGames(ENV, 24)
    choices = games.legal.sum(-1) > 2
    return jax.tree.map(lambda x: x[choices][::9][:32], games.states)


@pytest.mark.parametrize(
    "lines",
    [
        ("moth hound", "hound moth"),
        ("moth scout dart-hero", "dart-hero scout moth", "scout dart-hero moth"),
        ("pitfall snare", "snare pitfall"),
    ],
)
def test_two_orders_within_a_turn_reach_one_node(lines):
    start = ENV.setup("moth scout hound dart pitfall snare", mana=4)
    assert len(set(ends(start, lines))) == 1
    assert len(set(ends(start, lines, "none"))) == len(lines)


def test_nothing_merges_across_the_opponents_secret():
    start = ENV.setup("dart spark", "pitfall snare", mana=2)
    lines = ["dart-hero end pitfall end spark", "spark end snare end dart-hero"]
    assert same(*(ENV.observe(ENV.play(line, start=start)) for line in lines))
    assert len(set(ends(start, lines))) == 2
    assert len(set(ends(start, lines, "global"))) == 1


class Twins(envs.Cards):
    table = (
        *(card._replace(copies=2, cost=0) for card in ENV.table),
        Card("Will", "spell", 0, copies=2, target="friend", on_death=("draw",)),
        Card("Curse", "spell", 0, copies=2, target="friend", on_death=("burn",)),
    )


@pytest.mark.parametrize(
    "lines",
    [
        ("spyglass-m1 spyglass-m1", "spyglass-m1 spyglass-m2"),
        ("bequest-m1 bequest-m1", "bequest-m1 bequest-m2"),
        ("spyglass-m1 leech-m1", "spyglass-m1 leech-m2"),
        ("spyglass-m1 spyglass-m1 leech-m2 leech-m2", "spyglass-m1 leech-m1 spyglass-m2 leech-m2"),
        ("will-m1 will-m1 curse-m2 curse-m2", "will-m1 curse-m1 will-m2 curse-m2"),
        ("spyglass-m1 bequest-m1", "spyglass-m1 bequest-m2"),
    ],
)
def test_minions_that_differ_in_no_number_never_merge(lines):
    """Both lines spend the same cards on two equal Hounds, so only where the gifts sit tells them apart."""
    env = Twins()
    start = env.play("hound hound", start=env.setup("hound hound" + " spyglass leech bequest will curse" * 2))
    first, second = (env.play(line, start=start) for line in lines)
    assert same(first._replace(minions=None), second._replace(minions=None))
    assert all(env.render(state).count("Hound 3/2") == 2 for state in (first, second))
    assert len({nodes[-1] for nodes in nodes_along(env, start, lines)}) == 2
    either = nodes_along(env, start, ["spyglass-m1", "spyglass-m2"])
    assert either[0] == either[1]


@dataclasses.dataclass(frozen=True)
class Picking(toys.RandomTree):
    """Black makes all three moves, and sees how often each was made but not in which order."""

    def current_player(self, state):
        return jnp.int32(0)

    def observe(self, state):
        counts = np.zeros((40, 3), int)
        for node in range(1, 40):
            counts[node] = counts[(node - 1) // 3] + (np.arange(3) == (node - 1) % 3)
        return jnp.asarray(counts)[state.node]


@pytest.mark.parametrize(("mode", "nodes"), [("turn", 1 + 3 + 6), ("none", 1 + 3 + 9)])
def test_the_search_itself_merges_within_a_turn(mode, nodes):
    env, settings = Picking(), SearchSettings(kind="ismcts", simulations=300, c_puct=100, transpositions=mode)

    def even(keys, states):
        return jnp.zeros((len(keys), 3)), jnp.zeros(len(keys))

    grow = jax.jit(
        lambda keys: search(env, even, settings, keys, jax.vmap(env.init)(keys), jnp.zeros(4)).tree
    )
    assert (grow(keys(4)).size == nodes).all()


def hidden_redrawn(states):
    other = jax.jit(jax.vmap(ENV.determinize))(states, keys(32, 5))
    assert not same(states.hand, other.hand)
    return other


@pytest.mark.ci
@pytest.mark.parametrize(
    "name", ["ismcts:iterations=16", pytest.param("rollout:simulations=8", marks=pytest.mark.slow)]
)
def test_what_is_hidden_changes_nothing(name, positions):
    agent = gz.load_agent(name, ENV)
    found, again = (agent.analyze(s, jax.random.key(3)) for s in (positions, hidden_redrawn(positions)))
    assert same(jax.tree.map(np.nan_to_num, found), jax.tree.map(np.nan_to_num, again))
    assert not same(found.visits, agent.analyze(positions, jax.random.key(4)).visits)


@pytest.mark.parametrize("kind", ["gumbel", "puct", "ismcts"])
def test_no_search_reads_what_is_hidden(kind):
    """The toy hides only which card comes, and this evaluation looks straight at it."""
    env, settings = toys.Forgetful(), SearchSettings(kind=kind, simulations=4)

    def peeking(keys, states):
        return states.first[:, None] * jnp.array([0.0, 3.0]), jnp.zeros(len(keys))

    @jax.jit
    def priors(first):
        states = jax.vmap(env.init)(keys(16))._replace(first=jnp.full(16, first))
        return search(env, peeking, settings, keys(16), states, jnp.zeros(16)).analysis.prior[:, 0]

    assert same(priors(0), priors(1)) and len(set(priors(0).tolist())) > 1


@pytest.mark.ci
@pytest.mark.parametrize(("mode", "move", "value"), [("turn", 1, 1), ("none", 1, 1), ("global", 0, 0)])
def test_only_a_global_table_forgets_what_the_path_tells(mode, move, value):
    env = toys.Forgetful()
    found = gz.load_agent("ismcts", env, iterations=2000, transpositions=mode).analyze(
        jax.vmap(env.init)(keys(32))
    )
    assert (found.action == move).mean() > 0.9
    assert (found.values[:, 0] == 0.5).all() and abs(found.values[:, 1].mean() - value) < 0.3


@pytest.mark.parametrize("seed", range(2))
def test_it_finds_minimax_when_a_player_moves_twice(seed):
    env = toys.RandomTree(seed)
    found = gz.load_agent("ismcts", env, iterations=3000, exploration=0.3).analyze(env.play([]))
    assert env.minimax(1 + int(found.action)) == env.minimax(0)
    assert found.value == pytest.approx(env.minimax(0), abs=0.1)


@dataclasses.dataclass(frozen=True)
class Strict(envs.Hex):
    """A move that is illegal, anywhere in a search, poisons its values."""

    def step(self, state, action):
        after = super().step(state, action)
        wrong = ~self.legal_action_mask(state)[action] & ~self.is_terminal(state)
        return after._replace(winner=jnp.where(wrong, 7, after.winner))

    def rewards(self, state):
        return jnp.where(state.winner == 7, 1e6, super().rewards(state))


@pytest.mark.ci
@pytest.mark.parametrize(("options", "most_nodes"), [({"nodes": 3}, 3), ({"transpositions": "global"}, 2)])
def test_a_full_table_or_a_collision_gives_no_illegal_move(options, most_nodes, monkeypatch):
    if "transpositions" in options:
        monkeypatch.setattr(information_sets, "hash_view", lambda _: jnp.zeros(2, jnp.uint32))
    env = Strict(3)
    games = RandomGames(env, 16)
    agent, states = gz.load_agent("ismcts", env, iterations=60, **options), games.state(slice(None), 2)
    forests, found = jax.jit(agent.tree)(keys(16), states), agent.analyze(states)
    assert (forests.size == most_nodes).all() and forests.deepest.min() > 1
    assert (abs(forests.totals) <= forests.visits).all()
    assert games.legal[np.arange(16), 2, found.action].all() and not found.visits[~games.legal[:, 2]].any()


@pytest.mark.slow
def test_a_match_deals_each_pair_of_games_anew_and_its_games_replay():
    batched, hosted = (gz.match("random", "random", 4, env=ENV, clock=clock) for clock in (None, 1000))
    for result in (batched, hosted):
        deals = [record.deal for record in result.records]
        assert deals[0] == deals[1] != deals[2] == deals[3] and result.distinct_games == 4
        for record in result.records:
            assert ENV.rewards(ENV.play(record.moves, start=dealt(ENV, record.deal)))[0] == record.result != 0
    with pytest.raises(gz.UsageError, match="every deal has its own"):
        gz.match("random", "random", env=ENV, openings="all")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"search.proofs": True}, "does not work with search.kind ismcts"),
        ({"search.backend": "mctx"}, "mctx lacks that search"),
        ({"search.kind": "puct", "search.transpositions": "none"}, "needs search.kind ismcts"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(changes, cause):
    with pytest.raises(gz.UsageError, match=cause):
        gz.preset("cards", changes).checked()


@pytest.mark.slow
def test_it_beats_random():
    assert gz.match("ismcts:iterations=256", "random", 100, env=ENV).score >= 0.9


@pytest.mark.slow
def test_the_preset_learns_and_its_games_replay(tmp_path):
    run = gz.train(gz.preset("cards", {"generations": 8}), tmp_path)
    for game in run.games():
        assert ENV.rewards(ENV.play(game["moves"], jax.random.key(game["deal"])))[0] == game["result"]
    assert run.games() and gz.match(gz.load_agent(tmp_path, simulations=0), "random", 200).score >= 0.8
