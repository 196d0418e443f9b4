"""`gibbszero compile`. The slow tests need JAX's CUDA build, but no card."""

import importlib.metadata
import json

import jax
import numpy as np
import pytest
import tiny
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import envs
import gibbszero as gz
from agents.othello.playouts import playouts
from envs.boards.squares import Squares
from gibbszero.cli import main
from gibbszero.cli.compile import as_json, describe
from gibbszero.config.files import preset_names
from gibbszero.training.compiled import gpus
from gibbszero.training.compiled.costs import Costs, compile_for
from gibbszero.training.compiled.hlo import Counts, Module

needs_cuda = pytest.mark.skipif(not gpus.has_compiler(), reason="needs JAX's CUDA build")

PROGRAM = """HloModule jit_f, is_scheduled=true

%fused (p: f32[4]) -> f32[4] {
  %p = f32[4]{0} parameter(0)
  ROOT %inside = f32[4]{0} copy(%p)
}

%level (p: (s32[], f32[4])) -> (s32[], f32[4]) {
  %a = f32[4]{0} fusion(%p), kind=kLoop, calls=%fused
  ROOT %b = (f32[4]{0}, u8[0]{0}) custom-call(%a), custom_call_target="__cudnn$convForward"
}

%test (p: (s32[], f32[4])) -> pred[] {
  ROOT %more = pred[] fusion(%p), kind=kLoop, calls=%fused
}

%simulation (p: (s32[], f32[4])) -> (s32[], f32[4]) {
  %walk = (s32[], f32[4]{0}) while(%p), condition=%test, body=%level, metadata={op_name="f/simulations/while/body/while"}
  %either = f32[4]{0} conditional(%i, %p, %p), branch_computations={%level, %test}
  %start = f32[4]{0} all-reduce-start(%either), to_apply=%fused
  %done = f32[4]{0} all-reduce-done(%start)
  ROOT %sorted = f32[4]{0} sort(%done), dimensions={0}, to_apply=%test
}

ENTRY %main (x: f32[4]) -> f32[4] {
  %first = f32[4]{0} copy(%x)
  ROOT %all = (s32[], f32[4]{0}) while(%first), condition=%test, body=%simulation, metadata={op_name="f/simulations/while"}, backend_config={"known_trip_count":{"n":"10"}}
}
"""  # noqa: E501


def test_a_programs_text_is_counted_by_turns_of_its_loops():
    module = Module(PROGRAM)
    assert module.one_turn("simulations") == Counts(launches=6, unknown_loops=1, branches=1, collectives=1)
    assert module.whole() == Counts(61, 10, 10, 10) and module.whole().waits == 20
    assert module.one_turn("moves") is None


@pytest.mark.parametrize(("memory", "verdict"), [(60, "so it fits."), (61, "fits only if"), (81, "not fit")])
def test_a_job_fits_within_the_share_that_jax_takes(memory, verdict):
    costs = Costs(
        "a card", 1, 1, 80 << 30, memory << 30, 0, None, Counts(), Counts(), "auto", True, 1.0, 1.0, {}
    )
    assert verdict in describe(costs) and "simulation" not in describe(costs)
    assert "cache: on (self_play.cache is auto)" in describe(costs)
    assert as_json(costs)["fits"] == (memory == 60)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("hex5 --for h100", "install"),
        ("hex5 --for v100", "h100"),
        ("hex5 --for H100 --devices 12", "multiple of 8"),
        ("hex5 --for a100 --devices 2 --population 3", "multiple of the number of devices"),
        ("hex6 --for h100", "hex5"),
        ("hex5 --for h100 --search.simulations -1", "simulations"),
    ],
)
def test_what_cannot_be_compiled_is_refused_by_its_cause(words, cause, monkeypatch, capsys):
    monkeypatch.setattr(importlib.metadata, "entry_points", lambda group: [])
    assert main(["compile", *words.split()]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.slow
@needs_cuda
@pytest.mark.parametrize("name", preset_names())
def test_every_preset_compiles_within_a_fifth_of_its_estimated_memory(name):
    costs = compile_for(gz.preset(name), devices=8 if name == "go9" else 1)
    assert 0.8 <= costs.memory / costs.estimate <= 1.2 and costs.memory < 0.75 * costs.capacity
    assert costs.update.waits == 0 and (1 <= costs.update.collectives <= 4) == (name == "go9")
    step = costs.simulation or costs.move
    assert step.waits == (name in ("cards", "renju9", "renju15")) + costs.cache
    assert costs.cache == (name in ("go7-sai", "renju15"))
    assert 20 < step.launches <= 400


@pytest.mark.slow
@needs_cuda
def test_go9s_score_and_ownership_compile_together_and_never_wait():
    """With both floods wholly unrolled in one kernel, CUDA's assembler stalls."""
    env = envs.Go(9)
    card = NamedSharding(Mesh(gpus.absent_devices(gpus.GPUS["h100"], 1), ("card",)), PartitionSpec())
    states = jax.eval_shape(lambda: jax.vmap(env.init)(jax.random.split(jax.random.key(0), 4096)))
    states = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=card), states)
    both = jax.jit(jax.vmap(lambda state: (env.rewards(state), env.ownership(state))))
    counts = Module(both.lower(states).compile(gpus.OPTIONS).as_text()).whole()
    assert counts.launches and not counts.waits


