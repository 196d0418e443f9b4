"""A best response by plain recursion over a game's whole graph, with no solver, batches or hashes."""

import functools
import math

import jax
import numpy as np


class Graph:
    """Every position that can follow an opening. Node 0 is the first."""

    def __init__(self, env, opening=()):
        @jax.jit
        def expand(state):
            children = jax.vmap(env.step, (None, 0))(state, np.arange(env.num_actions))
            legal = env.legal_action_mask(state) & ~env.is_terminal(state)
            return children, legal, env.current_player(state), env.rewards(state)[0]

        def visit(state):
            name = b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(state))
            if name not in numbers:
                children, legal, player, reward = jax.device_get(expand(state))
                numbers[name], moves = len(self.states), {}
                for column, entry in zip(columns, (state, int(player), float(reward), moves), strict=True):
                    column.append(entry)
                for action in np.flatnonzero(legal).tolist():
                    moves[action] = visit(jax.tree.map(lambda x, action=action: x[action], children))
            return numbers[name]

        numbers, self.states, self.players, self.rewards, self.moves = {}, [], [], [], []
        columns = self.states, self.players, self.rewards, self.moves
        visit(jax.device_get(env.play(opening)))
        self.batch = jax.tree.map(lambda *each: np.stack(each), *self.states)
        self.worth = functools.cache(self._worth)

    def _worth(self, node):
        """For Black."""
        best = min if self.players[node] else max
        return best(map(self.worth, self.moves[node].values()), default=self.rewards[node])

    def chance_of_less(self, root, seat, floor, policy):
        """That the agent, drawing from policy[node], ends with less than `floor`."""

        @functools.cache
        def chance(node):
            if not (moves := self.moves[node]):
                return float(self.rewards[node] * (1 - 2 * seat) < floor)
            if self.players[node] == seat:
                return sum(policy[node, action] * chance(child) for action, child in moves.items())
            return max(map(chance, moves.values()))

        return chance(root)

    def moves_to_mistake(self, root, seat, floor, actions):
        @functools.cache
        def distance(node):
            if self.worth(node) * (1 - 2 * seat) < floor:
                return 0
            moves = self.moves[node]
            chosen = [moves[actions[node]]] if moves and self.players[node] == seat else moves.values()
            return 1 + min(map(distance, chosen), default=math.inf)

        return distance(root)

    def after(self, actions):
        return functools.reduce(lambda node, action: self.moves[node][action], actions, 0)


@functools.cache
def graph(env, opening=()):
    return Graph(env, opening)
