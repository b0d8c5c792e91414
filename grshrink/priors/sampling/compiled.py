"""How the samplers compile the functions that only their kernels call."""

from typing import Any, cast

from numba.extending import register_jitable

from grshrink_bases.jit import Function


def subroutine(function: Function) -> Function:
    """Let kernels call `function`, which must not allocate.

    It compiles faster than a kernel, counts no references, and may reorder its sums so that
    they vectorise. The order is fixed at compilation, so results still repeat exactly.
    """
    register: Any = register_jitable
    decorate = register(fastmath={"contract", "reassoc"}, error_model="numpy", _nrt=False)
    return cast(Function, decorate(function))
