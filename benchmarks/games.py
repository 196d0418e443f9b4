"""Step + observation + mask + rewards at batch 1,024, beside pgx.

Both sides replay the same random games, drawn beforehand, so that neither pays for sampling. Each
step is one compiled call that returns all its outputs, so that XLA can drop none. The rows "in a scan"
make a whole game one call that keeps every step's outputs, as a program that collects games does.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import pgx
import pgx.go
from jax import Array
from measuring import Program, Row, emit, take_turns

import envs

BATCH = 1024


def random_games(env: envs.Env, keys: Array, length: int) -> Array:
    """int[length, BATCH]: uniformly random legal actions."""

    def move(state: envs.State, key: Array) -> tuple[envs.State, Array]:
        action = jax.random.categorical(key, jnp.where(env.legal_action_mask(state), 0.0, -jnp.inf))
        return env.step(state, action), action

    def game(key: Array) -> Array:
        return jax.lax.scan(move, env.init(key), jax.random.split(key, length))[1]

    return jax.jit(jax.vmap(game, out_axes=1))(keys)


class Replay(Program):
    """Calls a game's compiled step once a move."""

    def __init__(self, step: Callable[[Any, Array], Any], start: Any, actions: list[Array]) -> None:
        super().__init__(jax.vmap(step), start, actions[0])
        self.step, self.actions = jax.vmap(step), actions

    def run(self) -> Any:
        outputs = self.arguments[0]
        for action in self.actions:
            outputs = self.compiled(outputs, action)
        return outputs

    def in_a_scan(self, kept: Callable[[Any], Any]) -> Program:
        """The same steps as one program, which stacks what `kept` takes from each one's outputs."""

        def move(last: Any, action: Array) -> tuple[Any, Any]:
            outputs = self.step(last, action)
            return outputs, kept(outputs)

        return Program(functools.partial(jax.lax.scan, move), self.arguments[0], jnp.stack(self.actions))


def our_replay(env: envs.Env, length: int) -> Replay:
    def seen(state: envs.State) -> tuple[Any, ...]:
        return state, env.observe(state), env.legal_action_mask(state), env.rewards(state)

    keys = jax.random.split(jax.random.key(0), BATCH)
    start = jax.jit(jax.vmap(lambda key: seen(env.init(key))))(keys)
    return Replay(
        lambda last, action: seen(env.step(last[0], action)), start, list(random_games(env, keys, length))
    )


def against_pgx(name: str, env: envs.Env, peer: pgx.Env, length: int, repeats: int) -> Iterator[Row]:
    def row(measure: str, programs: list[Program]) -> Row:
        our_rate, their_rate = (figure.rate(BATCH * length) for figure in take_turns(programs, repeats))
        return Row(measure, "steps/s", our_rate, "pgx", their_rate)

    ours = our_replay(env, length)
    start = jax.jit(jax.vmap(peer.init))(jax.random.split(jax.random.key(0), BATCH))
    theirs = Replay(peer.step, start, ours.actions)
    yield row(f"Step, {name}", [ours, theirs])
    scans = [
        ours.in_a_scan(lambda outputs: outputs[1:]),
        theirs.in_a_scan(lambda state: (state.observation, state.legal_action_mask, state.rewards)),
    ]
    yield row(f"Step in a scan, {name}", scans)


def renju(size: int) -> Row:
    """pgx has no Renju, so the peer is the same board without bans. Only moves in unfinished games count."""
    replays, moves = [], []
    for env in (envs.Renju(size, rule) for rule in ("renju", "freestyle")):
        replays.append(replay := our_replay(env, env.max_steps))
        lengths = jax.vmap(env.stones)(replay.run()[0]).sum((1, 2, 3))
        del replay.actions[int(lengths.max()) :]
        moves.append(int(lengths.sum()))
    ours, theirs = (figure.rate(n) for figure, n in zip(take_turns(replays, 3), moves, strict=True))
    return Row(f"Step, Renju {size}x{size}", "steps/s", ours, "Freestyle", theirs)


def rows() -> Iterator[Row]:
    for size in (7, 9):
        env = envs.Go(size)
        yield from against_pgx(f"Go {size}x{size}", env, pgx.go.Go(size=size), env.max_steps, repeats=3)
    yield from against_pgx("Hex 11x11", envs.Hex(11, swap=True), pgx.make("hex"), 122, repeats=15)
    yield from against_pgx("Othello", envs.Othello(), pgx.make("othello"), 60, repeats=15)
    yield from against_pgx("Connect Four", envs.Connect4(), pgx.make("connect_four"), 42, repeats=15)
    yield from map(renju, (9, 15))


if __name__ == "__main__":
    emit(rows)
