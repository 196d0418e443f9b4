"""What cannot be done as it was asked is refused."""

import jax
import pytest
import tiny

import gibbszero as gz
from gibbszero.assembly import state_shapes
from gibbszero.config.files import to_toml
from gibbszero.evaluation.inert import idle_settings
from gibbszero.runs.forking import check_parts_fit, refuse_newer_defaults


@pytest.mark.parametrize(
    ("name", "cause"),
    [("hex5:c_puct=2", "search.kind is gumbel"), ("hex7-value:softmax_temp=2", "simulations is 0")],
)
def test_an_agents_option_that_has_no_effect_is_refused(name, cause):
    with pytest.raises(gz.UsageError, match=f"has no effect, since {cause}"):
        gz.load_agent(name)


@pytest.mark.parametrize(
    "options", ["kind=puct,c_puct=2", "noise_weight=0", "simulations=0,c_puct=2", "random_moves=100"]
)
def test_an_option_that_acts_or_asks_for_nothing_new_is_taken(options, caplog):
    """With the last, it samples every move, where it would have sampled none."""
    gz.load_agent(f"hex5:{options}")
    assert not caplog.text


@pytest.mark.ci
def test_a_fork_takes_labels_of_other_settings_only_if_told_to():
    source = tiny.CONFIG.replace({"learner": "search_free", "network.name": "ratings"}).completed()
    state = state_shapes(gz.make_learner(source, jax.devices()[:1]))
    fork = source.replace({"search_free.length_penalty": 0.1})
    with pytest.raises(gz.UsageError, match=r"length_penalty.*init_with to optimiser"):
        check_parts_fit("a", source, state, fork, state)
    for allowed in (source.replace({"search_free.temperature": 1}), fork.replace({"init_with": "both"})):
        check_parts_fit("a", source, state, allowed, state)


@pytest.fixture
def older_fork(tmp_path):
    """An unchanged fork of a run that was saved before `search.noise_alpha_by` was a setting."""
    pytest.importorskip("pgx")
    config = tiny.CONFIG.replace({"game": "pgx:gardner_chess", "search.kind": "puct", "grading.solve": False})
    (tmp_path / "config.toml").write_text(to_toml(config, {"search.noise_alpha_by": "legal"}))
    return config.replace({"init_from": tmp_path})


@pytest.mark.ci
def test_a_newer_default_does_not_change_a_fork_unless_it_is_told_to(older_fork):
    def check(changes):
        refuse_newer_defaults(config := older_fork.replace(changes), idle_settings(config))

    with pytest.raises(gz.UsageError, match=r"noise_alpha_by is all in .* set it to all .* init_with"):
        check({})
    for changes in {"search.noise_alpha_by": "all"}, {"init_with": "both"}, {"search.kind": "gumbel"}:
        check(changes)


@pytest.mark.ci
def test_such_a_fork_does_not_start(older_fork, tmp_path):
    with pytest.raises(gz.UsageError, match="noise_alpha_by is all"):
        gz.train(older_fork, tmp_path / "fork")
    assert not (tmp_path / "fork").exists()
