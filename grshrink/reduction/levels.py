"""Rows to sums for each level of the random terms, and from those to a statistic without them.

With M the other columns and the response, and Z the random terms' columns, integrating the effects
out turns M'M into M'V⁻¹M = M'M − M'ZΛA⁻¹Λ'Z'M, where V = I + ZΛΛ'Z'. So Z'Z and Z'M are all that is
needed of the rows, for any variances. The subtraction is made in orthonormal coordinates for M,
which the ordinary statistic supplies, and so does not square M's condition number.

Under a family the integral is Laplace's, whose −½ log |A| also moves with the linear predictor, by
way of the weights. To first order that adds a *tilt* to the working response: −½ times the variance
of the row's effects times the slope of its log weight. The fixed effects and the variances are
fitted to the tilted response, and the effects themselves to the plain one. Without the tilt, small
groups of binary rows would give variances and slopes that are far too small.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np
import scipy  # its sparse module then loads on first use

from grshrink_bases.blocks import (
    COMPILED_ROWS,
    RUN,
    Banded,
    Block,
    FloatArray,
    as_banded,
    dense_all,
    scale_rows,
)
from grshrink_bases.errors import DataError
from grshrink_formulas import Design, Table
from grshrink_formulas.limits import MAX_CROSSED_EFFECTS
from grshrink_formulas.terms.random import Eliminated, RandomTerm, Unpooled

from ..algebra.blockwise import Extent
from ..algebra.covariance import squared_lengths
from ..algebra.decomposition import decompose, eigh
from ..algebra.levels import LevelFactor, LevelGram
from ..algebra.sparse import Sparse, SparseRoot, side_by_side
from .passes import Chunk, Statistic
from .working import WorkingRows

_Reader = Callable[[Design, Table], Chunk]
_CHUNK_ROWS, _CHUNK_CELLS, _CACHED_CELLS = 2**15, 2**21, 2**19
#: In a term's frame, a variance under which its effects are as good as unshrunk.
FLAT = 1e10
#: A column of which such effects leave less than this share of the squares is one that they fit.
ABSORBED = 1e2 / FLAT


def stand_ins(design: Design) -> dict[int, Eliminated]:
    """Find the eliminated terms, by position."""
    return {at: term for at, term in enumerate(design.terms) if isinstance(term, Eliminated)}


def whole(design: Design) -> Design:
    """Give the eliminated terms their columns back."""
    if not (found := stand_ins(design)):
        return design
    terms = (found[at].original if at in found else term for at, term in enumerate(design.terms))
    return replace(design, terms=tuple(terms))


@dataclass(frozen=True, eq=False)
class Groups:
    """A design's eliminated terms on some working rows, in the order of elimination."""

    positions: tuple[int, ...]
    terms: tuple[RandomTerm, ...]
    gram: LevelGram
    _last: list[LevelFactor] = field(default_factory=list, repr=False)

    @classmethod
    def of(cls, working: WorkingRows, design: Design) -> "Groups":
        found = {at: each.term for at, each in stand_ins(design).items()}
        key = "groups", *((at, term.name, type(term)) for at, term in found.items())
        return working.remembered(key, partial(cls._reduced, working, design, found))

    @classmethod
    def _reduced(
        cls, working: WorkingRows, design: Design, found: dict[int, RandomTerm]
    ) -> "Groups":
        only = replace(design, terms=tuple(found.values()))
        summarise = partial(_own_products, working.reader, only)
        matrix = working.rows.reduce(summarise, operator.add, _chunk_rows(only))
        gram = LevelGram.of(matrix, [Extent(term.copies, term.size) for term in found.values()])
        positions = tuple([*found][at] for at in gram.order)
        if gram.crossed > MAX_CROSSED_EFFECTS:
            names = " and ".join(found[at].name for at in positions[gram.chain :])
            raise DataError(
                f"The {gram.crossed:,} effects of {names} are crossed with a larger term's, or "
                f"linked by a series. The limit for those is {MAX_CROSSED_EFFECTS:,}."
            )
        return cls(positions, tuple(found[at] for at in positions), gram)

    @property
    def flat(self) -> list[int]:
        """The places of the unshrunk factors."""
        return [at for at, term in enumerate(self.terms) if isinstance(term, Unpooled)]

    @cached_property
    def frames(self) -> list[FloatArray]:
        """Each term's units: those in which an average level's own estimate has variance σ²."""
        pairs = zip(self.terms, self.gram.blocks, strict=True)
        return [term.frame(blocks.mean(axis=0)) for term, blocks in pairs]

    def factor(self, roots: Sequence[FloatArray]) -> LevelFactor:
        """Factor the precision. A fit asks for the same roots many times in a row."""
        for last in self._last[:1]:
            if all(map(np.array_equal, last.roots, roots)):
                return last
        self._last[:] = [factor := LevelFactor(self.gram, roots)]
        return factor