@pytest.mark.slow
@needs_cuda
def test_a_deep_search_launches_little_and_its_cache_adds_less():
    off, on = (compile_for(gz.preset("go7-sai", {"self_play.cache": cache})) for cache in ("off", "on"))
    assert off.simulation.launches <= 100 and on.simulation.launches <= 1.5 * off.simulation.launches
    assert (off.simulation.waits, on.simulation.waits) == (0, 1)


@pytest.mark.slow
@needs_cuda
def test_the_command_serves_a_users_own_game_and_network(tmp_path, capsys):
    own = ["--game", "toys:Nim", "--network.name", "toys:Normalised", "--hlo", str(tmp_path / "hlo")]
    command = ["compile", str(tiny.config_file(tmp_path)), "--for", "a100", "--json", *own]
    found = []
    for population in ("1", "8"):
        assert main([*command, "--population", population]) == 0
        found.append(json.loads(capsys.readouterr().out))
    one, eight = found
    assert one["fits"] and one["simulation"]["waits"] == eight["simulation"]["waits"] == 0
    assert (
        eight["generation_flops"] == 8 * one["generation_flops"] > 0 and eight["memory"] > 4 * one["memory"]
    )
    assert {path.name for path in (tmp_path / "hlo").iterdir()} == {"self_play.txt", "update.txt"}


@pytest.mark.slow
@needs_cuda
def test_a_batch_of_othello_playouts_never_waits_for_the_host():
    card = NamedSharding(Mesh(gpus.absent_devices(gpus.GPUS["h100"], 1), ("card",)), PartitionSpec())
    words, seed = (jax.ShapeDtypeStruct(shape, np.uint32, sharding=card) for shape in ((8,), ()))
    batch = playouts.lower(Squares(words, words), Squares(words, words), seed, 64).compile(gpus.OPTIONS)
    counts = Module(batch.as_text()).whole()
    assert counts.launches and not counts.waits


@pytest.mark.slow
@needs_cuda
def test_a_population_launches_little_more_than_one_run_and_its_cards_never_talk():
    one, many, spread = (
        compile_for(gz.preset("hex5"), "h100", *shape) for shape in ((1, 1), (1, 32), (4, 32))
    )
    assert many.simulation.launches <= 1.3 * one.simulation.launches and many.simulation.waits == 0
    assert many.update.launches <= 1.3 * one.update.launches
    assert spread.update.collectives == spread.move.collectives == 0


@pytest.mark.slow
@needs_cuda
@pytest.mark.parametrize("population", [1, 8])
def test_the_cache_costs_one_wait_in_a_simulation_however_many_members_there_are(population):
    costs = compile_for(tiny.CONFIG.replace({"self_play.cache": "on"}), population=population)
    assert costs.cache and costs.simulation.waits == 1


@pytest.mark.skipif(gpus.has_compiler(), reason="JAX has its CUDA compiler here")
def test_a_compiler_that_jax_left_out_is_explained(monkeypatch):
    monkeypatch.setattr(gpus, "has_compiler", lambda: True)
    with pytest.raises(gz.UsageError, match="JAX_PLATFORMS=cpu"):
        gpus.absent_devices(gpus.find_gpu("h100"), 1)
