import json

import jax
import numpy as np
import pytest
import tiny
import toys
from playing import RandomGames, stack

import envs
import gibbszero as gz
from agents.agent import unsearched
from gibbszero.evaluation.grading.grades import mark
from gibbszero.evaluation.grading.suite import PURPOSES, find_suite, load_suite
from gibbszero.evaluation.opening import opening_twins
from gibbszero.files import write_rows

NAN = np.nan
SHIPPED = pytest.mark.parametrize("spec", ["hex:size=3", "hex:size=4", "hex:size=5", "go:size=3,komi=0"])


def images(env, states):
    """The boards as their movers see them, under every symmetry."""
    views = np.asarray(jax.vmap(lambda state: env.canonical(env.observe(state))[0])(states))
    return {symmetry.observation(view).tobytes() for view in views for symmetry in env.symmetries}


def test_marks_by_hand():
    values = np.array([[1, 1, -1, NAN], [1, -1, -1, -1], [-1, -1, NAN, NAN], [1, 1, 1, 1], [0, -1, NAN, NAN]])
    policy = np.array([[0.6, 0.2, 0.2, 0], [0.1, 0.9, 0, 0], [1, 0, 0, 0], [1, 0, 0, 0], [0.6, 0.4, 0, 0]])
    marks = mark(unsearched(policy.argmax(-1), policy, np.array([1, 0.5, 0.5, -0.5, 1])), values)
    assert marks == pytest.approx(
        {
            "perfect_share": 2 / 3,
            "perfect_share_hard": 1 / 2,
            "perfect_mass": (0.8 + 0.1 + 0.6) / 3,
            "perfect_evenness": -(0.75 * np.log2(0.75) + 0.25 * np.log2(0.25)),
            "value_error": ((0 + 0.25 + 2.25) / 3 + 2.25) / 2,
            "value_sign_accuracy": (2 / 3 + 0) / 2,
        }
    )


@pytest.mark.parametrize("spec", ["hex:size=3,swap=true", "go:size=3,komi=2.5"])
def test_perfect_gets_full_marks_and_a_constant_value_half(spec):
    perfect, random = (
        gz.grade(gz.load_agent(name, env=envs.from_spec(spec))) for name in ("perfect", "random")
    )
    assert [perfect[name] for name in ("perfect_share", "value_sign_accuracy", "value_error")] == [1, 1, 0]
    assert (random["value_sign_accuracy"], random["value_error"]) == (0.5, 1)
    assert random["perfect_evenness"] == pytest.approx(1) and random["perfect_share_hard"] < 0.5


@pytest.mark.ci
@pytest.mark.parametrize("spec", ["toys:Ends", "toys:ScoredEnds"])
def test_grades_go_by_the_reward_and_not_its_sign(spec, command, tmp_path):
    env = envs.from_spec(spec)
    assert command("suite", "--game", spec, "--out", tmp_path)[0] == 0
    (file,) = tmp_path.glob("*-reporting.jsonl")
    states = load_suite(file).states(env)
    rewards = gz.solver_for(env).solve_batch(states).values
    np.testing.assert_array_equal(load_suite(file).values(env, states), rewards)
    for suite in ("reporting", file):
        grades = gz.grade(gz.load_agent("perfect", env), suite)
        assert (grades["value_error"], grades["perfect_share"]) == (0, 1)
    assert grades["graded_positions"] == (rewards[:, 0] != rewards[:, 1]).sum()
    assert grades["graded_positions"] > (np.sign(rewards[:, 0]) != np.sign(rewards[:, 1])).sum()


@pytest.mark.ci
def test_a_move_that_wins_less_is_locked_in_too(tmp_path):
    changes = {"game": "toys:Ends", "generations": 1, "self_play.moves": 12, "grading.hold_out": False}
    run, env = gz.train(tiny.CONFIG.replace(changes), tmp_path), toys.Ends()
    agent, short, lost = gz.load_agent(f"{run.path}@1:simulations=0"), 0, 0
    for game in run.games(1):
        for count in range(game["opening"], len(game["moves"])):
            state = env.play(game["moves"][:count])
            values = gz.solver_for(env).solve(state).values
            got = values[agent.analyze(state).action]
            short, lost = short + (got < values.max()), lost + (np.sign(got) < np.sign(values.max()))
    assert len(gz.lock_ins(run, generations=1)) == short > lost


