"""From a design's raw columns to the working columns that priors shrink, and back."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray
from grshrink_formulas import Design, Term

from .reduction import Statistic

Kind = Literal["plain", "factor", "random", "polynomial", "knots"]

#: Share of a column's length below which what a projection leaves of it is rounding error.
NEGLIGIBLE = 1e-11

_NO_FEATURES = np.empty((1, 0))


class Group(NamedTuple):
    """Adjacent working columns that are scaled as one block and share a level of variance."""

    term: int  #: position in the design
    kind: Kind
    columns: slice
    features: FloatArray  #: (m, f): log variance = level + features @ standard normals
    copy: int = 0  #: which level of a smooth's `by` factor
    part: int = 0  #: position among a smooth's basis's parts


class _Piece(NamedTuple):
    kind: Kind
    raw: slice
    expansion: FloatArray  #: (raw columns, m)
    features: FloatArray | None = None
    copy: int = 0
    part: int = 0


@dataclass(frozen=True)
class Coding:
    """A sparse map T, with working columns = raw columns @ T. Plain columns come first.

    A working column is a combination of one term's raw columns, less its mean, times a scale.
    """

    groups: tuple[Group, ...]
    plain: IntArray  #: the raw column behind each plain one
    blocks: tuple[tuple[slice, slice, FloatArray], ...]  #: raw columns, working columns, map
    raw_width: int
    intercept: int | None  #: the raw column of ones
    means: FloatArray  #: (q,)
    scales: FloatArray  #: (q,)

    def extended(self, term: int, coefficients: FloatArray) -> "Coding":
        """Add a column, with any raw `coefficients` (p,), that counts as part of `term`."""
        target = slice(len(self.scales), len(self.scales) + 1)
        return replace(
            self,
            groups=(*self.groups, Group(term, "plain", target, _NO_FEATURES)),
            blocks=(*self.blocks, (slice(None), target, coefficients[:, None])),
            means=np.append(self.means, 0),
            scales=np.append(self.scales, 1),
        )

    def columns(self, raw: FloatArray) -> FloatArray:
        """Combine the columns of `raw` (r, p), without centring or scaling."""
        mapped = [raw[:, source] @ expansion for source, _, expansion in self.blocks]
        return np.concatenate([raw[:, self.plain], *mapped], axis=1)

    def lift(self, working: FloatArray) -> FloatArray:
        """Compute ``T @ working`` for coefficients `working` (q, k)."""
        scaled = working * self.scales[:, None]
        raw = np.zeros((self.raw_width, working.shape[1]))
        raw[self.plain] = scaled[: len(self.plain)]
        for source, target, expansion in self.blocks:
            raw[source] += expansion @ scaled[target]
        if self.intercept is not None:
            raw[self.intercept] -= self.means @ scaled
        return raw


def encode(
    design: Design, statistic: Statistic, terms: Collection[int], per_level: bool = False
) -> Coding:
    """Make the unscaled working columns of the terms at the given positions.

    A factor gets orthonormal contrasts, so that no level is special, or with `per_level` a
    column for each level.
    """
    groups: list[Group] = []
    plain: list[int] = []
    others = []
    for position in terms:
        term, raw = design.terms[position], design.slices[position]
        if term.kind not in ("intercept", "numeric"):
            others.append(position)
            continue
        for column in range(raw.start, raw.stop):
            groups.append(Group(position, "plain", slice(len(plain), len(plain) + 1), _NO_FEATURES))
            plain.append(column)
    blocks, count = [], len(plain)
    for position in others:
        for kind, raw, expansion, features, *which in _pieces(
            design, statistic, position, per_level
        ):
            if size := expansion.shape[1]:
                target = slice(count, count := count + size)
                features = np.empty((size, 0)) if features is None else features
                groups.append(Group(position, kind, target, features, *which))
                blocks.append((raw, target, expansion))
    indices = np.array(plain, dtype=np.intp)
    intercept = None if design.intercept is None else design.slices[design.intercept].start
    means, scales = np.zeros(count), np.ones(count)
    return Coding(tuple(groups), indices, tuple(blocks), design.width, intercept, means, scales)


def _pieces(
    design: Design, statistic: Statistic, position: int, per_level: bool
) -> Iterator[_Piece]:
    term, raw = design.terms[position], design.slices[position]
    if term.kind == "random":
        yield _Piece("random", raw, np.eye(term.width))
    elif term.kind == "factor":
        for contrasts in term.contrasts():
            cells = np.eye(term.width)[:, contrasts.any(axis=1)] if per_level else contrasts
            yield _Piece("factor", raw, cells)
    else:
        yield from _smooth_pieces(term, raw.start, statistic, design.intercept is None)


def _smooth_pieces(term: Term, start: int, statistic: Statistic, level: bool) -> Iterator[_Piece]:
    """Give each copy of a smooth its basis's parts. With `level`, it also fits a constant."""
    assert term.basis is not None
    basis, constant = term.basis, term.basis.constant
    for copy in range(term.copies):
        raw = slice(start + copy * basis.width, start + (copy + 1) * basis.width)
        root = statistic.columns[:, raw]
        earlier: FloatArray = np.empty((basis.width, 0))
        if constant is not None:
            earlier = _orthonormal(root, constant[:, None])
            if level and term.by is None:
                yield _Piece("polynomial", raw, constant[:, None], copy=copy)
        for part, (kind, expansion, features) in enumerate(basis.parts):
            if basis.orthogonal:
                values = root @ expansion
                explained = (root @ earlier).T @ values
                left = ((values - root @ earlier @ explained) ** 2).sum(axis=0)
                informed = left.sum() > NEGLIGIBLE**2 * (values**2).sum()
                expansion = (expansion - earlier @ explained) * informed
                if kind == "polynomial":
                    earlier = np.hstack([earlier, _orthonormal(root, expansion)])
            yield _Piece(kind, raw, expansion, features, copy, part)


def _orthonormal(root: FloatArray, expansion: FloatArray) -> FloatArray:
    """Recombine columns so that they are orthonormal over the rows, dropping null ones."""
    values = root @ expansion
    squares = values.T @ values
    if len(squares) == 1:
        return expansion / np.sqrt(squares[0]) if squares[0, 0] > 0 else expansion[:, :0]
    lengths, turn = np.linalg.eigh(squares)
    kept = lengths > 1e-12 * lengths[-1]
    return np.asarray(expansion @ turn[:, kept] / np.sqrt(lengths[kept]))