class LevelSums(NamedTuple):
    """The rows of one design, in k orthonormal coordinates and one more for the tilt."""

    columns: FloatArray  #: (k, p + 2) the coordinates of the statistic's columns
    squares: FloatArray  #: (k + 1, k + 1) their cross-products, but for the tilt's own square
    products: FloatArray  #: (effects, k + 1)

    @classmethod
    def of(
        cls, working: WorkingRows, design: Design, groups: Groups, factor: LevelFactor
    ) -> "LevelSums":
        """Make a pass. Any tilt is that of `factor`."""
        root, only = working.statistic(design).root, replace(design, terms=groups.terms)
        lengths = np.sqrt(squared_lengths(root.T))
        lengths[lengths == 0] = 1
        left, _, _, inverse = decompose(root / lengths)
        inverse, count = inverse / lengths[:, None], left.shape[1]
        covariance = factor.covariance if working.tilted else None
        summarise = partial(_products, working.reader, design, only, covariance)
        sums = working.rows.reduce(summarise, operator.iadd, _chunk_rows(only))
        turn, squares = np.zeros((len(inverse) + 1, count + 1)), np.eye(count + 1)
        turn[:-1, :-1], turn[-1, -1] = inverse, 1
        sums = sums @ turn
        squares[-1] = squares[:, -1] = sums[-1]
        return cls(left.T @ root, squares, sums[:-1])


@dataclass(frozen=True, eq=False)
class Elimination:
    """A design's rows with its random effects integrated out, at given variances."""

    groups: Groups
    sums: LevelSums
    factor: LevelFactor
    independent: Statistic  #: of the rows before that

    @classmethod
    def of(cls, working: WorkingRows, design: Design) -> "Elimination | None":
        """Take the variances that the design's stand-ins carry, if they do."""
        found = stand_ins(design)
        if not all(each.flat or each.root is not None for each in found.values()):
            return None
        groups = Groups.of(working, design)
        roots = ((found[at].root, frame) for at, frame in zip(groups.positions, groups.frames))  # noqa: B905
        factor = groups.factor(
            [frame * FLAT**0.5 if root is None else root for root, frame in roots]
        )
        reduce = partial(LevelSums.of, working, design, groups, factor)
        sums = working.remembered(("levels", working.key(design)), reduce)
        return cls(groups, sums, factor, working.statistic(design))

    @cached_property
    def scores(self) -> FloatArray:
        """(effects, k + 1) whose cross-products are what the effects take from the coordinates'."""
        return self.factor.scores(self.sums.products)

    @cached_property
    def squares(self) -> FloatArray:
        """The coordinates' cross-products under V⁻¹."""
        return np.asarray(self.sums.squares - self.scores.T @ self.scores)

    @cached_property
    def whitening(self) -> tuple[FloatArray, FloatArray]:
        """The map (k, k) from the coordinates to the rows of `statistic`, and its inverse."""
        values, vectors = eigh(self.squares[:-1, :-1])
        roots = np.sqrt(np.maximum(values, 1e-15))
        return (vectors * roots).T, vectors / roots

    @cached_property
    def tilt(self) -> FloatArray:
        """What the tilt adds to the response of `statistic`."""
        return np.asarray(self.squares[-1, :-1] @ self.whitening[1])

    @cached_property
    def statistic(self) -> Statistic:
        root, logs = self.whitening[0] @ self.sums.columns, self.independent.log_weights
        root[:, -1] += self.tilt
        return replace(self.independent, root=root, log_weights=logs - self.factor.log_determinant)

    def flat_rank(self, free: FloatArray) -> int:
        """Count the dimensions that unshrunk factors add to the orthonormal columns `free`.

        Those of `free` that the factors can fit as well have all but vanished in the whitening.
        """
        if not self.groups.flat:
            return 0
        stretches = np.linalg.svd(self.whitening[1] @ free, compute_uv=False)
        rank = round(sum(self.factor.informed[at].trace() for at in self.groups.flat))
        return int(rank - np.count_nonzero(stretches**2 * ABSORBED > 1))

    def spherical(self, coordinates: FloatArray) -> FloatArray:
        """Give the u (effects, j) that fit the responses with these `coordinates` (k, j)."""
        padded = np.zeros((self.scores.shape[1], coordinates.shape[1]))
        padded[: len(coordinates)] = coordinates
        return self.factor.backward(self.scores @ padded)

    def effects(self, coordinates: FloatArray) -> FloatArray:
        """Give the effects themselves, Λ u."""
        u = self.spherical(coordinates)
        return self.factor.each_level(self.factor.roots, u, u)


