import json

import jax
import pytest
import tiny
from playing import stack
from sgfmill import sgf, sgf_grammar
from toys import Nim, RandomTree, Walk

import envs
import gibbszero as gz
from gibbszero.evaluation.arena.result import Record
from gibbszero.evaluation.arena.saving import save_games
from gibbszero.runs.model_files import SHIPPED

pytestmark = pytest.mark.ci

HEX = envs.make("hex", size=3)


def test_deterministic_agents_repeat_one_game_and_the_interval_knows(trained):
    result = gz.match(trained.path, "perfect", 40, openings="none")
    assert (result.games, result.distinct_games) == (40, 2)
    assert result.elo.low < -200 and result.elo.high > 200


@pytest.mark.parametrize(("moves", "games"), [(1, 18), (2, 144)])
def test_all_openings_from_both_seats(moves, games):
    result = gz.match("perfect", "perfect", env=HEX, openings="all", opening_moves=moves)
    assert (result.games, result.wins, result.losses, result.distinct_games) == (games, *[games // 2] * 3)
    assert len({record.moves[:moves] for record in result.records}) == games // 2
    if moves == 1:  # Five of the nine first moves win.
        assert result.summary()["as_black"] == {"wins": 5, "draws": 0, "losses": 4}


@pytest.mark.slow
def test_random_openings_are_as_short_as_variety_allows():
    for games, moves in ((6, 1), (41, 2)):
        records = gz.match("random", "perfect", games, env=HEX).records
        assert len(records) == games and {record.opening for record in records} == {moves}
        assert len({record.moves[:moves] for record in records}) == (games + 1) // 2
        assert all(
            a.moves[:moves] == b.moves[:moves] for a, b in zip(records[::2], records[1::2], strict=False)
        )
        assert all(HEX.rewards(HEX.play(record.moves))[0] == record.result for record in records)


def test_the_elo_line_counts_the_games_that_were_not_played_out():
    endings = ["forfeit: it crashed", "forfeit: it hung", "time", "resignation"]
    records = [
        Record((n,), 0, result, ending=end)
        for n, (result, end) in enumerate(zip((1, -1, -1, 1), endings, strict=True))
    ]
    (line,) = [
        line for line in str(gz.MatchResult(HEX, ("us", "them"), records)).splitlines() if "Elo" in line
    ]
    assert line.endswith("counting 2 forfeited by them and 1 lost on time by us.")


def test_a_temperature_varies_the_games_and_a_seed_repeats_them(trained):
    results = [
        gz.match(trained.path, "perfect", 40, openings="none", temperature=1, seed=seed) for seed in (1, 1, 2)
    ]
    assert results[0].distinct_games > 20 and results[0].records == results[1].records != results[2].records


def test_a_player_on_the_host_plays_the_same_games(trained):
    agent = gz.load_agent(trained.path)
    batched, hosted = (gz.match(side, "perfect", 40) for side in (agent, gz.AgentPlayer(agent)))
    assert batched.records == hosted.records


@pytest.mark.slow
def test_rollout_beats_random_and_finds_minimax_in_a_users_game():
    assert gz.match("rollout:simulations=100", "random", 100, env=envs.Hex(4)).elo.low > 200
    env = RandomTree(seed=3)
    states = stack([Walk(node, -1) for node in range(13)])
    actions = gz.load_agent("rollout", env=env, simulations=3000).act(jax.random.key(0), states).tolist()
    assert [env.minimax(3 * node + 1 + action) for node, action in enumerate(actions)] == list(
        map(env.minimax, range(13))
    )


def test_a_game_with_chance_gives_both_seats_the_same_deal():
    assert gz.match("random", "random", 40, env=Nim(), openings="none").distinct_games > 8


def test_the_command_prints_json_with_draws(command):
    words = ["perfect", "perfect", "--game", "go:size=3,komi=3", "--openings", "all", "--json"]
    status, output, _ = command("match", *words)
    summary = json.loads(output)
    assert status == 0 and [summary[name] for name in ("games", "wins", "draws", "losses")] == [18, 5, 8, 5]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("random random", "needs a game"),
        ("randon random --game hex:size=3", "unknown agent 'randon'"),
        ("random:simulations=3 random --game hex:size=3", "unknown setting simulations"),
        ("random random --game hex:size=3 --games 0", "games must be"),
        ("random random --game hex:size=3 --temperature nan", "temperature must be"),
        ("random random --game hex:size=3 --openings all --games 10", "all openings make 18 games"),
        ("random random --game hex:size=3 --opening-moves 9", "must be below 9"),
        ("random random --game hex:size=19 --openings all --opening-moves 2", "more than 50,000"),
        ("rollout:simulations=100000 random --game go:size=19", "GiB"),
        ("perfect:node_limit=5 random --game hex:size=7 --games 2", "limit of 5 nodes"),
        ("random random --game hex:size=3 --sgf .", "exists already"),
        ("random random --game connect4 --sgf games.SGF", "in a .txt file"),
    ],
)
def test_a_mistake_exits_with_2(command, words, cause):
    status, _, errors = command("match", *words.split())
    assert status == 2 and cause in errors


