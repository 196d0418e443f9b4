"""The base of everything whose fields are its settings."""

import dataclasses
import inspect
import types
from typing import Any

import jax
from flax import struct

from agents.settings import Own
from agents.settings.fields import field_rule

jax.tree_util.register_pytree_node_class(Own)


class Component(struct.PyTreeNode):
    """A frozen pytree. A subclass's field such as `alpha: float = 0.5` is a setting with no more ado.

    A float is traced. A whole number, truth value, text or tuple is static, so it may fix a shape.
    `agents.setting` adds limits and a meaning, or has a whole number traced.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        for name, annotation in inspect.get_annotations(cls).items():
            if "ClassVar" in str(annotation) or "InitVar" in str(annotation):
                continue
            given = vars(cls).get(name, dataclasses.MISSING)
            field = given if isinstance(given, dataclasses.Field) else dataclasses.field(default=given)
            rule = field_rule(cls, field, annotation, field.default)
            if rule and ("rule" in field.metadata or "pytree_node" not in field.metadata):
                traced = field.metadata.get("pytree_node") or (rule.kind is float and not rule.several)
                field.metadata = types.MappingProxyType({**field.metadata, "pytree_node": traced})
                setattr(cls, name, field)
        super().__init_subclass__(**options)
