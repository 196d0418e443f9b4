"""What a function's trace tells of it. Nothing is compiled or run, so no answer depends on a device."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.extend.core


def reads_keys(function: Callable[..., Any], keys: Any, *arguments: Any) -> bool:
    """Whether the function makes any use of its first argument, a key or an array of keys."""
    program = jax.make_jaxpr(function)(keys, *arguments).jaxpr
    used = [*program.outvars, *(given for equation in program.eqns for given in equation.invars)]
    return any(variable is program.invars[0] for variable in used)


def count_flops(function: Callable[..., Any], *arguments: Any) -> int:
    """Two for each multiply-add of the function's matrix products and convolutions, padding included.

    Every branch counts, and one turn of a loop whose length is not known.
    """
    return _flops(jax.make_jaxpr(function)(*arguments).jaxpr)


def _flops(program: jax.extend.core.Jaxpr) -> int:
    total = 0
    for equation in program.eqns:
        name, options = equation.primitive.name, equation.params
        if name == "dot_general":
            (summed_axes, _), _ = options["dimension_numbers"]
            terms = math.prod(_shape(equation.invars[0])[axis] for axis in summed_axes)
            total += 2 * terms * math.prod(_shape(equation.outvars[0]))
        elif name == "conv_general_dilated":
            kernel = _shape(equation.invars[1])
            terms = math.prod(kernel) // kernel[options["dimension_numbers"].rhs_spec[0]]
            total += 2 * terms * math.prod(_shape(equation.outvars[0]))
        else:
            turns = options["length"] if name == "scan" else 1
            total += turns * sum(map(_flops, jax.extend.core.jaxprs_in_params(options)))
    return total


def _shape(variable: Any) -> tuple[int, ...]:
    return variable.aval.shape
