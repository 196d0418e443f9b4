"""A test of the contract in `envs.base`, for any game."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.base import Env, GameError, State
from envs.boards.base import BoardEnv
from envs.chance import foresight


class ContractError(GameError):
    """A game breaks the contract. The message says how."""


class Positions(NamedTuple):
    """Each is [games, max_steps + 1, ...], for the position before each move."""

    states: State
    actions: Any
    legal: Any
    over: Any
    rewards: Any
    player: Any
    observations: Any


def check_contract(env: Env, games: int = 24, seed: int = 0) -> list[str]:
    """Plays random games under `jit` and `vmap`, and gives what it found to hold. Raises ContractError."""
    _require(isinstance(env, Env), f"{env!r} is not an instance of envs.Env")
    for name in ("num_actions", "max_steps"):
        value = getattr(env, name, None)
        _require(isinstance(value, int | np.integer) and value > 0, f"{name} must be a positive int")
    try:
        hash(env)
    except TypeError:
        raise ContractError("the game must be hashable: a frozen dataclass, with tuples for lists") from None
    start = jax.eval_shape(env.init, jax.random.key(0))
    before, after = (
        jax.tree.map(lambda x: f"{x.dtype}{list(x.shape)}", s)
        for s in (start, jax.eval_shape(env.step, start, jnp.int32(0)))
    )
    _require(before == after, f"step must keep the state's shapes and types: it turns {before} into {after}")
    mask = jax.eval_shape(env.legal_action_mask, start)
    _require(
        (mask.shape, mask.dtype) == ((env.num_actions,), bool), "legal_action_mask must be bool[num_actions]"
    )

    played = random_games(env, games, seed)
    for check in _CHECKS:
        check(env, played)
    return [check.__doc__ or "" for check in _CHECKS]


def random_games(env: Env, games: int, seed: int = 0) -> Positions:
    """Games of uniformly random moves, on the host."""
    return jax.device_get(_random_games(env, games, seed))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _random_games(env: Env, games: int, seed: int) -> Positions:
    def move(state: State, key: Array) -> tuple[State, tuple[State, Array]]:
        action = jax.random.categorical(key, jnp.where(env.legal_action_mask(state), 0.0, -jnp.inf))
        return env.step(state, action), (state, action)

    def game(key: Array) -> Positions:
        states, actions = jax.lax.scan(move, env.init(key), jax.random.split(key, env.max_steps + 1))[1]
        views = (env.legal_action_mask, env.is_terminal, env.rewards, env.current_player, env.observe)
        return Positions(states, actions, *(jax.vmap(view)(states) for view in views))

    return jax.vmap(game)(jax.random.split(jax.random.key(seed), games))


def _require(holds: Any, rule: str) -> None:
    if not holds:
        raise ContractError(rule)


def _same(first: Any, second: Any) -> bool:
    return jax.tree.all(jax.tree.map(lambda a, b: a.shape == b.shape and bool((a == b).all()), first, second))


def _where(games: Positions, chosen: Any) -> State:
    return jax.tree.map(lambda x: x[chosen], games.states)


def _batched(function: Callable[..., Any], *arguments: Any) -> Any:
    return jax.device_get(jax.jit(jax.vmap(function))(*arguments))


def _shapes(env: Env, games: Positions) -> None:
    """Black moves first, and every output has its shape."""
    _require(games.observations.shape[2:] == env.observation_shape, "observe must give observation_shape")
    _require(
        (games.rewards.shape[2:], games.rewards.dtype) == ((2,), np.float32), "rewards must be float32[2]"
    )
    _require((games.over.ndim, games.over.dtype) == (2, bool), "is_terminal must be one bool")
    _require(games.player.ndim == 2 and games.player.dtype.kind in "iu", "current_player must be one int")
    _require(np.isin(games.player, (0, 1)).all(), "current_player must be 0 or 1")
    _require(not games.player[:, 0].any(), "player 0 must move first")


def _endings(env: Env, games: Positions) -> None:
    """Games end within max_steps, and pay only then."""
    _require(games.legal[~games.over].any(-1).all(), "an unfinished game must have a legal action")
    _require(games.over[:, -1].all(), f"a game must end within max_steps, which is {env.max_steps}")
    _require(not games.rewards[~games.over].any(), "rewards must be zero until the end")
    _require(not games.rewards.sum(-1).any(), "the two rewards must sum to zero")
    _require((abs(games.rewards) <= 1).all(), "rewards must lie between -1 and 1")


def _wrong_actions(env: Env, games: Positions) -> None:
    """An illegal action loses, and a finished state stays as it is."""

    def outcome(state: State, action: Array) -> tuple[State, Array]:
        after = env.step(state, action)
        return after, env.is_terminal(after) & (env.rewards(after)[env.current_player(state)] == -1)

    everywhere, over = np.ones_like(games.over), games.over.ravel()
    states, legal = _where(games, everywhere), games.legal[everywhere]
    masked, step = np.where(legal.all(-1), env.num_actions, legal.argmin(-1)), jax.jit(jax.vmap(outcome))
    for actions, kind in (
        (masked, "an illegal action"),
        (0 * masked - 1, "action -1"),
        (0 * masked + env.num_actions + 40, "an action that is too large"),
    ):
        after, lost = jax.device_get(
            step(states, np.where(over, np.arange(len(over)) % env.num_actions, actions))
        )
        _require(
            _same(*jax.tree.map(lambda x: x[over], (after, states))),
            "step must leave a finished state as it is",
        )
        _require(lost[~over].all(), f"{kind} must end the game, with -1 for the player who made it")


def _symmetries(env: Env, games: Positions) -> None:
    """`step` commutes with every symmetry."""

    @jax.jit
    @jax.vmap
    def replay(start: State, actions: Array) -> tuple[Array, ...]:
        def move(state: State, action: Array) -> tuple[State, tuple[Array, ...]]:
            return env.step(state, action), (
                env.observe(state),
                env.legal_action_mask(state),
                env.rewards(state),
            )

        return jax.lax.scan(move, start, actions)[1]

    going, images = ~games.over, [tuple(symmetry.actions) for symmetry in env.symmetries]
    _require(len(set(images)) == len(images), "two symmetries move the actions alike")
    _require(images[:1] in ([], [tuple(range(env.num_actions))]), "the first symmetry must be the identity")
    for number, symmetry in enumerate(env.symmetries):
        starts = _where(games, (slice(None), 0))
        if isinstance(env, BoardEnv) and (stones := env.stones(_where(games, (0, 0)))).any():
            start = env.setup(*[symmetry.actions[np.flatnonzero(side)].tolist() for side in stones])
            starts = jax.tree.map(lambda x: np.repeat(x[None], len(going), 0), start)
        observations, legal, rewards = jax.device_get(replay(starts, symmetry.actions[games.actions]))
        expected = np.stack([symmetry.observation(seen) for seen in games.observations[going]])
        _require(
            _same(
                (observations[going], legal[..., symmetry.actions][going], rewards),
                (expected, games.legal[going], games.rewards),
            ),
            f"step must commute with symmetry {number}",
        )


def _hidden(env: Env, games: Positions) -> None:
    """`determinize` changes only what the mover cannot see, and does not read it."""
    _require(not foresight(env), foresight(env))
    states = _where(games, ~games.over)
    first, second = jax.random.split(jax.random.key(1), (2, int((~games.over).sum())))
    redraw = jax.jit(jax.vmap(env.determinize))
    redrawn = redraw(states, first)
    if env.perfect_information:
        _require(_same(redrawn, states), "determinize must change nothing, or perfect_information be False")
        return
    _require(
        not _same(redrawn, states), "determinize must redraw what is hidden, as perfect_information is False"
    )
    seen = _batched(lambda s: (env.observe(s), env.legal_action_mask(s), env.current_player(s)), redrawn)
    expected = tuple(x[~games.over] for x in (games.observations, games.legal, games.player))
    _require(_same(seen, expected), "determinize must keep the observation, the legal actions and the mover")
    _require(
        _same(redraw(redrawn, second), redraw(states, second)),
        "determinize must not depend on what is hidden",
    )


def _notation(env: Env, games: Positions) -> None:
    """Moves have names, `play` follows `step`, and positions are drawn."""
    for action in range(env.num_actions):
        name = env.format_move(action)
        _require(len(name.split()) == 1, f"a move's name must be one word, not {name!r}")
        _require(
            env.parse_move(f" {name.swapcase()} ") == action,
            f"{name!r} must parse as action {action}, in any case",
        )
    moves = env.notation_at(_where(games, (0, 0))).format_line(games.actions[0][~games.over[0]])
    end = env.play(moves, start=_where(games, (0, 0)))
    _require(_same(end, _where(games, (0, -1))), "play must give the state that step gives")
    _require(isinstance(env.render(end), str), "render must give text")


_CHECKS = (_shapes, _endings, _wrong_actions, _symmetries, _hidden, _notation)