def test_agents_of_different_games_are_refused():
    with pytest.raises(gz.UsageError, match="different games"):
        gz.match(gz.load_agent("random", env=HEX), gz.load_agent("random", env=envs.Hex(4)))


def test_go_games_read_back_from_sgf_and_names_stay_text(tmp_path):
    env, name = envs.make("go", size=3, komi=3), "a];B[aa]\\ é"
    result = gz.MatchResult(env, (name, "other"), gz.match("random", "random", 18, env=env).records)
    save_games(result, tmp_path / "games")
    for number, (path, record) in enumerate(
        zip(sorted((tmp_path / "games").iterdir()), result.records, strict=True)
    ):
        game = sgf.Sgf_game.from_bytes(path.read_bytes())
        points = [node.get_move()[1] for node in game.get_main_sequence()[1:]]
        assert (
            tuple(9 if point is None else (2 - point[0]) * 3 + point[1] for point in points) == record.moves
        )
        assert game.get_player_name("bw"[number % 2]) == name and game.get_komi() == 3
        assert game.get_winner() == {1: "b", 0: None, -1: "w"}[record.result]


def test_hex_games_go_into_one_collection(tmp_path):
    result = gz.match("perfect", "perfect", env=envs.Hex(3, True), openings="all", sgf=tmp_path / "all.sgf")
    games = sgf_grammar.parse_sgf_collection((tmp_path / "all.sgf").read_bytes())
    assert len(games) == result.games and games[8].sequence[1:3] == [{"B": [b"b2"]}, {"W": [b"swap-pieces"]}]


@pytest.mark.parametrize("game", ["connect4", "cards", "toys:Nim"])
def test_games_without_sgf_read_back_from_lists_of_moves(tmp_path, game):
    result = gz.match("random", "random", 4, env=game, sgf=tmp_path / "all.txt")
    save_games(result, tmp_path / "each")
    played = [result.game(number) for number in range(4)]
    assert gz.read_records(tmp_path / "all.txt") == played
    assert [gz.read_record(tmp_path / f"each/{number}.txt") for number in range(1, 5)] == played


@pytest.mark.parametrize("game", ["hex:size=3", "go:size=3", "othello"])
def test_a_txt_file_gets_lists_of_moves_in_any_game(tmp_path, game):
    result = gz.match("random", "random", 4, env=game, sgf=tmp_path / "all.txt")
    assert gz.read_records(tmp_path / "all.txt") == [result.game(number) for number in range(4)]


def test_a_games_own_format_has_a_file_for_each_game(tmp_path):
    result = gz.match("random", "random", 2, env="parts:KnownNim", sgf=tmp_path / "each")
    assert gz.read_record(tmp_path / "each/2.nim", result.env).moves == result.game(1).moves
    with pytest.raises(gz.UsageError, match="holds one game"):
        save_games(result, tmp_path / "all.nim")


def test_an_exported_model_is_the_same_agent(trained, command, tmp_path):
    assert command("export", f"{trained.path}@2", "--out", tmp_path / "model")[0] == 0
    assert gz.load_config(tmp_path / "model/config.toml") == tiny.CONFIG.replace({"generations": 2})
    games = [gz.match(name, "perfect", 40).records for name in (tmp_path / "model", f"{trained.path}@2")]
    assert games[0] == games[1]
    assert command("export", trained.path, "--out", tmp_path / "model")[0] == 2
    config = tmp_path / "model/config.toml"
    config.write_text(config.read_text().replace("blocks = 1", "blocks = 0"))
    with pytest.raises(gz.UsageError, match="do not fit"):
        gz.load_agent(tmp_path / "model")


@pytest.mark.slow
def test_the_shipped_model_is_small_and_plays_go():
    assert sum(file.stat().st_size for file in (SHIPPED / "go7").iterdir()) < 10**6
    result = gz.match("go7", "random", 20, env="go:size=7,komi=9")
    assert gz.load_agent("go7").env == envs.Go(7, 9.5) and result.wins >= 19


@pytest.mark.slow
def test_the_shipped_go_network_alone_does_not_pass_a_won_game_away():
    assert gz.match("go7:simulations=0", "random", 100).wins == 100


def test_a_flag_may_stand_between_the_two_agents(command):
    status, output, _ = command("match", "random", "--games", 2, "random", "--game", "hex:size=3", "--json")
    assert status == 0 and json.loads(output)["games"] == 2


def test_the_shipped_go_model_is_what_its_preset_trains_and_that_ends_with_whole_games():
    config = gz.preset("go7")
    assert gz.load_config(SHIPPED / "go7/config.toml").completed() == config.completed()
    assert gz.make_learner(config).at(config.generations).self_play_settings.played_out_share == 1
