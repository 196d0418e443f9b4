"""The top lines of a search tree."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from agents.agent import Agent
from agents.search import information_sets as sets
from envs import Env, State
from envs.drawing import svg
from envs.drawing.svg import Drawing, label, tag
from envs.limits import Rule, check_value
from gibbszero.errors import UsageError
from gibbszero.interactive.scales import scale_of

_WIDE, _TALL, _ACROSS, _DOWN = 92, 34, 112, 42


class Branch(NamedTuple):
    move: str
    player: int
    visits: int
    worth: str  # to the searcher
    replies: list["Branch"]


_Edges = Callable[[Any, State], tuple[np.ndarray, np.ndarray, Callable[[int], Any]]]
"""From a place in a tree and its state to the moves' visits and values, and the place after each."""


def top_lines(agent: Agent, state: State, moves: int = 3, depth: int = 5, seed: int = 0) -> Drawing:
    """The most visited `moves` of a search, each with its two main replies and their best lines.

    Every box has the move, its visits and the searcher's chance to win, or else its value. Where something
    is hidden, the lines follow one guess at it.
    """
    env, key, scale = agent.env, jax.random.key(seed), scale_of(agent)
    moves = check_value("moves", moves, Rule(int, 1), UsageError)
    depth = check_value("depth", depth, Rule(int, 1, 100), UsageError)
    if env.is_terminal(state):
        raise UsageError("there is nothing to search: the game is over")
    if (tree := _grown(agent, key, state)) is None:
        raise UsageError(
            "this agent grows no tree: load a trained one with simulations, or rollout or ismcts"
        )
    tree, searcher = jax.tree.map(lambda x: x[0], tree), int(env.current_player(state))
    root: Any
    if isinstance(tree, sets.Forest):
        edges, root = _forest_edges(env, tree, agent.search.transpositions), sets.start()  # type: ignore[attr-defined]
        state = env.determinize(state, key)
    else:
        edges, root, state = _tree_edges(tree), 0, jax.tree.map(lambda x: x[0], tree.embeddings)

    def branches(place: Any, state: State, widths: list[int]) -> list[Branch]:
        if not widths or env.is_terminal(state):
            return []
        (visits, values, after), player = edges(place, state), int(env.current_player(state))
        chosen = [int(a) for a in np.argsort(-visits, kind="stable")[: widths[0]] if visits[a]]
        worths = scale.of(values * (1 if player == searcher else -1))
        return [
            Branch(
                env.notation_at(state).format(a),
                player,
                int(visits[a]),
                format(float(worths[a]), scale.form),
                branches(after(a), env.play([a], start=state), widths[1:]),
            )
            for a in chosen
        ]

    top = branches(root, state, [moves, 2, *[1] * depth][:depth])
    caption = f"Visits, and the searcher's {scale.title}"
    return Drawing("\n".join([*_text(top, 0), caption]), lambda: _picture(top, caption))


@jax.jit
def _grown(agent: Agent, key: jax.Array, state: State) -> Any:
    states, single = agent.as_batch(state)
    if not single:
        raise UsageError("give one state, not a batch")
    return agent.tree(key[None], states)


def _tree_edges(tree: Any) -> _Edges:
    values = np.asarray(tree.children_rewards + tree.children_discounts * tree.children_values)
    visits, children = np.asarray(tree.children_visits), np.asarray(tree.children_index)
    return lambda node, _: (visits[node], values[node], lambda action: children[node, action])


def _forest_edges(env: Env, forest: sets.Forest, mode: str) -> _Edges:
    def edges(cursor: sets.Cursor, state: State) -> Any:
        player = env.current_player(state)
        node, _ = sets.find(forest, sets.address(mode, cursor, player, sets.hash_view(env.observe(state))))
        visits = np.asarray(forest.visits[node] * (node != sets.NO_NODE) * env.legal_action_mask(state))
        values = np.asarray(forest.totals[node]) / np.maximum(visits, 1)
        return (
            visits,
            values,
            lambda action: sets.follow(cursor, player, node, node * env.num_actions + action),
        )

    return edges


def _text(branches: list[Branch], level: int) -> Iterator[str]:
    for one in branches:
        yield f"{'  ' * level}{'BW'[one.player]} {one.move}: {one.visits} visits, {one.worth}"
        yield from _text(one.replies, level + 1)


def _picture(top: list[Branch], caption: str) -> str:
    parts: list[str] = []
    most, levels = top[0].visits, [0]

    def place(branches: list[Branch], level: int, row: int) -> int:
        """Draws them from this row down, and gives the next free one."""
        left, parent = 8 + level * _ACROSS, 8 + row * _DOWN + _TALL / 2
        for one in branches:
            y, (fill, ink) = 8 + row * _DOWN, (svg.INK, svg.PAPER)[:: 1 - 2 * one.player]
            if level:
                path = f"M{left - _ACROSS + _WIDE} {parent:g}H{left - 10}V{y + _TALL / 2:g}H{left}"
                parts.append(
                    tag("path", d=path, fill="none", stroke="#999", stroke_width=1 + 6 * one.visits / most)
                )
            parts.append(tag("rect", x=left, y=y, width=_WIDE, height=_TALL, rx=6, fill=fill, stroke="#333"))
            parts.append(label(left + _WIDE / 2, y + 10, one.move, 12, fill=ink, font_weight="bold"))
            parts.append(label(left + _WIDE / 2, y + 25, f"{one.visits}, {one.worth}", 11, fill=ink))
            levels.append(level)
            row = max(row + 1, place(one.replies, level + 1, row))
        return row

    height = 8 + place(top, 0, 0) * _DOWN
    parts.append(label(8, height + 6, caption, 12, text_anchor="start", fill=svg.FAINT))
    return svg.picture(max(16 + max(levels) * _ACROSS + _WIDE, 280), height + 20, *parts)
