"""What a function's trace tells of it. Nothing is compiled or run, so no answer depends on a device."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.extend.core


def reads_keys(function: Callable[..., Any], keys: Any, *arguments: Any, inside_jit: bool = True) -> bool:
    """Whether the function makes any use of its first argument, a key or an array of keys.

    Without `inside_jit`, handing the keys to a jitted function counts as a use, whatever that does with them.
    """
    return _reads(jax.make_jaxpr(function)(keys, *arguments).jaxpr, 0, inside_jit)


def _reads(program: jax.extend.core.Jaxpr, argument: int, inside_jit: bool) -> bool:
    variable = program.invars[argument]
    for equation in program.eqns:
        enters = inside_jit and equation.primitive.name == "jit"
        for place, given in enumerate(equation.invars):
            if given is variable and (
                not enters or _reads(equation.params["jaxpr"].jaxpr, place, inside_jit)
            ):
                return True
    return any(result is variable for result in program.outvars)


def count_flops(function: Callable[..., Any], *arguments: Any) -> int:
    """Two for each multiply-add of the function's matrix products and convolutions, padding included."""
    return sum_over_trace(_flops, function, *arguments)


def sum_over_trace(
    cost: Callable[[jax.extend.core.JaxprEqn], int], function: Callable[..., Any], *arguments: Any
) -> int:
    """The cost of all its operations. Every branch counts, and one turn of a loop of unknown length."""

    def total(program: jax.extend.core.Jaxpr) -> int:
        found = 0
        for equation in program.eqns:
            turns = equation.params["length"] if equation.primitive.name == "scan" else 1
            inside = sum(map(total, jax.extend.core.jaxprs_in_params(equation.params)))
            found += cost(equation) + turns * inside
        return found

    return total(jax.make_jaxpr(function)(*arguments).jaxpr)


def result_size(equation: jax.extend.core.JaxprEqn) -> int:
    return math.prod(_shape(equation.outvars[0]))


def _flops(equation: jax.extend.core.JaxprEqn) -> int:
    if equation.primitive.name == "dot_general":
        (summed_axes, _), _ = equation.params["dimension_numbers"]
        terms = math.prod(_shape(equation.invars[0])[axis] for axis in summed_axes)
    elif equation.primitive.name == "conv_general_dilated":
        kernel = _shape(equation.invars[1])
        terms = math.prod(kernel) // kernel[equation.params["dimension_numbers"].rhs_spec[0]]
    else:
        return 0
    return 2 * terms * result_size(equation)


def _shape(variable: Any) -> tuple[int, ...]:
    return variable.aval.shape
