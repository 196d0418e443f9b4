"""Which runs can train as one program, and the slot that each takes in it."""

import math
from collections.abc import Hashable, Mapping, Sequence

import jax

from gibbszero.choices import MOST_MEMBERS
from gibbszero.config.settings import SCHEDULES, STOPPING_RULE, Config
from gibbszero.errors import UsageError
from gibbszero.files import read_rows
from gibbszero.hardware import memory
from gibbszero.layout import PROVENANCE
from gibbszero.training.member import Member

_OF_THE_HOST = ("seed", *STOPPING_RULE, "init_", "checkpoints.", "grading.exploit_", SCHEDULES)


def kind_of(config: Config) -> tuple[tuple[str, Hashable], ...]:
    """What is compiled into a completed config's programs, by name. Equal kinds can form a population."""
    traced = config.traced_names()
    values = {
        name: x
        for name, x in config.flat().items()
        if name not in traced and not name.startswith(_OF_THE_HOST)
    }
    return (*values.items(), ("whether self_play.exploit_starts is 0", config.wants_holes()))


def check_alike(configs: Mapping[str, Config]) -> None:
    if jax.process_count() > 1:
        raise UsageError("a population keeps to one process: give each host its own")
    if not 1 <= len(configs) <= MOST_MEMBERS:
        raise UsageError(f"a population has from 1 to {MOST_MEMBERS} members, not {len(configs)}")
    (first, kind), *others = ((name, dict(kind_of(config))) for name, config in configs.items())
    for name, other in others:
        for setting in kind | other:
            if kind.get(setting) != other.get(setting):
                raise UsageError(f"{first} and {name} cannot share a program, since they differ in {setting}")
    for name, config in configs.items():
        if config.seconds is not None:
            raise UsageError(f"{name} stops by seconds, and members share their time: give it another limit")


def check_same_suite(member: Member, twin: Member) -> None:
    """A run that has begun keeps its own suite, and all members are asked the same positions."""
    if not twin.examiner.is_ours and member.examiner.digests() != twin.examiner.digests():
        raise UsageError(
            f"{member.path} and {twin.path} keep different versions of grading.suite, so they cannot be "
            "graded together: train them apart, as with --population 1"
        )


def assign_slots(members: Sequence[Member], devices: Sequence[jax.Device]) -> int:
    """Gives each member its slot, and returns the number of slots. Refuses more than the devices can hold.

    Members that were stopped in one population get its shape back if it fits, and so round as before.
    """
    needs = memory.parts(members[0].config, members[0].learner, members[0].like)
    room = memory.available(list(devices[:1])) // sum(needs.values()) * len(devices)
    earlier = [(read_rows(member.path / PROVENANCE) or [{}])[-1].get("population") for member in members]
    taken = [place["slot"] for place in earlier if place]
    sizes = {place["slots"] for place in earlier if place}
    slots = sizes.pop() if len(sizes) == 1 else 0
    if len(members) <= slots <= room and slots % len(devices) == 0 and len(set(taken)) == len(taken):
        free = iter(sorted(set(range(slots)) - set(taken)))
        for member, place in zip(members, earlier, strict=True):
            member.slot = place["slot"] if place else next(free)
    else:
        slots = math.ceil(len(members) / len(devices)) * len(devices)
        for slot, member in enumerate(members):
            member.slot = slot
    memory.require(needs, list(devices[:1]), slots // len(devices))
    return slots
