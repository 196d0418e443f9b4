"""The recipe of the shipped `hex5`, and its result."""

import numpy as np
import pytest
import tiny
from plain_response import graph

import gibbszero as gz
from experiments.exploits.patch import patch


def lost_starts(agent):
    """Of the empty board and every first move, by plain recursion, from the seat that should win."""
    whole = graph(agent.env, ())
    policy = np.eye(agent.env.num_actions)[agent.analyze(whole.batch).action]
    roots = [0, *whole.moves[0].values()]
    return sum(whole.chance_of_less(root, int(whole.worth(root) < 0), 1, policy) for root in roots)


@pytest.mark.slow
def test_patching_makes_a_weak_network_unbeatable(tmp_path):
    run = gz.train(tiny.CONFIG.replace({"network.channels": 16}), tmp_path / "run")
    weak = gz.load_agent(run.path, simulations=0)
    assert lost_starts(weak) > 0 and patch(weak, 0) is None
    assert lost_starts(patch(weak, 600)) == 0


@pytest.mark.slow
def test_the_shipped_hex5_is_unbeatable_from_every_start():
    assert [start.verdict for start in gz.exploit("hex5:simulations=0").starts] == ["unbeatable"] * 26
