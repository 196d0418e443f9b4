"""Counting launches, waits and collectives in the text of a program that XLA has compiled for a GPU.

A launch is a fusion, a library's call, a sort or a copy. The host has to wait for the card at a branch,
and at each turn of a loop whose length the compiler does not know.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_HEADING = re.compile(r"(ENTRY )?%?([\w.-]+) \(.*\{$")
_OPCODE = re.compile(r" = .*?\s([a-z][a-z-]*)\(")
_CALLED = re.compile(r"\b(?:body|condition|to_apply|calls|\w+_computations?)=(\{[^}]*\}|[%\w.-]+)")
_TRIPS = re.compile(r'"known_trip_count":\{"n":"(\d+)"')
_LAUNCHES = ("fusion", "custom-call", "sort", "copy", "copy-start")
_COLLECTIVE = re.compile(
    r"((ragged-)?all-(reduce|gather|to-all)|reduce-scatter|collective-(permute|broadcast))(-start)?"
)


class Counts(NamedTuple):
    """A loop of known length counts for each turn, any other loop once, and a branch by its costliest way."""

    launches: int = 0
    unknown_loops: int = 0
    branches: int = 0
    collectives: int = 0

    @property
    def waits(self) -> int:
        """The places at which the host waits for the card."""
        return self.unknown_loops + self.branches


class _Instruction(NamedTuple):
    opcode: str
    text: str

    @property
    def called(self) -> list[str]:
        if self.opcode not in ("while", "conditional", "call", "async-start"):
            return []
        return re.findall(r"[\w.-]+", " ".join(_CALLED.findall(self.text)))

    @property
    def body(self) -> str:
        return re.findall(r"\bbody=%?([\w.-]+)", self.text)[0]


class Module:
    """`Compiled.as_text()`, read."""

    def __init__(self, text: str) -> None:
        self._computations: dict[str, list[_Instruction]] = {}
        instructions: list[_Instruction] = []
        for line in text.splitlines():
            if heading := _HEADING.match(line):
                instructions = self._computations[heading[2]] = []
                if heading[1]:
                    self._entry = heading[2]
            elif line.startswith(" ") and (opcode := _OPCODE.search(line)):
                instructions.append(_Instruction(opcode[1], line))

    def whole(self) -> Counts:
        return self._count(self._entry)

    def one_turn(self, scope: str) -> Counts | None:
        """Of the largest loop that was made right inside `jax.named_scope(scope)`, if there is one."""
        made_there = re.compile(rf'op_name="[^"]*\b{scope}\)*/while"')
        turns = [
            self._count(loop.body) if _TRIPS.search(loop.text) else self._sum([loop])
            for loop in self._reached(self._entry)
            if loop.opcode == "while" and made_there.search(loop.text)
        ]
        return max(turns, default=None)

    def _reached(self, computation: str) -> Iterator[_Instruction]:
        for instruction in self._computations[computation]:
            yield instruction
            for name in instruction.called:
                yield from self._reached(name)

    def _count(self, computation: str) -> Counts:
        return self._sum(self._computations[computation])

    def _sum(self, instructions: list[_Instruction]) -> Counts:
        parts = [Counts()]
        for instruction in instructions:
            opcode = instruction.opcode
            if opcode == "while" and (trips := _TRIPS.search(instruction.text)):
                parts.append(Counts(*(int(trips[1]) * n for n in self._count(instruction.body))))
            elif opcode == "conditional":
                branches = map(self._count, instruction.called)
                parts += [Counts(branches=1), Counts(*map(max, zip(*branches, strict=True)))]
            else:
                parts.append(
                    Counts(opcode in _LAUNCHES, opcode == "while", 0, bool(_COLLECTIVE.fullmatch(opcode)))
                )
                parts += map(self._count, instruction.called)
        return Counts(*map(sum, zip(*parts, strict=True)))