@SHIPPED
@pytest.mark.slow
def test_shipped_suites_are_balanced_true_and_disjoint_up_to_symmetry(spec):
    env, seen = envs.from_spec(spec), []
    for purpose in PURPOSES:
        suite = find_suite(env, purpose)
        states = suite.states(env)
        assert sorted(np.nanmax(suite.values(env, states), -1)) == sorted([-1, 1] * (len(suite.records) // 2))
        some = jax.tree.map(lambda x: x[-20:], states)
        np.testing.assert_array_equal(gz.solver_for(env).solve_batch(some).scores, suite.scores[-20:])
        seen.append(images(env, states))
    assert not seen[0] & seen[1]


@pytest.mark.ci
def test_the_command_remakes_the_shipped_suites(command, tmp_path):
    assert command("suite", "--game", "hex:size=3", "--out", tmp_path)[0] == 0
    assert (
        load_suite(tmp_path / "hex3-reporting.jsonl").records == find_suite(envs.Hex(3), "reporting").records
    )
    assert command("suite", "--game", "hex:size=3", "--out", tmp_path)[0] == 2


def test_every_generation_is_graded_on_the_tuning_suite(trained):
    agent, row = gz.load_agent(f"{trained.path}@3", simulations=0), trained.metrics.iloc[3]
    tuning, reporting = gz.grade(agent, "tuning"), gz.grade(agent)
    assert trained.metrics.perfect_share.notna().all()
    assert row.perfect_mass == pytest.approx(tuning["perfect_mass"]) != reporting["perfect_mass"]
    assert row.opening_perfect_mass == pytest.approx(agent.analyze(agent.env.play([])).prior[2:7].sum())


def test_graded_positions_are_met_but_never_learnt_from(trained):
    env, state = trained.config.game, trained.saved_states.load(4)
    graded = set().union(*(images(env, find_suite(env, purpose).states(env)) for purpose in PURPOSES))
    observations = (
        np.unpackbits(state["experience.window.observation"], -1, 36).astype(bool).reshape(-1, 3, 3, 4)
    )
    met = np.array(
        [view.tobytes() in graded for view in np.asarray(jax.vmap(env.canonical)(observations)[0])]
    )
    assert met.sum() > 10 and not state["experience.labels.usable"].ravel()[met].any()
    assert state["experience.window.learnable"].ravel()[~met].all()


@pytest.mark.parametrize(
    ("spec", "mass"),
    [("hex:size=8", 32 / 64), ("go:size=5,komi=7.5", 1 / 26), ("go:size=5,komi=0.5", 5 / 26)],
)
def test_larger_boards_are_graded_on_the_opening(spec, mass):
    assert gz.grade(gz.load_agent("random", env=envs.from_spec(spec)))[
        "opening_perfect_mass"
    ] == pytest.approx(mass)


@pytest.mark.ci
def test_first_moves_are_judged_by_the_value_or_by_the_swap(trained):
    agent, wins = gz.load_agent(f"{trained.path}@3", simulations=0), [0, 0, 1, 1, 1, 1, 1, 0, 0]
    right = sum((agent.analyze(agent.env.play([move])).value < 0) == won for move, won in enumerate(wins))
    assert trained.metrics.openings_right[3] == right
    assert gz.grade(gz.load_agent("perfect", "hex:size=3"))["openings_right"] == 9
    assert gz.grade("hex7:simulations=0")["openings_right"] == 48
    assert gz.grade("hex7-value")["openings_right"] == 41


def test_own_games(copy, command):
    # After the given a1, White's b2 keeps the win. Its c3 throws it away, and Black takes it with b2.
    games = [{"moves": ["a1", "b2"], "opening": 1}, {"moves": ["a1", "c3", "b2"], "opening": 1}]
    copy.games_file(2).write_text("".join(json.dumps(game) + "\n" for game in games))
    rows = json.loads(command("grade", copy.path, "--own-games", "--json")[1])
    assert [row["generation"] for row in rows] == [1, 2, 3, 4]
    assert rows[1] == {
        "generation": 2,
        "games": 2,
        "graded": 3,
        "perfect_share": pytest.approx(2 / 3),
        "unsolved": 0,
        "agent": str(copy.path),
        "search": "gumbel, 4 simulations, as in self-play",
        "suite": "its own saved games",
    }


SUITE = '{"game": "hex:size=3"}\n{"moves": "a1 b2 c3 a2 b1 a3", "scores": {"1": "c1", "-1": "c2 b3"}}\n'


def test_a_suite_reads_however_it_was_saved(tmp_path):
    (tmp_path / "suite").write_bytes(SUITE.upper().replace("\n", "\r\n\r\n").encode("utf-8-sig"))
    suite = load_suite(tmp_path / "suite")
    assert suite.records == [[0, 4, 8, 3, 1, 6]] and suite.scores[0, 2] == 1
    jax.tree.map(
        np.testing.assert_array_equal, suite.states(suite.game), stack([suite.game.play(suite.records[0])])
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("c3", "z9", "line 2"),
        ("c3", "a1", "illegal move"),
        (" b3", "", "each legal one"),
        ("scores", "x", "lacks 'scores'"),
        ("=3", "=4", "does not fit"),
        ("=3", "=3,swap=true", "does not fit"),
    ],
)
def test_a_bad_suite_is_refused_before_a_run_begins(command, tmp_path, old, new, cause):
    (tmp_path / "suite").write_text(SUITE.replace(old, new))
    status, _, errors = command(
        "train", tiny.config_file(tmp_path), "--out", tmp_path / "run", "--grading.suite", tmp_path / "suite"
    )
    assert status == 2 and cause in errors and not (tmp_path / "run").exists()


def test_solve_draws_each_moves_value(command):
    assert command("solve", "--game", "hex:size=3")[1].splitlines()[2:] == [
        " 1 L L W",
        "  2 W W W",
        "   3 W L L",
        "Black to play",
        "The player to move wins, with c1 a2 b2 c2 a3.",
    ]
    assert "swap: W" in command("solve", "B2", "--game", "hex:size=3,swap=true")[1]
    assert "the margin is +1" in command("solve", "--game", "go:size=2,komi=0")[1]
    assert json.loads(command("solve", "--game", "go:size=3,komi=0", "--json")[1])["scores"]["B2"] == 9
    assert command("solve", "a1", "--game", "hex:size=3", "a1")[::2] == (
        2,
        "gibbszero: error: move 2, a1, is illegal: the point is occupied\n",
    )


@pytest.mark.ci
def test_solve_says_when_the_move_limit_decided(command):
    def limit(game, *words):
        return json.loads(command("solve", "--game", game, *words, "--json")[1])["move_limit"]

    found = limit("go:size=2,komi=0")
    assert found["matters"] and max(found["scores"].values()) == 1
    assert limit("go:size=2,komi=0", "pass", "pass")["matters"] is False
    assert limit("go:size=2,komi=0,max_steps=200") is None
    cut_short = "--game", "go:size=2,komi=0,max_steps=2", "A1"
    assert "The limit of 2 moves matters" in command("solve", *cut_short, "B2")[1]
    assert "The limit of 2 moves may matter" in command("solve", *cut_short, "--node-limit", 3)[1]


def test_merged_opening_metrics_count_twins_once(trained):
    """The untrained policy is all but even, and a half turn pairs eight of Hex 3x3's nine cells."""
    shares = np.array([2, 2, 2, 2, 1]) / 9
    assert trained.metrics.opening_merged_entropy[0] == pytest.approx(
        -(shares * np.log(shares)).sum(), abs=0.01
    )
    assert sorted(np.bincount(opening_twins(envs.Go(4))))[-4:] == [1, 4, 4, 8]


def test_lock_in_needs_one_losing_move_for_long_enough(copy):
    """The policy is made sure of its favourite in generations 2 and 3, and the games are planted."""
    sharp = copy.params(2)
    sharp["params"]["points"]["kernel"] = sharp["params"]["points"]["kernel"] * 1e5
    for generation in (2, 3):
        copy.saved_params.remove(generation)
        copy.saved_params.save(generation, sharp)
    config = copy.path / "config.toml"
    config.write_text(config.read_text().replace("hold_out = true", "hold_out = false"))
    env, agent, expected = copy.config.game, gz.load_agent(f"{copy.path}@2:simulations=0"), []
    played, games = RandomGames(env, 24), []
    for game, length in enumerate(played.lengths):
        moves = [env.format_move(action) for action in played.actions[game, :length]]
        games.append({"moves": moves, "opening": 1})
        for count in range(1, length):
            state = played.state(game, count)
            found, values = agent.analyze(state), gz.solver_for(env).solve(state).values
            if values[found.action] < 0 < np.nanmax(values):
                expected.append([2, game, " ".join(moves[:count]), env.format_move(int(found.action))])
    write_rows(copy.games_file(2), games)
    locked = gz.lock_ins(copy.path, generations=2)
    assert expected and locked.query("generation == 2").to_numpy().tolist() == expected
    assert 0 < len(gz.lock_ins(copy.path, prior=0.9, generations=2)) < len(locked)
    assert gz.lock_ins(copy.path, prior=0.9, generations=3).empty


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('{"moves": "a1 c3", "scores": {"1": "b2 a3", "-1": "b2 b1 c1 a2 c2 b3"}}', "b2 has two scores"),
        ('{"moves": null, "scores": {"1": "b2"}}', "a text or a list, not null"),
    ],
)
def test_a_suite_that_contradicts_itself_is_refused(row, cause, tmp_path):
    (tmp_path / "suite.jsonl").write_text('{"game": "hex:size=3"}\n' + row)
    with pytest.raises(gz.UsageError, match=cause):
        gz.grade(gz.load_agent("random", "hex:size=3"), tmp_path / "suite.jsonl")
