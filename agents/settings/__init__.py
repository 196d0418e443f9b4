"""Frozen records of settings. Nothing here imports JAX until a user's class has to be looked at.

The code that takes a record under `jit` registers it as a pytree.
A float is a leaf, so `jit` traces it and runs that differ only in such numbers share a compilation.
Anything else fixes a shape or a code path and is static, unless it is marked as traced.
"""

from agents.errors import SettingError
from agents.settings.records import Own, amended, built, changed, completed
from agents.settings.rules import checked, setting, settings
