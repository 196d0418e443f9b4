"""The temperature study's rules for a verdict, on effects that are planted, and its command."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import agents
import envs
from agents.search import SearchSettings, search
from experiments.temperature import protocol, run, tables, verdicts


def made_up_runs(ratio, seed=0, seeds=16, spread=0.2, **control):
    """Warmth multiplies each measure by `ratio`. `spread` is the standard deviation over the mean."""
    draw, rows = np.random.default_rng(seed), []
    shown = {"concentrated_at": 10, "value_right_at": 30, "relapses": 2} | control
    for arm in protocol.CLAIMS:
        mean = 0.7 * (1 if arm == verdicts.CONTROL else ratio)
        for _ in range(seeds):
            found = {rule.measure: draw.gamma(spread**-2, mean * spread**2) for rule in verdicts.RULES}
            rows.append({"arm": arm, **found, **shown})
    return dict.fromkeys(("claims", "go"), pd.DataFrame(rows))


@pytest.mark.parametrize(
    ("ratio", "verdict"),
    [(1, "Not halved"), (0.4, "Better"), (0.7, "Better, but not halved"), (1.5, "Worse")],
)
def test_verdicts_follow_a_planted_effect(ratio, verdict):
    assert set(verdicts.judge(made_up_runs(ratio)).verdict) == {verdict}


def test_there_is_no_verdict_where_the_control_lacks_the_fault_or_the_seeds_are_too_few():
    found = verdicts.judge(made_up_runs(0.4, relapses=0))
    assert (found.verdict == "Not tested").tolist() == (found.claim == 4).tolist()
    assert "Undecided" in set(verdicts.judge(made_up_runs(1, seeds=2, spread=0.5)).verdict)


def test_the_protocols_seeds_catch_a_halving_at_the_pilots_spread():
    seeds = len(protocol.PARTS["claims"].seeds)
    found = pd.concat(verdicts.judge(made_up_runs(0.5, seed, seeds, 0.6)) for seed in range(30))
    assert (found.q < 0.05).mean() > 0.75


def test_the_models_claims_fail_on_a_search_that_ignores_the_temperature():
    model = verdicts.read("model")
    assert verdicts.model_claims(model) == {1: True, 2: True}
    assert verdicts.model_claims(model.assign(share=1.0)) == {1: False, 2: False}


@pytest.mark.parametrize("name", [name for name in protocol.PARTS if name != "go7"])
def test_the_results_have_every_run_of_the_protocol(name):
    part, runs = protocol.PARTS[name], tables.read_runs(name)
    assert [*zip(runs.arm, runs.seed, strict=True)] == [
        (arm, seed) for arm in part.arms for seed in part.seeds
    ]


def test_the_cap_holds_only_while_moves_are_sampled():
    env, keys = envs.from_spec("hex:size=3"), jax.random.split(jax.random.key(0), 2)
    kind = "experiments.temperature.capped:CappedVisits"
    settings = agents.changed(SearchSettings(), kind=kind, simulations=16, random_moves=1, noise_weight=0)

    def sure(keys, states):
        return jnp.zeros((2, 9)).at[:, 4].set(10), jnp.zeros(2)

    found = search(env, sure, settings, keys, jax.vmap(env.init)(keys), jnp.arange(2))
    assert found.analysis.visits[:, 4].tolist() == [12, 16]


@pytest.mark.slow
def test_the_command_trains_measures_and_resumes(tmp_path, monkeypatch, capsys):
    text = (run.HERE / "unlearning-hex.toml").read_text()
    for old, new in {"size = 5": "size = 3", "generations = 150": "generations = 10"}.items():
        text = text.replace(old, new)
    (tmp_path / "unlearning-hex.toml").write_text(text)
    monkeypatch.setattr(run, "HERE", tmp_path)
    monkeypatch.setattr(sys, "argv", f"run claims --arms t1 sai --seeds 1 2 --out {tmp_path}".split())
    run.main()
    assert "| `sai` |" in capsys.readouterr().out and (tmp_path / "claims.png").exists()
    curves = pd.read_csv(tmp_path / "claims.csv")
    assert list(curves) == list(verdicts.read("claims")) and curves.white_strength.count() == 4 * 6
    run.main()
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "claims.csv"), curves)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("--arms t1 hot", "no arm hot. The arms are: t1 t1.25"), ("--seeds 200", "the panel's")],
)
def test_bad_arguments_are_refused_before_any_run(arguments, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["run", "go", *arguments.split()])
    with pytest.raises(SystemExit):
        run.main()
    assert cause in capsys.readouterr().err and not list(tmp_path.iterdir())