def _chunk_rows(only: Design) -> int:
    """Take enough rows at a time that their sums, which have every level, cost no more."""
    return max(_CHUNK_ROWS, 2 * only.width // max(term.row_cost // RUN for term in only.terms))


def _own_products(read: _Reader, only: Design, table: Table) -> Sparse:
    blocks = read(only, table).unweighted().blocks[:-2]
    if not any(isinstance(block, Banded) for block in blocks):  # a series has mixed the levels
        mixed = dense_all(blocks)
        return scipy.sparse.csr_array(mixed.T @ mixed)
    rows = side_by_side(blocks)
    return rows.T.tocsr() @ rows


def _products(
    read: _Reader, design: Design, only: Design, covariance: SparseRoot | None, table: Table
) -> FloatArray:
    """Multiply the random terms' columns, then the tilt, by the others, then the tilt."""
    total = np.zeros((only.width + 1, design.width + 3 + RUN))
    codes = table.labels[only.terms[0].categories[0].slot].codes
    if total.size > _CACHED_CELLS and np.mean(np.abs(np.diff(codes[:1000]))) > 100:
        # Rows in the order of their levels find their sums in the cache.
        coarse = (codes >> max(only.terms[0].copies.bit_length() - 8, 0)).astype(np.uint8)
        table = table[np.argsort(coarse, kind="stable")]
    dense_width = sum(term.row_cost for term in (*design.terms, *only.terms))
    for part in table.chunks(min(max(_CHUNK_CELLS // dense_width, COMPILED_ROWS), _CHUNK_ROWS)):
        blocks, weights = read(design, part)
        own = read(only, part).blocks[:-2]
        if covariance is not None:
            tilt = (-covariance.of_rows(own) * part.numbers[-1] / 2)[:, None]
            blocks, own = [*blocks, tilt], [*own, tilt]
        _add_products(
            side_by_side(own if weights is None else [scale_rows(b, weights) for b in own]),
            blocks,
            total,
        )
    total[only.width, design.width + 2] = 0
    return total[:, :-RUN]


def _add_products(left: Sparse, right: Sequence[Block], total: FloatArray) -> None:
    """Add `left`, transposed, times the blocks `right` to the corner of `total`."""
    if left.shape[0] < COMPILED_ROWS:
        product = left.T @ dense_all(right)
        total[: product.shape[0], : product.shape[1]] += product
        return
    from ..algebra.kernels import add_row_products

    parts = groupby(right, lambda block: isinstance(block, Banded))
    runs = [as_banded(b) for banded, some in parts for b in (some if banded else [dense_all(some)])]
    firsts = accumulate((each.width for each in runs), initial=0)
    starts = np.concatenate([each.start + at for each, at in zip(runs, firsts, strict=False)])
    values = np.concatenate([each.values for each in runs])
    add_row_products(left.indptr, left.indices, left.data, starts, values, total)
