"""Testing an interaction, or departures from a common curve, with the main effects left free.

When the variables are correlated, an interaction can mimic much of a main effect. It would then
be credited with whatever smoothing had taken from that effect, and additive truths would be
rejected several times too often. So the main effects' smoothest waves are not shrunk in its test.
"""

from dataclasses import replace

import numpy as np

from grshrink_bases import Tensor
from grshrink_formulas import Term

from ..algebra.decomposition import svd
from .reference import Reference

#: The most waves that are freed in a curve, and the residual degrees of freedom that each needs.
_WAVES, _ROWS_EACH = 8, 6


def _is_margin(lower: Term, term: Term) -> bool:
    """Whether `term` leaves to `lower` some of what it would fit if it stood alone."""
    if lower is term or lower.basis is None:
        return False
    own, others = set(term.argument_names), set(lower.argument_names)
    if getattr(term, "departs_from", None) and lower.by is None and others <= own:
        return True
    return isinstance(term.basis, Tensor) and not all(term.basis.curves) and others < own


def with_free_margins(reference: Reference, position: int) -> Reference:
    """Give the reference in which to test a term: the same one, unless it has main effects."""
    problem = reference.problem
    terms, columns = problem.design.terms, problem.shrunk_columns
    groups = [each for each in problem.groups if _is_margin(terms[each.term], terms[position])]
    if not groups:
        return reference
    count, controls = min(_WAVES, 2 * problem.dof // (_ROWS_EACH * len(groups))), []
    for group in groups:
        _, lengths, waves = svd(columns.values[:, group.columns])
        waves = waves[:, lengths > 1e-8 * lengths[0]][:, : count if group.role.rough else None]
        working = np.zeros((len(problem.term), waves.shape[1]))
        working[group.columns] = waves
        controls += [(group.term, raw) for raw in columns.coding.lift(working).T]
    return replace(reference, problem=replace(problem, controls=(*problem.controls, *controls)))
