"""A line that says what a long fit is doing: on a terminal or in a notebook, and never in a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event, Thread

#: How long a task runs before it is shown, and how often the line is then drawn.
QUIET_SECONDS, _REFRESH_SECONDS = 2.0, 0.2

#: The names of the tasks that are under way, outermost first, each followed by its last report.
_stages: ContextVar[list[str] | None] = ContextVar("stages", default=None)


def report(stage: str) -> None:
    """Say what the current task is doing now."""
    if stages := _stages.get():
        stages[-1] = stage


@contextmanager
def shown(task: str) -> Iterator[None]:
    """Show a `task` if it lasts. One that runs inside another shares its line."""
    if (stages := _stages.get()) is not None:
        stages += task, ""
        try:
            yield
        finally:
            del stages[-2:]
        return
    if not _is_watched():
        yield
        return
    token, done = _stages.set(stages := [task, ""]), Event()
    thread = Thread(target=_draw, args=(stages, done), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        _stages.reset(token)


def _is_watched() -> bool:
    stream = sys.stderr
    return bool(stream and (type(stream).__module__.startswith("ipykernel") or stream.isatty()))


def _draw(stages: list[str], done: Event) -> None:
    """Runs in a thread of its own, so that the clock goes on through a long pass over the rows."""
    if done.wait(QUIET_SECONDS):
        return
    from tqdm import tqdm

    with tqdm(bar_format="{desc} [{elapsed}]", leave=False) as line:
        line.start_t -= QUIET_SECONDS
        while True:
            line.set_description_str(", ".join(filter(None, stages)))
            if done.wait(_REFRESH_SECONDS):
                return
