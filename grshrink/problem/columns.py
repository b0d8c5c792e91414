"""From a design's raw columns to the working columns that priors shrink, and back."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray
from grshrink_formulas import Design

from ..reduction.passes import Statistic
from .roles import ROLES, Role

_NO_FEATURES = np.empty((1, 0))


class Group(NamedTuple):
    """Adjacent working columns that are scaled as one block and share a level of variance."""

    term: int  #: position in the design
    role: Role
    columns: slice
    features: FloatArray  #: (m, f): log variance = level + features @ standard normals
    copy: int = 0  #: which level of a smooth's `by` factor
    part: int = 0  #: position among a smooth's basis's parts
    probability: float = 1.0  #: that the term has these columns at all


@dataclass(frozen=True)
class ColumnMap:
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

    def extended(self, term: int, coefficients: FloatArray) -> "ColumnMap":
        """Add a column, with any raw `coefficients` (p,), that counts as part of `term`."""
        target = slice(len(self.scales), len(self.scales) + 1)
        return replace(
            self,
            groups=(*self.groups, Group(term, ROLES["plain"], target, _NO_FEATURES)),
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
) -> ColumnMap:
    """Make the unscaled working columns of the terms at the given positions.

    A factor gets orthonormal contrasts, so that no level is special, or with `per_level` a
    column for each level.
    """
    groups: list[Group] = []
    plain: list[int] = []
    others = []
    for position in terms:
        term, raw = design.terms[position], design.slices[position]
        if not term.columnwise:
            others.append(position)
            continue
        for column in range(raw.start, raw.stop):
            groups.append(
                Group(position, ROLES["plain"], slice(len(plain), len(plain) + 1), _NO_FEATURES)
            )
            plain.append(column)
    blocks, count = [], len(plain)
    for position in others:
        span, level = design.slices[position], design.intercept is None
        pieces = design.terms[position].pieces(
            statistic.columns[:, span], level=level, per_level=per_level
        )
        for role, raw, expansion, features, copy, part, probability in pieces:
            if size := expansion.shape[1]:
                target = slice(count, count := count + size)
                features = np.empty((size, 0)) if features is None else features
                groups.append(
                    Group(position, ROLES[role], target, features, copy, part, probability)
                )
                source = slice(span.start + raw.start, span.start + raw.stop)
                blocks.append((source, target, expansion))
    indices = np.array(plain, dtype=np.intp)
    intercept = None if design.intercept is None else design.slices[design.intercept].start
    means, scales = np.zeros(count), np.ones(count)
    return ColumnMap(tuple(groups), indices, tuple(blocks), design.width, intercept, means, scales)
