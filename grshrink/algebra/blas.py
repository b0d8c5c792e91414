"""Keep BLAS to one thread while a model of ordinary size is fitted.

numpy and scipy each bring a pool of spinning threads. On small matrices the two pools fight
for the cores, with each other and with the threads that reduce rows, and a fit takes several
times as long. The limit is process-wide, so fits that overlap share it and the last lifts it.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

#: Order of matrix from which BLAS's own threads pay.
_LARGE = 1500


class _SharedLimit:
    def __init__(self) -> None:
        self.lock, self.users, self.limit = threading.Lock(), 0, ExitStack()

    def reset(self) -> None:
        """Forget the users, who were threads of the parent of this forked process."""
        self.lock, self.users = threading.Lock(), 0
        self.limit.close()


_shared = _SharedLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared.reset)


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread(order: int) -> Iterator[None]:
    """Limit BLAS for work on matrices of about this `order`."""
    if order >= _LARGE:
        yield
        return
    with _shared.lock:
        if not _shared.users:
            _shared.limit.enter_context(_libraries().limit(limits=1))
        _shared.users += 1
    try:
        yield
    finally:
        with _shared.lock:
            _shared.users = max(_shared.users - 1, 0)
            if not _shared.users:
                _shared.limit.close()
