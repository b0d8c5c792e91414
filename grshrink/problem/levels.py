"""Taking random terms out of a design, and putting their effects back into a posterior.

Given the other coefficients β, the effects are normal about a fit to what β leaves. So their mean,
and their rows of any root of β's covariance, are one linear map of β's, and their own covariance
is added beside that root.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray
from grshrink_formulas import Design
from grshrink_formulas.terms.random import Eliminated

from ..algebra.covariance import Covariance
from ..algebra.decomposition import triangular
from ..algebra.sparse import SparseRoot
from ..reduction.levels import Elimination, Groups, stand_ins, whole
from ..reduction.residuals import shifted
from ..reduction.working import WorkingRows


def eliminating(design: Design, positions: Collection[int], unshrunk: Collection[int]) -> Design:
    """Put stand-ins for the terms at `positions`. Only a factor can be left `unshrunk`."""
    terms = list(design.terms)
    for at in positions:
        term = terms[at]
        original = term.original if isinstance(term, Eliminated) else term
        flat = at in unshrunk and original.plain
        if not (isinstance(term, Eliminated) and term.flat == flat):
            terms[at] = Eliminated(term.name, term.variables, original=original, flat=flat)
    return design if tuple(terms) == design.terms else replace(design, terms=tuple(terms))


@dataclass(frozen=True, eq=False)
class Widening:
    """The way from the coefficients of a design with stand-ins to those of the whole one."""

    narrow: Design
    elimination: Elimination

    @cached_property
    def design(self) -> Design:
        return whole(self.narrow)

    @cached_property
    def others(self) -> IntArray:
        """Where the narrow design's columns stand."""
        gone = stand_ins(self.narrow)
        spans = (span for at, span in enumerate(self.design.slices) if at not in gone)
        return np.asarray(np.r_[(slice(0, 0), *spans)], dtype=np.intp)

    @cached_property
    def spans(self) -> list[slice]:
        """Where the eliminated terms' columns stand, in the order of elimination."""
        return [self.design.slices[at] for at in self.elimination.groups.positions]

    def joined(self, values: FloatArray, effects: FloatArray | None = None) -> FloatArray:
        """Set the narrow design's rows and the effects', which are zero by default, in place."""
        joined = np.zeros((self.design.width, *values.shape[1:]))
        joined[self.others] = values
        for span, own in zip(self.spans, self.elimination.groups.gram.spans, strict=True):
            if effects is not None:
                joined[span] = effects[own]
        return joined

    def residual(self, mean: FloatArray) -> FloatArray:
        """Give the coordinates (k, 1) of what the narrow design's `mean` leaves of the response."""
        columns = self.elimination.sums.columns
        moved = shifted(self.narrow, mean, self.elimination.independent.shift)
        return np.asarray(columns[:, -1] - columns[:, :-2] @ moved)[:, None]

    def mean(self, mean: FloatArray) -> FloatArray:
        return self.joined(mean, self.elimination.effects(self.residual(mean))[:, 0])

    def tilt_squares(self, mean: FloatArray) -> float:
        """Give what the tilt has added to the sum of squared residuals about `mean`."""
        tilt = self.elimination.tilt
        return float(tilt @ (tilt + 2 * self.elimination.whitening[0] @ self.residual(mean)[:, 0]))

    def root(self, root: FloatArray) -> FloatArray:
        """Add how the effects move when the other coefficients move along `root` (p, j)."""
        return self.joined(
            root, self.elimination.effects(-self.elimination.sums.columns[:, :-2] @ root)
        )

    @cached_property
    def levels(self) -> SparseRoot:
        """The effects' covariance over σ², given the other coefficients."""
        root = self.elimination.factor.covariance.placed(
            np.r_[tuple(self.spans)], self.design.width
        )
        for at in self._factors:  # every coefficient that is reported involves the reference level
            contrasts = self.design.terms[at].categories[0].contrasts
            assert contrasts is not None
            root = root.apart(self.design.slices[at].start + contrasts.reference)
        return root

    @property
    def _factors(self) -> list[int]:
        return [at for at in self.elimination.groups.positions if self.design.terms[at].plain]

    def column_means(self, means: FloatArray, plain: WorkingRows) -> FloatArray:
        """Add each factor's levels' shares of the `plain` rows. Random terms are never centred."""
        means = self.joined(means)
        for at in self._factors:
            groups = Groups.of(plain, self.narrow)
            weights = groups.gram.blocks[groups.positions.index(at)][:, 0, 0]
            means[self.design.slices[at]] = weights / weights.sum()
        return means

    def covariance(self, covariance: Covariance, sigma: float) -> Covariance:
        """Widen a covariance. No row sees its `diagonal` part, so no effect moves with that."""
        root, levels = self.root(triangular(covariance.root.T).T), self.levels.times(sigma)
        diagonal, deflation, singly = (
            None if each is None else self.joined(each)
            for each in (covariance.diagonal, covariance.deflation, covariance.singly)
        )
        return Covariance(root, diagonal, deflation, levels, singly)

    def narrowed(self, covariance: Covariance) -> Covariance:
        """Undo `covariance`."""
        return replace(covariance, levels=None).of_some(self.others)

    def edf(self, hat: FloatArray) -> FloatArray:
        """Give each eliminated term's edf, from the whole design's `hat`."""
        factor, edf = self.elimination.factor, []
        for span, root, informed in zip(self.spans, factor.roots, factor.informed, strict=True):
            spherical = np.linalg.inv(root) @ hat[span].reshape(-1, len(root), hat.shape[1] or 1)
            edf.append(informed.trace() - np.vdot(spherical, spherical))
        return np.maximum(edf, 0)
