"""What makes a command start quickly."""

import sys
from pathlib import Path

import jax
import pytest
import tiny

import gibbszero as gz
from gibbszero.cli.commands import COMMANDS
from gibbszero.hardware import compiling


def test_help_and_a_wrong_setting_need_no_jax(tmp_path):
    (tmp_path / "bad.toml").write_text('preset = "hex5"\nsearch.simulation = 3')
    lines = [["--help"], *([name, "--help"] for name in COMMANDS), ["train", str(tmp_path / "bad.toml")]]
    lines += [["train", *words.split()] for words in ("hex6", "hex5 --seed -1", "hex5 --search.forcing both")]
    games = (
        "--game.size 1",
        "--game.komi 7",
        "--game hexx",
        "--game go:komi=x",
        "--game renju --game.size 5",
    )
    lines += [["train", "hex5", *words.split()] for words in games]
    code = f"""
import contextlib, sys
from gibbszero.cli import main
for words in {lines}:
    with contextlib.suppress(SystemExit):
        assert main(words) == 2
sys.exit("jax" in sys.modules)
"""
    status, output, errors = tiny.finish(tiny.launch([sys.executable, "-c", code]))
    assert (status, output.count("usage:"), errors.count("error:")) == (0, len(COMMANDS) + 1, 9), errors


def test_a_preset_needs_no_decoder():
    code = "import sys, gibbszero.config.files as f; f.preset('hex5'); sys.exit('bs4' in sys.modules)"
    assert tiny.finish(tiny.launch([sys.executable, "-c", code]))[0] == 0


@pytest.fixture
def no_cache():
    before = jax.config.jax_compilation_cache_dir
    jax.config.update("jax_compilation_cache_dir", None)
    yield
    jax.config.update("jax_compilation_cache_dir", before)


def compile_afresh(folder):
    with compiling.cached(folder):
        assert jax.jit(lambda x: x * 3)(2) == 6
    return [path for path in folder.glob("*/*") if "lambda" in path.name]


@pytest.mark.filterwarnings("error:Error reading")
def test_an_entry_that_was_cut_short_is_replaced(tmp_path, no_cache):
    (entry,) = compile_afresh(tmp_path)
    size = entry.stat().st_size
    entry.write_bytes(entry.read_bytes()[:99])
    assert compile_afresh(tmp_path) == [entry] and entry.stat().st_size > 0.9 * size


def test_the_oldest_entries_make_room(tmp_path, no_cache, monkeypatch):
    (entry,) = compile_afresh(tmp_path)
    (newer := tmp_path / "another-host" / "newer").parent.mkdir()
    newer.write_bytes(b"0" * 100)
    monkeypatch.setattr(compiling, "LARGEST", 100)
    with compiling.cached(tmp_path):
        assert not entry.exists() and list(tmp_path.glob("*/*")) == [newer]


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path, no_cache):
    (tmp_path / "file").touch()
    assert compile_afresh(tmp_path / "file") == []


def test_runs_that_differ_in_traced_settings_compile_nothing_anew(trained, tmp_path):
    compiled = []

    def listen(event, duration, fun_name="", **_):
        compiled.extend([fun_name] if "backend_compile" in event else [])

    jax.monitoring.register_event_duration_secs_listener(listen)
    gz.train(tiny.CONFIG.replace({"seed": 5, "search.softmax_temp": 2, "generations": 1}), tmp_path)
    jax.monitoring.unregister_event_duration_listener(listen)
    assert not compiled


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it is Linux that limits a process's mappings")
def test_a_process_that_trains_many_shapes_unloads_their_programs(tmp_path, monkeypatch):
    def mappings_after(channels):
        gz.train(
            tiny.CONFIG.replace({"network.channels": channels, "generations": 1}), tmp_path / str(channels)
        )
        return len(Path("/proc/self/maps").read_text().splitlines())

    before, grown = mappings_after(2), mappings_after(3)
    monkeypatch.setattr(compiling, "MOST_MAPPINGS", before)
    assert before < grown > max(mappings_after(4), mappings_after(5))
