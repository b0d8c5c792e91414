"""Syntax that only Python can evaluate."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any


@dataclass(frozen=True, eq=False)
class Python:
    """Code from the caller's formula, as a function of columns. It is never saved."""

    code: str
    columns: tuple[str, ...]
    scope: dict[str, Any]

    def __call__(self, *values: Any) -> Any:
        scope = self.scope | dict(zip(self.columns, values, strict=True))
        return eval(_compiled(self.code), scope | {"Q": scope.__getitem__})


@lru_cache(maxsize=256)
def _compiled(code: str) -> Any:
    return compile(code, "<formula>", "eval")
