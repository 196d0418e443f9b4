import dataclasses
import shutil
from pathlib import Path

import pytest

import envs
import gibbszero as gz
from gibbszero.config.files import to_toml
from gibbszero.runs.claiming import check_folder

TEXT = 'preset = "go5"\nseed = 3\n\n[game]\nkomi = 6\n\n[search]\nkind = "puct"\nsoftmax_temp = 1.25\n'
MEANT = {"seed": 3, "game.komi": 6, "search.kind": "puct", "search.softmax_temp": 1.25}
OLD_RUN = Path(__file__).parent / "saved_runs/format-1/hex"


def load(tmp_path, data):
    (tmp_path / "config.toml").write_bytes(data)
    return gz.load_config(tmp_path / "config.toml")


@pytest.mark.parametrize("name", gz.preset_names())
def test_a_preset_is_valid_and_survives_toml(name, tmp_path):
    config = gz.preset(name)
    assert config.checked() == config == load(tmp_path, to_toml(config).encode())


@pytest.mark.parametrize("name", gz.preset_names())
def test_a_preset_has_no_setting_that_our_studies_found_poor(name):
    config = gz.preset(name)
    assert not config.search.extensions
    if config.learner == "search_free" and config.game.has_swap:
        assert config.search_free.opening_label == "reply" and config.search_free.uniform_first_move
    if isinstance(config.game, envs.Go) and config.game.size >= 7 and name != "go7-sai":  # That is SAI's own.
        assert config.network.extra_planes


def test_the_presets_games():
    assert {name: gz.preset(name).game for name in gz.preset_names()} == {
        "hex5": envs.Hex(5, swap=False),
        "hex5-accelerator": envs.Hex(5, swap=False),
        "hex7": envs.Hex(7, swap=True),
        "hex7-accelerator": envs.Hex(7, swap=True),
        "go7-accelerator": envs.Go(7, 9.5),
        "othello-accelerator": envs.Othello(),
        "go5": envs.Go(5, 7.5),
        "go7": envs.Go(7, 9.5),
        "go7-sai": envs.Go(7, 9.5),
        "go9": envs.Go(9, 7.5),
        "hex5-value": envs.Hex(5, swap=False),
        "hex7-value": envs.Hex(7, swap=True),
        "hex11-value": envs.Hex(11, swap=True),
        "cards": envs.Cards(),
        "othello": envs.Othello(),
        "connect4": envs.Connect4(),
        "connect4-accelerator": envs.Connect4(),
        "renju9": envs.Renju(9),
        "renju15": envs.Renju(15),
    }


def test_a_config_is_frozen_and_hashable():
    config = gz.preset("hex5", {"search.softmax_temp": 1.25})
    assert len({config, gz.preset("hex5", {"search": {"softmax_temp": 1.25}}), gz.preset("hex5")}) == 2
    with pytest.raises(dataclasses.FrozenInstanceError):
        config.search.softmax_temp = 1


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\r").encode(),
        TEXT.encode("utf-16"),
        TEXT.upper().replace("_", "-").encode(),
    ],
)
def test_a_file_reads_however_it_was_saved(data, tmp_path):
    assert load(tmp_path, data) == gz.preset("go5", MEANT)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "names no game"),
        (b"seed = = 3", "not valid TOML"),
        (b"\xff\x00\xfe", "not UTF-8"),
        (b"#" * 2**21, "limit is 1 MiB"),
        (b'preset = "hex5"\nformat_version = 2', "format_version is 2"),
        (b'preset = "hex5"\nseed = 1\nSEED = 2', "seed is given twice"),
        (b'preset = "hex5"\nsoftmax_temp = 2', "did you mean search.softmax_temp"),
        (b'preset = "hex5"\nsearch.softmax_temp = nan', "softmax_temp must be a number"),
        (b'preset = "hex5"\nsearch.simulations = true', "simulations must be a whole number"),
        (b'preset = "hex5"\ngame.komi = 3', "no option 'komi'"),
        (b'preset = "hex5"\ngame.size.rows = 3', "game.size"),
        (b"preset = 5", "unknown preset"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_cause(data, cause, tmp_path):
    with pytest.raises(gz.UsageError, match=cause):
        load(tmp_path, data)


def test_only_a_saved_config_implies_the_sampling_that_it_is_older_than(tmp_path):
    saved = (OLD_RUN / "config.toml").read_bytes()
    assert b"sampling" not in saved and load(tmp_path, saved).training.sampling == "global"
    for own in (saved.replace(b"window = 2", b""), saved.replace(b"format_version = 1", b""), TEXT.encode()):
        assert load(tmp_path, own).training.sampling == "device"


def test_an_older_run_keeps_its_sampling_whatever_command_resumes_it(tmp_path):
    out = shutil.copytree(OLD_RUN, tmp_path / "run")
    preset = gz.load_run(out).config.replace({"training.sampling": "device"})
    for every in (1, 3, 1):
        config = gz.train(preset.replace({"checkpoints.state_every": every}), out).config
        assert (config.training.sampling, config.checkpoints.state_every) == ("global", every)


def test_an_older_run_refuses_a_setting_that_it_was_trained_without():
    config = gz.load_run(OLD_RUN).config.replace({"search.kind": "puct", "search.reuse": True})
    with pytest.raises(gz.UsageError, match="reuse is False there and True here"):
        check_folder(OLD_RUN, config)


def test_an_older_run_that_was_killed_after_its_config_begins_again(tmp_path):
    shutil.copy(OLD_RUN / "config.toml", tmp_path)
    config = gz.load_run(OLD_RUN).config
    assert check_folder(tmp_path, config) == config


@pytest.mark.ci
def test_a_run_that_names_its_sampling_refuses_another(trained):
    with pytest.raises(gz.UsageError, match="sampling is 'device' there and 'global' here"):
        check_folder(trained.path, trained.config.replace({"training.sampling": "global"}))


def test_either_limit_replaces_the_stopping_rule():
    timed = gz.preset("hex5", {"seconds": 5})
    assert (timed.generations, timed.seconds) == (None, 5)
    assert timed.replace({"generations": 3}).seconds is None
    both = gz.preset("hex5", {"seconds": 5, "generations": 3})
    assert (both.generations, both.seconds) == (3, 5)


def test_a_new_size_keeps_chosen_options_and_derives_the_rest():
    assert gz.preset("go7", {"game.size": 5}).game == envs.Go(5, 9.5, 50)
    assert gz.preset("go7", {"game.max_steps": 60}).replace({"game.size": 5}).game == envs.Go(5, 9.5, 60)
    assert gz.preset("go7", {"game": "hex:size=4", "game.swap": True}).game == envs.Hex(4, True)


@dataclasses.dataclass(frozen=True)
class Capital(envs.Hex):
    N: int = 7


def test_a_games_option_may_have_capitals(tmp_path):
    config = gz.Config(game=Capital(N=3))
    assert load(tmp_path, to_toml(config).encode()) == config
    assert config.replace({"game.n": 4}).game.N == 4


@pytest.mark.parametrize("optimiser", [["--training.optimiser", "sgd"], ["--training.optimiser=sgd"]])
def test_sgds_momentum_is_a_flag_beside_a_preset(optimiser, command, tmp_path):
    status, _, errors = command("train", "hex5", "--out", tmp_path, *optimiser, "--training.momentum", 1)
    assert status == 2 and "training.momentum must be a number from 0 to" in errors
