"""Holding curves to the shapes that a formula asks for.

A prior is fitted as if the curves were free. The coefficients are then moved to the nearest point
that has the shapes, by the posterior's own measure of distance. That is the mode of the posterior
cut down to those shapes, and under least squares the constrained estimate. The cut posterior's mean
would be worse: it can never be flat.

A shape does part of a prior's work, as it rules out wiggles without rounding corners. So where the
smoothness was learnt, the move is also made from a fit that smooths those curves much less, and the
two results are averaged. Both have the shapes, and so their average does. The covariance is
that of the last fit's posterior, centred on the result and cut down to the shapes, plus the spread
of the two.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from grshrink_bases import Constrained
from grshrink_bases.blocks import FloatArray, IntArray
from grshrink_formulas import Design

from ..algebra.covariance import squared_lengths
from ..algebra.decomposition import eigh, svd, triangular
from ..algebra.projection import shortest
from ..algebra.truncation import truncated_root
from ..problem import Posterior

#: The factor on a shaped curve's prior variance in the fit that smooths less: twice the edf or so.
_LOOSENING = 30.0
#: The p-value below which the summary says that the data contradict a shape.
_CONTRADICTED = 0.01


class Inequalities(NamedTuple):
    """What one term's shape asks of the raw coefficients."""

    name: str
    columns: slice
    rows: FloatArray  #: (c, width) for each level of the term

    def of(self, coefficients: FloatArray) -> FloatArray:
        """Give the values that may not be negative, for each column of `coefficients` (p, k)."""
        own = coefficients[self.columns]
        levels = own.reshape(len(own) // self.rows.shape[1], self.rows.shape[1], own.shape[1])
        return np.concatenate(self.rows @ levels)


def inequalities_of(design: Design) -> list[Inequalities]:
    return [
        Inequalities(term.name, columns, term.basis.inequalities)
        for term, columns in zip(design.terms, design.slices, strict=True)
        if isinstance(term.basis, Constrained)
    ]


def _values(shapes: Sequence[Inequalities], coefficients: FloatArray) -> FloatArray:
    return np.concatenate([each.of(coefficients) for each in shapes])


def _standardised(
    shapes: Sequence[Inequalities], mean: FloatArray, root: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Write the inequalities on ``mean + root @ u`` as ``slack + rows @ u ≥ 0``, with unit rows."""
    rows, slack = _values(shapes, root), _values(shapes, mean[:, None])[:, 0]
    lengths = np.sqrt(squared_lengths(rows))
    lengths[lengths == 0] = np.inf
    return rows / lengths[:, None], slack / lengths


class Move(NamedTuple):
    """The way from a normal distribution's mean to the nearest point that has some shapes."""

    end: FloatArray  #: (p,)
    squares: float  #: the squared distance, in standard deviations
    binding: IntArray

    @classmethod
    def of(cls, shapes: Sequence[Inequalities], mean: FloatArray, root: FloatArray) -> "Move":
        step, binding = shortest(*_standardised(shapes, mean, root))
        return cls(mean + root @ step, float(step @ step), binding)


def held(free: Posterior) -> Posterior:
    """Hold the curves of a posterior to their shapes, if they have any."""
    if not (shapes := inequalities_of(free.design)):
        return free
    root, count = free.covariance.root, free.hat.shape[1]
    rows, weights = _values(shapes, free.hat), free.components.edf[:count]
    moves, spreads = [Move.of(shapes, free.mean, root)], [np.eye(count)]
    alone = [Move.of([each], free.mean, root) for each in shapes] if shapes[1:] else [moves[0]]
    if free.estimate.variances is not None:
        wider = _loosening(rows, weights)
        added, scores = free.sigma * free.hat @ wider, np.sqrt(weights) * free.components.t[:count]
        root = triangular(np.hstack([root, added]).T).T
        moves.append(Move.of(shapes, free.mean + added @ (scores @ wider), root))
        spreads.append(np.hstack([spreads[0], wider]))
    mean = np.mean([move.end for move in moves], axis=0)
    kept = np.mean([_on_face(s, rows[m.binding]) for s, m in zip(spreads, moves, strict=True)], 0)
    sigma = _sigma(free, mean)
    root = root @ truncated_root(*_standardised(shapes, mean, root))
    covariance = replace(free.covariance, root=root).scaled(np.full(len(mean), sigma / free.sigma))
    return replace(
        _with_smoother(free, kept),
        mean=mean,
        covariance=covariance.widened((moves[0].end - mean)[:, None]),
        sigma=sigma,
        draws=None if free.draws is None else free.draws + (mean - free.mean),
        notes={**free.notes, **_contradictions(free, shapes, alone)},
    )


def _contradictions(
    free: Posterior, shapes: Sequence[Inequalities], moves: Sequence[Move]
) -> dict[str, str]:
    """Test each shape's own move by χ², on the edf that its binding inequalities take away.

    Under least squares that is their number, and the test is Cox and Shi's (2023).
    """
    named = []
    for each, move in zip(shapes, moves, strict=True):
        fixed = _span(each.of(free.hat)[move.binding])
        dof = max(float(free.components.edf[: len(fixed)] @ squared_lengths(fixed)), 1)
        if (pvalue := special.chdtrc(dof, move.squares)) < _CONTRADICTED:
            named.append(f"{each.name} ({'p < 0.001' if pvalue < 1e-3 else f'p = {pvalue:.3f}'})")
    return {"Shape": f"the data contradict {', '.join(named)}"} if named else {}


def _sigma(free: Posterior, mean: FloatArray) -> float:
    """Let σ take in what the shapes leave unfitted, unless it is given or scales random terms."""
    problem = free.problem
    if problem.sigma is not None or problem.widening:
        return free.sigma
    shift = problem.statistic.columns @ (mean - free.mean)
    lost = max(shift @ (shift - 2 * (problem.y - problem.X @ free.estimate.mean)), 0)
    return float(np.sqrt(free.sigma**2 + lost / np.clip(problem.dof, 1, free.sigma_dof)))


def _with_smoother(free: Posterior, kept: FloatArray) -> Posterior:
    """Make the smoother ``hat @ kept @ hat.T``, and count its edf by term and by component."""
    problem, edf = free.problem, free.components.edf.copy()
    hat, columns = free.hat, problem.statistic.columns
    hat = hat[problem.widening.others] if problem.widening else hat
    gains = (hat @ (kept - np.eye(len(kept))) * (columns.T @ (columns @ hat))).sum(axis=1)
    edf[: len(kept)] *= kept.diagonal()
    squares, turn = eigh(kept)
    return replace(
        free,
        hat=free.hat @ (turn * np.sqrt(squares.clip(min=0))) @ turn.T,
        term_edf=free.term_edf + [gains[span].sum() for span in problem.design.slices],
        components=free.components._replace(edf=edf),
    )


def _loosening(rows: FloatArray, weights: FloatArray) -> FloatArray:
    """Give a root of what the components' covariance gains when the shaped curves' prior loosens.

    In units of its posterior standard deviation, a component of weight w owes 1 − w of its
    precision to the prior. The curves own the part of that which the inequalities' `rows` reach.
    """
    prior = np.sqrt(np.maximum(1 - weights, 0))
    reached = prior[:, None] * _span(rows / np.where(prior > 0, prior, np.inf))
    if not reached.size:
        return reached
    directions, shares, _ = svd(reached)
    lost = (1 - 1 / _LOOSENING) * shares**2
    return np.asarray(directions * np.sqrt(lost / (1 - lost)))


def _on_face(root: FloatArray, binding: FloatArray) -> FloatArray:
    """Give what is left of the covariance ``root @ root.T`` when the `binding` rows are zero."""
    fixed = root @ _span(binding @ root)
    return np.asarray(root @ root.T - fixed @ fixed.T)


def _span(rows: FloatArray) -> FloatArray:
    """Give orthonormal columns that span what `rows` of any lengths do."""
    if not rows.any():
        return np.empty((rows.shape[1], 0))
    _, lengths, directions = svd(rows / (np.sqrt(squared_lengths(rows))[:, None] + 1e-300))
    return directions[:, lengths > 1e-8 * lengths[0]]
