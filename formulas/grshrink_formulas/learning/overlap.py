"""Taking out of each smooth what another smooth of the formula already fits.

Two terms that can fit the same curve would share it by chance, and neither's test would mean
anything. So a surface leaves out the main effects that stand beside it, and the curves of a
factor's levels become departures from a common one.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from grshrink_bases import Constrained, Tensor
from grshrink_bases.errors import FormulaError

from ..terms.smooth import SmoothTerm
from ..terms.term import Term

#: A variable's name and its period.
_Axis = tuple[str, float | None]


def without_overlap(terms: Sequence[Term], ordered: Collection[str]) -> list[Term]:
    """Adjust the smooths among `terms`. The ``by`` factors that are `ordered` are given by name."""
    smooths = {at: term for at, term in enumerate(terms) if isinstance(term, SmoothTerm)}
    curves = [(_axes(term)[0], term) for term in smooths.values() if len(term.axes) == 1]
    for at, term in smooths.items():
        if isinstance(term.basis, Tensor):
            x, z = (
                own and not any(axis == has and _covers(other, term) for has, other in curves)
                for axis, own in zip(_axes(term), term.basis.curves, strict=True)
            )
            smooths[at] = replace(term, basis=replace(term.basis, curves=(x, z)))
            curves += [(axis, term) for axis, own in zip(_axes(term), (x, z), strict=True) if own]
    common = [set(_axes(term)) for term in smooths.values() if term.by is None]
    for at, term in smooths.items():
        if term.categories and set(_axes(term)) in common:
            if isinstance(term.basis, Constrained):
                raise FormulaError(
                    f"Beside a common curve, {term.name} would be departures, which take no shape. "
                    "For each level's curve to have the shape, leave out the common one."
                )
            smooths[at] = replace(term, departs_from="first" if term.by in ordered else "mean")
    return [smooths.get(at, term) for at, term in enumerate(terms)]


def _axes(term: SmoothTerm) -> list[_Axis]:
    return list(zip(term.argument_names, term.basis.periods, strict=True))


def _covers(one: SmoothTerm, other: SmoothTerm) -> bool:
    """Whether a curve of `one` can fit that of `other`, as the levels' curves can a common one."""
    return one.by == other.by or (bool(one.categories) and other.by is None)
