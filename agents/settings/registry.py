"""Every kind of component, and the classes of ours by name. A user's is named as module:Class."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from agents.errors import SettingError
from agents.settings.nnx_classes import declared
from envs.specs import import_class


class Kind(NamedTuple):
    """Classes are given as module:Class, and imported only when they are needed.

    Attributes:
      base: what a user's class extends.
      supplied: the fields that we fill in. Any other field is a setting.
      required: those of them that a class must declare itself.
      methods: what a class must not leave as the base has it.
      other_bases: what it may extend in place of `base`.
      with_settings: those of ours whose fields are settings, as a user's are. The others are not imported
        to check a config.
    """

    base: str
    ours: Mapping[str, str]
    supplied: tuple[str, ...]
    required: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    other_bases: tuple[str, ...] = ()
    with_settings: tuple[str, ...] = ()


KINDS = {
    "learner": Kind(
        "agents.learning.learner:Learner",
        {
            "alphazero": "agents.learning.alphazero:AlphaZero",
            "search_free": "agents.learning.search_free.learner:SearchFree",
        },
        supplied=(
            *("env", "network", "search", "self_play_settings", "training_settings", "search_free"),
            *("held_out", "holes", "schedules", "mesh"),
        ),
        methods=("initialise", "self_play", "update", "agent"),
    ),
    "network": Kind(
        "flax.linen:Module",
        {
            "resnet": "agents.learning.network:ResNet",
            "dense": "agents.learning.dense:DenseResNet",
            "ratings": "agents.learning.search_free.network:RatingNet",
        },
        supplied=("num_actions", "settings", "env", "parent", "name"),
        required=("num_actions", "settings"),
        other_bases=("flax.nnx:Module",),
    ),
    "search": Kind(
        "agents.search.policy:SearchPolicy",
        {
            "gumbel": "agents.search.gumbel:Gumbel",
            "puct": "agents.search.puct:Puct",
            "regularised": "agents.search.regularised:Regularised",
            "ismcts": "agents.search.ismcts:Ismcts",
        },
        supplied=("env", "settings"),
    ),
    "optimiser": Kind(
        "agents.learning.optimiser:Optimiser",
        {
            "muon": "agents.learning.optimiser:Muon",
            "adamw": "agents.learning.optimiser:AdamW",
            "sgd": "agents.learning.optimiser:Sgd",
        },
        supplied=("settings",),
        methods=("transformation",),
        with_settings=("sgd",),
    ),
    "agent": Kind(
        "agents.agent:Agent",
        {
            "random": "agents.baselines:RandomAgent",
            "rollout": "agents.baselines:RolloutAgent",
            "ismcts": "agents.baselines:IsmctsAgent",
            "perfect": "agents.baselines:PerfectAgent",
            "minimax": "agents.othello.minimax:MinimaxAgent",
        },
        supplied=("env", "temperature"),
        methods=("decide",),
    ),
}


def is_users(name: str) -> bool:
    return ":" in name


def has_settings(kind: str, name: str) -> bool:
    return is_users(name) or name in KINDS[kind].with_settings


def find(kind: str, name: str, setting: str = "") -> Any:
    """The class of this kind that `name` stands for. `setting` is what an error calls it."""
    known, setting = KINDS[kind], setting or kind
    if path := known.ours.get(name.strip().lower().replace("-", "_")):
        return import_class(path)
    try:
        found: Any = import_class(name)
    except ImportError as error:
        ours = ", ".join(known.ours)
        raise SettingError(f"{setting} must be {ours}, or your own module:Class: {error}") from None
    bases = known.base, *known.other_bases
    if not any(issubclass(found, import_class(base)) for base in bases):
        raise SettingError(f"{setting} {name} is not a subclass of {' or '.join(bases).replace(':', '.')}")
    for method in known.methods:
        if getattr(found, method) is getattr(import_class(known.base), method):
            raise SettingError(f"{setting} {name} lacks {method}")
    if not set(known.required) <= {field.name for field in dataclasses.fields(declared(found))}:
        raise SettingError(f"{setting} {name} needs the fields {' and '.join(known.required)}")
    return found
