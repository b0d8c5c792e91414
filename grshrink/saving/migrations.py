"""Bringing the JSON of an older file up to today's format, one version at a time."""

from collections.abc import Callable, Mapping
from typing import Any

from .schema import FORMAT, UPGRADES


def migrated(tree: Any, version: int) -> Any:
    """Rewrite `tree`, which is in format `version`."""
    for step in range(version, FORMAT):
        tree = _upgraded(tree, {k: v for part in UPGRADES for k, v in part.get(step, {}).items()})
    return tree


def _upgraded(node: Any, upgrades: Mapping[str, Callable[[Any], Any]]) -> Any:
    if isinstance(node, list):
        return [_upgraded(each, upgrades) for each in node]
    if not isinstance(node, dict):
        return node
    node = {key: _upgraded(value, upgrades) for key, value in node.items()}
    tag = next(iter(node)) if len(node) == 1 else ""
    return upgrades[tag](node[tag]) if tag in upgrades else node
