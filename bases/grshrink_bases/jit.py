"""The one way in which the three packages compile a loop."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile `function` on first use, to run without the GIL, and cache it on disk."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy", fastmath={"contract"})(function)
    with suppress(RuntimeError):  # neither the install nor the home directory is writable
        compiled.enable_caching()
    return cast(Function, compiled)
