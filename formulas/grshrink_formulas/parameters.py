"""The coefficients that users see: their names, and their values given the raw ones."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product

import numpy as np

from grshrink_bases.blocks import FloatArray

from .coding import Coding, subsets
from .terms import Category, Numbers, Term

#: An effect's numeric factors and its categorical ones, each by name in sorted order.
_Effect = tuple[tuple[str, ...], tuple[str, ...]]


def _coding(category: Category) -> Coding:
    assert category.coding is not None
    return category.coding


def names(term: Term) -> list[str]:
    """Name a term's coefficients as patsy would."""
    if term.kind == "random":
        return [f"{term.name}[{level}]" for level in term.levels]
    if term.basis is not None:
        columns = range(term.basis.expansion.shape[1])
        copies = [f":{term.by}[{level}]" for level in term.levels] or [""]
        return [f"{term.name}[{column}]{copy}" for copy in copies for column in columns]
    if term.kind == "intercept":
        return [term.name]
    if term.kind == "numeric" and len(term.numbers) == 1:
        return [term.name + suffix for suffix in term.numbers[0].suffixes]
    found = []
    for coding in term.codings or ((),):
        suffixes = {each.name: each.suffixes for each in term.numbers}
        for position, full in coding:
            category = term.categories[position]
            both = _coding(category)
            suffixes[category.name] = both.full_names if full else both.reduced_names
        slowest_first = [
            [name + s for s in suffixes[name]] for name in term.order if name in suffixes
        ]
        found += [":".join(parts[::-1]) for parts in product(*slowest_first[::-1])]
    return found


def spline_coefficients(term: Term, raw: FloatArray) -> FloatArray:
    """Express a smooth's `raw` coefficients (width, q) in its published columns."""
    assert term.basis is not None
    solved = term.basis.published(raw.reshape(term.copies, term.basis.width, raw.shape[1]))
    return solved.reshape(term.copies * solved.shape[1], raw.shape[1])


def recoded(terms: Sequence[Term], raw: Sequence[FloatArray]) -> list[FloatArray]:
    """Turn the `raw` coefficients (width, q) of plain terms into those of the user's coding."""
    effects: dict[_Effect, FloatArray] = defaultdict(lambda: np.zeros(()))
    for term, coefficients in zip(terms, raw, strict=True):
        _split(term, coefficients, effects)
    return [
        np.concatenate([_joined(term, dict(coding), effects) for coding in term.codings or ((),)])
        for term in terms
    ]


def _sorted_names(pieces: Sequence[Numbers | Category]) -> tuple[str, ...]:
    return tuple(sorted(each.name for each in pieces))


def _split(term: Term, raw: FloatArray, effects: dict[_Effect, FloatArray]) -> None:
    """Add a term's cells to `effects`, whose axes are factors, then numbers, each by name."""
    pieces: list[Numbers | Category] = [*term.categories, *reversed(term.numbers)]
    sizes = [len(p.levels if isinstance(p, Category) else p.suffixes) for p in pieces]
    axes = [each.name for each in pieces]
    categories = sorted(term.categories, key=lambda each: each.name)
    wanted = (*_sorted_names(categories), *_sorted_names(term.numbers))
    cells = raw.reshape(*sizes, raw.shape[1]).transpose(*map(axes.index, wanted), len(axes))
    for axis, category in enumerate(categories):
        cells = _coding(category).split(cells.swapaxes(0, axis)).swapaxes(0, axis)
    for present in subsets(_sorted_names(categories)):
        where = tuple(slice(1, None) if each.name in present else 0 for each in categories)
        key = _sorted_names(term.numbers), present
        effects[key] = effects[key] + cells[where]


def _joined(term: Term, coding: dict[int, bool], effects: dict[_Effect, FloatArray]) -> FloatArray:
    """Gather the effects that one block of a term's coefficients stands for."""
    full = {term.categories[position].name: is_full for position, is_full in coding.items()}
    categories = sorted((term.categories[each] for each in coding), key=lambda each: each.name)
    numbers = _sorted_names(term.numbers)

    def gathered(axis: int, present: tuple[str, ...]) -> FloatArray:
        if axis == len(categories):
            return effects[numbers, present]
        category, at = categories[axis], len(present)
        contrasts = gathered(axis + 1, (*present, category.name))
        if not full[category.name]:
            return contrasts
        both = np.concatenate([np.expand_dims(gathered(axis + 1, present), at), contrasts], at)
        return _coding(category).join(both.swapaxes(0, at)).swapaxes(0, at)

    values = gathered(0, ())
    axes = [*_sorted_names(categories), *numbers]
    slowest_first = [axes.index(name) for name in reversed(term.order) if name in axes]
    return values.transpose(*slowest_first, len(axes)).reshape(-1, values.shape[-1])
