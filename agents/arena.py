"""Batched games between two agents, and the openings that they start from."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from agents.agent import Agent
from agents.games import Game, advance, new_game
from agents.search import Analysis, fold_in, temperatures
from envs import BoardEnv, Env, GameError, State

_LONGEST_OPENING = 10
_DRAWS_PER_OPENING = 8
_PARTS = 16


def take(games: Game, index: np.ndarray | int) -> Game:
    return jax.tree.map(lambda x: x[index], games)


@functools.partial(jax.jit, static_argnums=0)
def _advance(env: Env, games: Game, actions: Array) -> Game:
    return jax.vmap(functools.partial(advance, env))(games, actions)


@functools.partial(jax.jit, static_argnums=0)
def _movers(env: Env, games: Game) -> Array:
    """int[B]: the player to move, or -1 in a finished game."""
    return jnp.where(jax.vmap(env.is_terminal)(games.state), -1, jax.vmap(env.current_player)(games.state))


@functools.partial(jax.jit, static_argnums=0)
def legal_moves(env: Env, states: State) -> Array:
    return jax.vmap(env.legal_action_mask)(states)


def play_games(black: Agent, white: Agent, games: Game, key: Array) -> Game:
    """Plays a batch to the end. The games stay on the device; the host only asks whose turn it is."""
    env = black.env
    for _ in range(env.max_steps):
        movers, actions = np.asarray(_movers(env, games)), games.moves
        for player, agent in enumerate((black, white)):
            key, move_key = jax.random.split(key)
            if not env.perfect_information:
                actions = _own_turns(agent, move_key, games, np.flatnonzero(movers == player), actions)
            elif (movers == player).any():
                actions = jnp.where(movers == player, agent.act(move_key, games.state, games.moves), actions)
        if (movers < 0).all():
            break
        games = _advance(env, games, actions)
    return games


def _own_turns(agent: Agent, key: Array, games: Game, turns: np.ndarray, actions: Array) -> Array:
    """`actions`, with the agent's in these games. It is asked in small batches, about real choices only.

    Where turns are long, each agent is to move in about half of the games at every step.
    """
    chosen, legal = np.array(actions), np.asarray(legal_moves(agent.env, games.state))
    chosen[turns] = legal[turns].argmax(-1)
    turns, size = turns[legal[turns].sum(-1) > 1], min(len(chosen), max(len(chosen) // _PARTS, _PARTS))
    games = jax.device_get(games)
    for number, at in enumerate(np.resize(turns, (-(-len(turns) // size), size))):
        asked = take(games, at)
        chosen[at] = agent.act(jax.random.fold_in(key, number), asked.state, asked.moves)
    return jnp.asarray(chosen)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _starts(env: Env, count: int, key: Array) -> Game:
    return jax.vmap(functools.partial(new_game, env))(jax.random.split(key, count))


@functools.partial(jax.jit, static_argnums=0)
def _opening_moves(env: Env, games: Game) -> Array:
    """bool[B, A]: the legal moves, without a pass or swap if there is another."""
    legal = legal_moves(env, games.state)
    on_board = legal & (np.arange(env.num_actions) < (env.grid.area if isinstance(env, BoardEnv) else np.inf))
    return jnp.where(on_board.any(-1, keepdims=True), on_board, legal)


@functools.partial(jax.jit, static_argnums=0)
def observe(env: Env, states: State) -> Array:
    return jax.vmap(env.observe)(states)


def deals(games: Game) -> list[int | None]:
    return [None] * len(games.moves) if games.deal is None else np.asarray(games.deal).tolist()


def identities(env: Env, games: Game) -> list[bytes]:
    """Equal for games with the same moves that look the same, and if anything is hidden, the same deal."""
    parts = jax.device_get([observe(env, games.state), games.record])
    if _hides_deal(env):
        parts.append(np.asarray(games.deal))
    return [b"".join(part.tobytes() for part in game) for game in zip(*parts, strict=True)]


def _hides_deal(env: Env) -> bool:
    return env.has_chance and not env.perfect_information


def all_openings(env: Env, key: Array, moves: int, most: int) -> Game:
    """Every way to make this many moves that leaves the game unfinished. Refuses more than `most`."""
    if _hides_deal(env):
        raise GameError(f"the openings of {env} cannot all be played: every deal has its own")
    games = _starts(env, 1, key)
    for _ in range(moves):
        parents, actions = np.nonzero(_opening_moves(env, games))
        if len(parents) > most:
            raise GameError(f"{env} has more than {most:,} openings of {moves} moves")
        games = _advance(env, take(games, parents), actions)
        going = np.flatnonzero(_movers(env, games) >= 0)
        if not len(going):
            raise GameError(f"no game of {env} lasts beyond {moves} moves")
        games = take(games, going)
    return games._replace(opening=games.moves)


def random_openings(env: Env, key: Array, count: int, moves: int | None = None) -> Game:
    """`count` openings, which repeat only if too few different ones turn up.

    By default they have the fewest moves that give enough different ones.
    """
    games = _starts(env, count * _DRAWS_PER_OPENING, key)
    moves = 0 if moves is None and _hides_deal(env) else moves
    for number in range(min(_LONGEST_OPENING, env.max_steps // 2) if moves is None else moves):
        logits = jnp.where(_opening_moves(env, games), 0.0, -jnp.inf)
        after = _advance(env, games, jax.random.categorical(jax.random.fold_in(key, number), logits))
        going = np.flatnonzero(_movers(env, after) >= 0)
        if not len(going):
            if moves is None:
                break
            raise GameError(f"no random game of {env} lasted beyond {moves} moves")
        games = take(after, np.resize(going, len(logits)))
        if moves is None and len(set(identities(env, games))) >= count:
            break
    different = {identity: index for index, identity in enumerate(identities(env, games))}
    games = take(games, np.resize(list(different.values()), count))
    return games._replace(opening=games.moves)


class Team(Agent, kw_only=True):
    """K agents that differ only in their arrays. Each in turn plays the next Kth of a batch."""

    members: Agent  # Every leaf starts with K.

    @classmethod
    def of(cls, members: Sequence[Agent]) -> "Team":
        return cls(env=members[0].env, members=jax.tree.map(lambda *each: jnp.stack(each), *members))

    def decide(self, keys: Array, states: State, moves: Array) -> Analysis:
        def decide(part: tuple[Agent, Array, State, Array]) -> Analysis:
            member, keys, states, moves = part
            return _decided(member, keys, states, moves)

        count = len(jax.tree.leaves(self.members)[0])
        parts = jax.tree.map(lambda x: x.reshape(count, -1, *x.shape[1:]), (keys, states, moves))
        found = jax.lax.map(decide, (self.members, *parts))
        return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), found)


def _decided(agent: Agent, keys: Array, states: State, moves: Array) -> Analysis:
    """As `analyze`, but it draws nothing at temperature 0, which would cost more than a small network."""
    found = agent.decide(fold_in(keys, 0), states, moves)

    def sampled() -> Array:
        temperature = jnp.full(len(keys), agent.temperature)
        return temperatures.sample(fold_in(keys, 1), found.policy, temperature, found.action)

    return found._replace(action=jax.lax.cond(agent.temperature > 0, sampled, lambda: found.action))


@jax.jit
def black_rewards(black: Agent, white: Agent, games: Game, key: Array) -> Array:
    """float[B]: how `play_games` would end, from one program, for many quick games of small networks."""
    env = black.env

    def step(carry: tuple[Game, Array]) -> tuple[Game, Array]:
        games, key = carry
        key, move_key = jax.random.split(key)
        movers, actions = _movers(env, games), games.moves

        def act(agent: Agent) -> Array:
            return _decided(agent, jax.random.split(move_key, len(movers)), games.state, games.moves).action

        for player, agent in enumerate((black, white)):
            chosen = jax.lax.cond((movers == player).any(), act, lambda _: games.moves, agent)
            actions = jnp.where(movers == player, chosen, actions)
        return _advance(env, games, actions), key

    games, _ = jax.lax.while_loop(lambda carry: (_movers(env, carry[0]) >= 0).any(), step, (games, key))
    return jax.vmap(env.rewards)(games.state)[:, 0]
