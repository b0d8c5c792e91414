"""Expressions as trees of plain data: a `Name`, a `Constant`, or a `Call` of an operation.

Operations are small frozen objects, so a tree can be saved, and checked on loading, without
running anything.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias


@dataclass(frozen=True)
class Name:
    """A column of the data."""

    column: str


@dataclass(frozen=True, eq=False)
class Constant:
    """A literal, or the value that a caller's variable had."""

    value: Any


@dataclass(frozen=True, eq=False)
class Call:
    """An operation on other expressions."""

    operation: Callable[..., Any]
    arguments: tuple["Node", ...]
    options: tuple[tuple[str, "Node"], ...] = ()


Node: TypeAlias = Name | Constant | Call


def walk(node: Node) -> Iterator[Node]:
    """Visit `node` and everything under it."""
    yield node
    if isinstance(node, Call):
        for child in (*node.arguments, *(value for _, value in node.options)):
            yield from walk(child)


def columns_of(node: Node) -> list[str]:
    """Name the columns that `node` reads."""
    if isinstance(node, Name):
        return [node.column]
    return list(dict.fromkeys(each.column for each in walk(node) if isinstance(each, Name)))
