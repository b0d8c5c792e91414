"""From one coefficient per cell to the coefficients that patsy would report.

A factor with contrast matrix K writes any function of its levels as ``[1 K] c``: a constant
and one coefficient per contrast. Doing so along each axis of an interaction splits its cells
into *effects*, one for each subset of its factors. patsy gives every effect to exactly one
term, so reporting is splitting each term's cells, adding up like effects, and dealing them
out again.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from grshrink_bases.blocks import FloatArray

from .contrasts import Contrasts, subsets
from .term import Category, Numbers, Term

#: An effect's numeric factors and its categorical ones, each by name in sorted order.
_Effect = tuple[tuple[str, ...], tuple[str, ...]]


def _contrasts(category: Category) -> Contrasts:
    assert category.contrasts is not None
    return category.contrasts


def recoded(terms: Mapping[int, Term], raw: Sequence[FloatArray]) -> dict[int, FloatArray]:
    """Recode the `raw` coefficients (width, q) of parametric `terms`, which are by position."""
    effects: dict[_Effect, FloatArray] = defaultdict(lambda: np.zeros(()))
    for at, term in terms.items():
        _split(term, raw[at], effects)
    return {
        at: np.concatenate([_joined(term, dict(each), effects) for each in term.codings or ((),)])
        for at, term in terms.items()
    }


def _sorted_names(variables: Sequence[Numbers | Category]) -> tuple[str, ...]:
    return tuple(sorted(each.name for each in variables))


def _split(term: Term, raw: FloatArray, effects: dict[_Effect, FloatArray]) -> None:
    """Add a term's cells to `effects`, whose axes are factors, then numbers, each by name."""
    variables: list[Numbers | Category] = [*term.categories, *reversed(term.numbers)]
    sizes = [len(p.levels if isinstance(p, Category) else p.suffixes) for p in variables]
    axes = [each.name for each in variables]
    categories = sorted(term.categories, key=lambda each: each.name)
    wanted = (*_sorted_names(categories), *_sorted_names(term.numbers))
    cells = raw.reshape(*sizes, raw.shape[1]).transpose(*map(axes.index, wanted), len(axes))
    for axis, category in enumerate(categories):
        cells = _contrasts(category).split(cells.swapaxes(0, axis)).swapaxes(0, axis)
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
        return _contrasts(category).join(both.swapaxes(0, at)).swapaxes(0, at)

    values = gathered(0, ())
    axes = [*_sorted_names(categories), *numbers]
    slowest_first = [axes.index(name) for name in reversed(term.order) if name in axes]
    return values.transpose(*slowest_first, len(axes)).reshape(-1, values.shape[-1])
